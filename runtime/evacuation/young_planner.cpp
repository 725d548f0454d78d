#include "runtime/evacuation/young_planner.hpp"

#include <algorithm>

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
  return live_share >= dense_share ? Forecast{0, live, region} : Forecast{live, 0, live};
}

YoungPlanner::Forecast YoungPlanner::forecast_region(std::size_t recency, std::size_t used) const {
  const auto bytes = static_cast<double>(used);
  // With nothing to go by, expect much, but copy it: that cannot waste space.
  if (!eden_.is_known()) return {bytes / 2, 0, bytes / 2};
  return forecast(eden_.at(recency) * bytes / static_cast<double>(geometry_.region_bytes()));
}

YoungPlanner::Forecast YoungPlanner::forecast_eden(std::size_t regions) const {
  Forecast total;
  for (std::size_t recency = 0; recency < regions; ++recency)
    total += forecast_region(recency, geometry_.region_bytes());
  return total;
}

double YoungPlanner::survivor_share(const Region& region) const {
  const std::size_t live = region.live != 0 ? region.live : region.used.load();
  return survivors_.mean() * static_cast<double>(live) /
         static_cast<double>(geometry_.region_bytes());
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
  EvacuationPlan plan{{}, threshold_, probing_ ? std::min(survivor_bytes, sample_bytes) : survivor_bytes, 1};
  space.for_each_region([&](RegionIndex at, const Region& region) {
    if (region.is_young()) plan.regions.push_back({at, Fate::copied});
  });
  std::ranges::sort(plan.regions, std::greater(),
                    [&](const PlannedRegion& planned) { return space[planned.region].serial; });

  std::size_t recency = 0;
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
      const bool stays_young = region.age < threshold_ && plan.survivor_bytes > geometry_.region_bytes();
      fate = stays_young ? Fate::kept_young : Fate::kept_old;
      plan.survivor_bytes -= stays_young ? geometry_.region_bytes() : 0;
    }
  }
  return plan;
}

void YoungPlanner::learn(const EvacuationPlan& plan, const EvacuationResult& result) {
  os::Vector<double> rates;
  std::size_t survivors_live = 0;
  std::size_t survivors_used = 0;
  std::size_t room = plan.survivor_bytes;
  for (const auto& region : result.regions) {
    if (region.kind == RegionKind::eden) {
      // A region that has hardly been used says little.
      rates.push_back(region.used < geometry_.region_bytes() / 8 ? eden_.at(rates.size())
                          : static_cast<double>(region.live) / static_cast<double>(region.used));
    } else if (region.kind == RegionKind::survivor) {
      survivors_live += region.live;
      survivors_used += region.used;
    }
    if (region.fate == Fate::kept_young && region.kind != RegionKind::large_young) room += geometry_.region_bytes();
  }
  eden_.learn(rates);
  if (const std::size_t before = std::min(survivor_bytes_, survivors_used); before != 0) {
    survivors_.add(
        std::min(1.0, static_cast<double>(survivors_live) / static_cast<double>(before)));
  }
  survivor_bytes_ = 0;
  for (const std::size_t bytes : result.ages) survivor_bytes_ += bytes;

  threshold_ = tenuring_threshold(result.ages, room / 2, max_tenuring_);
  // A few survivors cost nothing to age, whatever becomes of them.
  const std::size_t found = survivor_bytes_ + result.promoted_bytes;
  probing_ = survivors_.mean() >= long_lived_share && found > sample_bytes;
  if (probing_) threshold_ = std::min(threshold_, ++collections_ % probe_interval == 0 ? 1U : 0U);
}

}  // namespace tessera::runtime
