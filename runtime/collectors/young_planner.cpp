#include "runtime/collectors/young_planner.hpp"

#include <algorithm>
#include <utility>

namespace tessera::runtime {
namespace {

/// Copying a region this full frees too little to be worth its time.
constexpr double dense_share = 0.75;
/// What survives between pinned objects must be copied. So while eden is dense, and the heap has
/// room, so many regions are left to their pinned objects alone.
constexpr std::size_t most_idle_pinned_regions = 4;

/// Survivors that live on are sampled by ageing at most `few_bytes` of those that are copied.
constexpr Tenuring::Tuning tuning{
    .long_lived_share = 0.8, .probe_interval = 4, .few_bytes = 128 * kib};
/// In collections. A sample of those that are kept in place is a whole region, so it is rarer.
constexpr std::size_t region_probe_interval = 4 * tuning.probe_interval;

}  // namespace

YoungPlanner::YoungPlanner(const Space& space, unsigned max_tenuring)
    : geometry_(space.geometry),
      keeps_dense_(!space.locality.follows()),
      tenuring_(max_tenuring, tuning) {}

YoungPlanner::Forecast YoungPlanner::forecast(double live_share) const {
  const auto region = real(geometry_.region_bytes());
  const double live = live_share * region;
  const bool sorts = object_bytes_.get() < copied_under_;
  return keeps_dense_ && !sorts && live_share >= dense_share ? Forecast{0, live, 0, region}
                                                             : Forecast{live, 0, 0, live};
}

YoungPlanner::Forecast YoungPlanner::forecast_region(std::size_t recency, std::size_t used) const {
  const auto bytes = real(used);
  // With nothing to go by, expect much, but copy it: that cannot waste space.
  if (!eden_.is_known()) return {bytes / 2, 0, 0, bytes / 2};
  const double dying = (1 - eden_.at(recency)) / std::max(1 - pretenured_share_, 1e-3);
  Forecast expected = forecast(std::max(0.0, 1 - dying) * bytes / real(geometry_.region_bytes()));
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
  const double expected = region.live != 0 ? kept_.share() * real(region.live)
                                           : tenuring_.longevity.share() * real(region.used);
  return expected / real(geometry_.region_bytes());
}

YoungPlanner::Forecast YoungPlanner::forecast_survivors(const Space& space) const {
  Forecast total;
  space.for_each_region([&](RegionIndex /*at*/, const Region& region) {
    if (region.kind == RegionKind::survivor) total += forecast(survivor_share(region));
  });
  return total;
}

EvacuationPlan YoungPlanner::plan(const Space& space, const Pinning& pinning,
                                  std::size_t survivor_bytes, Forecast& forecast) const {
  const bool regions_live_on = kept_.share() >= tuning.long_lived_share;
  bool probes_region = collections_ % region_probe_interval == 0;
  EvacuationPlan plan{{}, tenuring_.threshold(collections_), survivor_bytes, 1};
  space.for_each_region([&](RegionIndex at, const Region& region) {
    if (region.is_young()) plan.regions.push_back({at, Fate::copied});
  });
  std::ranges::sort(plan.regions, std::greater(),
                    [&](const PlannedRegion& planned) { return space[planned.region].serial; });

  std::size_t recency = 0;
  std::size_t pinned_regions = 0;
  double room = real(geometry_.bytes_of(space.frames.ready()));
  for (auto& [at, fate] : plan.regions) {
    const Region& region = space[at];
    const Forecast expected = region.is_large() ? Forecast{}
                              : region.kind == RegionKind::eden
                                  ? forecast_region(recency++, region.used)
                                  : this->forecast(survivor_share(region));
    forecast += expected;
    if (region.is_large()) {
      // These cost little to age, and only a trace of the whole heap would free them once old.
      const bool stays_young = region.age < tenuring_.limit || pinning.keeps_young(at);
      fate = stays_young ? Fate::kept_young : Fate::kept_old;
    } else if (pinning.keeps_young(at)) {
      ++pinned_regions;
      // It cannot become old where it is. Most pins are gone by the next collection, so a dense one
      // waits for that, and is copied only if they are not.
      if (expected.kept_bytes > 0 && region.age == 0) {
        fate = Fate::kept_young;
        continue;
      }
      forecast.copied_bytes += expected.kept_bytes;
      forecast.kept_bytes -= expected.kept_bytes;
    } else if (expected.kept_bytes > 0) {
      // Only what survives in it costs time.
      constexpr double least_share = 0.25;  // Or a few deaths would make ageing look free.
      const auto cost =
          static_cast<std::size_t>(expected.kept_bytes * std::max(kept_.share(), least_share));
      const bool stays_young =
          region.age < tenuring_.fitting() && plan.survivor_bytes > cost &&
          (!regions_live_on || (region.age == 0 && std::exchange(probes_region, false)));
      fate = stays_young ? Fate::kept_young : Fate::kept_old;
      plan.survivor_bytes -= stays_young ? cost : 0;
    } else if (region.live != 0 && (room -= real(region.live)) < 0) {
      fate = Fate::kept_old;  // Its objects found no room last time either.
    }
  }
  plan.reuses_young_gaps = forecast_region(0, geometry_.region_bytes()).kept_bytes == 0 ||
                           pinned_regions > most_idle_pinned_regions ||
                           space.frames.unused() < space.frames.limit() / 4;
  plan.expected_bytes = static_cast<std::size_t>(forecast.copied_bytes);
  if (tenuring_.promotes_at_once())
    plan.survivor_bytes = std::min(plan.survivor_bytes, tuning.few_bytes);
  return plan;
}

bool YoungPlanner::survivors_live_on() const {
  return std::max(tenuring_.longevity.share(), kept_.share()) >= tuning.long_lived_share;
}

void YoungPlanner::learn(const EvacuationPlan& plan, const EvacuationResult& result) {
  os::Vector<double> rates;
  std::size_t room = plan.survivor_bytes;
  std::size_t live = 0;
  for (const auto& region : result.regions) {
    if (region.kind != RegionKind::large_young) live += region.live;
    if (region.kind == RegionKind::eden) {
      constexpr double least_used = 1.0 / 8;  // Of a region. One with less in it says little.
      rates.push_back(region.used < share_of(geometry_.region_bytes(), least_used)
                          ? eden_.at(rates.size())
                          : real(region.live) / real(region.used));
    } else if (region.kind == RegionKind::survivor && region.live_before != 0) {
      kept_.count(region.live_before, region.live);
    } else if (region.kind == RegionKind::survivor) {
      tenuring_.longevity.count(region.used, region.live);
    }
    if (region.fate == Fate::kept_young && region.kind != RegionKind::large_young)
      room += geometry_.region_bytes();
  }
  object_bytes_.add(real(live), real(result.objects));
  constexpr double negligible_share = 1.0 / 8;
  if (std::exchange(pretenured_share_, 0) < negligible_share) eden_.learn(rates);
  kept_.end_collection();
  tenuring_.learn(result.ages, result.promoted_bytes, room / 2);
  ++collections_;
}

}  // namespace tessera::runtime
