#include "runtime/collectors/young_planner.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tessera::runtime {
namespace {

/// Copying a region this full frees too little to be worth its time.
constexpr double dense_share = 0.75;

/// When this share of survivors lives on, ageing them only has them traced again.
constexpr double long_lived_share = 0.8;

/// How often to age some survivors all the same, in case they have begun to die sooner.
constexpr std::size_t probe_interval = 4;
constexpr std::size_t sample_bytes = 128 * kib;

}  // namespace

YoungPlanner::Forecast YoungPlanner::forecast(double live_share) const {
  const auto region = static_cast<double>(geometry_.region_bytes());
  const double live = live_share * region;
  return keeps_dense_ && live_share >= dense_share ? Forecast{0, live, 0, region}
                                                   : Forecast{live, 0, 0, live};
}

YoungPlanner::Forecast YoungPlanner::forecast_region(std::size_t recency, std::size_t used) const {
  const auto bytes = static_cast<double>(used);
  // With nothing to go by, expect much, but copy it: that cannot waste space.
  if (!eden_.is_known()) return {bytes / 2, 0, 0, bytes / 2};
  Forecast expected =
      forecast(eden_.at(recency) * bytes / static_cast<double>(geometry_.region_bytes()));
  expected.excess_bytes = eden_.excess_at(recency) * bytes;
  return expected;
}

YoungPlanner::Forecast YoungPlanner::forecast_eden(std::size_t regions) const {
  Forecast total;
  for (std::size_t recency = 0; recency < regions; ++recency)
    total += forecast_region(recency, geometry_.region_bytes());
  return total;
}

double YoungPlanner::survivor_share(const Region& region) const {
  const double expected = region.live != 0 ? kept_.mean() * static_cast<double>(region.live)
                                           : copied_.mean() * static_cast<double>(region.used);
  return expected / static_cast<double>(geometry_.region_bytes());
}

YoungPlanner::Forecast YoungPlanner::forecast_survivors(const Space& space) const {
  Forecast total;
  space.for_each_region([&](RegionIndex /*at*/, const Region& region) {
    if (region.kind == RegionKind::survivor) total += forecast(survivor_share(region));
  });
  return total;
}

EvacuationPlan YoungPlanner::plan(const Space& space, std::size_t survivor_bytes,
                                  Forecast& forecast) const {
  // Survivors that are known to live on are promoted at once, but for an occasional sample. A few
  // cost nothing to age, whatever becomes of them.
  const bool probes = collections_ % probe_interval == 0;
  const bool copies_live_on = copied_.mean() >= long_lived_share && found_bytes_ > sample_bytes;
  const bool regions_live_on = kept_.mean() >= long_lived_share;
  bool probes_region = collections_ % (4 * probe_interval) == 0;
  EvacuationPlan plan{
      {}, copies_live_on ? std::min(threshold_, probes ? 1U : 0U) : threshold_, survivor_bytes, 1};
  space.for_each_region([&](RegionIndex at, const Region& region) {
    if (region.is_young()) plan.regions.push_back({at, Fate::copied});
  });
  std::ranges::sort(plan.regions, std::greater(),
                    [&](const PlannedRegion& planned) { return space[planned.region].serial; });

  std::size_t recency = 0;
  double room = static_cast<double>(geometry_.bytes_of(space.frames.ready()));
  for (auto& [at, fate] : plan.regions) {
    const Region& region = space[at];
    const Forecast expected = region.is_large() ? Forecast{}
                              : region.kind == RegionKind::eden
                                  ? forecast_region(recency++, region.used)
                                  : this->forecast(survivor_share(region));
    forecast += expected;
    if (region.is_large() || region.is_pinned()) {
      // These cost little to age, and only a trace of the whole heap would free them once old.
      fate = region.age < max_tenuring_ ? Fate::kept_young : Fate::kept_old;
    } else if (expected.kept_bytes > 0) {
      // Only what survives in it costs time.
      const auto cost =
          static_cast<std::size_t>(expected.kept_bytes * std::max(kept_.mean(), 0.25));
      const bool stays_young =
          region.age < threshold_ && plan.survivor_bytes > cost &&
          (!regions_live_on || (region.age == 0 && std::exchange(probes_region, false)));
      fate = stays_young ? Fate::kept_young : Fate::kept_old;
      plan.survivor_bytes -= stays_young ? cost : 0;
    } else if (region.live != 0 && (room -= static_cast<double>(region.live)) < 0) {
      fate = Fate::kept_old;  // Its objects found no room last time either.
    }
  }
  plan.expected_bytes = static_cast<std::size_t>(forecast.copied_bytes);
  if (copies_live_on) plan.survivor_bytes = std::min(plan.survivor_bytes, sample_bytes);
  return plan;
}

void YoungPlanner::learn(const EvacuationPlan& plan, const EvacuationResult& result) {
  struct Cohort {
    double before = 0;
    double after = 0;
  };
  Cohort copied;
  Cohort kept;
  os::Vector<double> rates;
  std::size_t room = plan.survivor_bytes;
  for (const auto& region : result.regions) {
    const auto live = static_cast<double>(region.live);
    if (region.kind == RegionKind::eden) {
      // A region that has hardly been used says little.
      rates.push_back(region.used < geometry_.region_bytes() / 8
                          ? eden_.at(rates.size())
                          : live / static_cast<double>(region.used));
    } else if (region.kind == RegionKind::survivor) {
      Cohort& cohort = region.live_before != 0 ? kept : copied;
      cohort.before +=
          static_cast<double>(region.live_before != 0 ? region.live_before : region.used);
      cohort.after += live;
    }
    if (region.fate == Fate::kept_young && region.kind != RegionKind::large_young)
      room += geometry_.region_bytes();
  }
  eden_.learn(rates);
  if (copied.before != 0) copied_.add(copied.after / copied.before);
  if (kept.before != 0) kept_.add(kept.after / kept.before);
  found_bytes_ = std::reduce(result.ages.begin(), result.ages.end()) + result.promoted_bytes;
  threshold_ = tenuring_threshold(result.ages, room / 2, max_tenuring_);
  ++collections_;
}

}  // namespace tessera::runtime
