#include "runtime/evacuation/evacuator.hpp"

#include <mutex>

#include "runtime/evacuation/copier.hpp"
#include "runtime/roots/root_tasks.hpp"
#include "runtime/runtime.hpp"

namespace tessera::runtime {

Evacuator::Evacuator(Runtime& runtime)
    : runtime_(runtime),
      space_(runtime.space),
      fates_(space_.geometry.regions()),
      live_(space_.geometry, runtime.gang.limit()) {}

EvacuationResult Evacuator::evacuate(Pause& pause, const EvacuationPlan& plan) {
  EvacuationResult result;
  for (const auto [region, fate] : plan.regions) {
    fates_[index(region)] = fate;
    if (fate == Fate::kept_old) space_.serve(region, space_.colours.old);
  }
  pause.phase("evacuate", [&] {
    CopyContext context{space_, fates_.data(), plan.tenuring_threshold,
                        CopySpace(space_, RegionKind::survivor, plan.survivor_regions),
                        CopySpace(space_, RegionKind::old, space_.geometry.frames)};
    copy_reachable(context, plan, result);
    context.old.close();
  });
  pause.phase("free regions", [&] { dispose_of_regions(plan, result); });
  for (const auto [region, fate] : plan.regions) fates_[index(region)] = Fate::untouched;
  runtime_.telemetry.update([&](Statistics& statistics) {
    statistics.copied_bytes += result.copied_bytes;
    statistics.promoted_bytes += result.promoted_bytes;
  });
  return result;
}

void Evacuator::copy_reachable(CopyContext& context, const EvacuationPlan& plan,
                               EvacuationResult& result) {
  RootTasks roots(runtime_.safepoints, runtime_.roots);
  NodeTasks<CardTask> cards(space_.topology);
  space_.for_each_region([&](RegionIndex at, const Region& region) {
    if (!region.is_old()) return;
    list_card_tasks(space_, at, [&](numa::Node node, CardTask task) { cards.add(node, task); });
  });

  std::mutex totals_mutex;
  runtime_.gang.trace(plan.workers, [&](auto shared, WorkerId worker, WorkQueue& queue) {
    Copier<shared> copier(context, queue, live_.of(worker));
    while (const CardTask* task = cards.claim(queue.node())) copier.scan(*task);
    while (roots.run_one([&](Word& root) { copier.visit_root(root); })) copier.drain();
    do {
      copier.drain();
    } while (runtime_.gang.find_work(queue));

    const CopyTotals& totals = copier.totals();
    const std::scoped_lock lock(totals_mutex);
    for (std::size_t age = 0; age < totals.ages.size(); ++age) {
      result.ages[age] += totals.ages[age];
      result.copied_bytes += totals.ages[age];
    }
    result.copied_bytes += totals.promoted_bytes;
    result.promoted_bytes += totals.promoted_bytes;
    result.cards += totals.cards;
  });
}

void Evacuator::dispose_of_regions(const EvacuationPlan& plan, EvacuationResult& result) {
  const os::Instant now = os::Clock::now();
  os::Vector<RegionIndex> kept;
  for (const auto [at, fate] : plan.regions) {
    Region& region = space_[at];
    region.live = live_.take(at);
    if (region.is_large() && space_.live_map.is_marked(space_.geometry.start(at))) {
      region.live = region.used;
    }
    result.regions.push_back({region.kind, fate, region.used, region.live});
    result.failed |= region.holds_failures;
    if (region.live == 0 || (fate == Fate::copied && !region.holds_failures)) {
      space_.free(at, now);
      continue;
    }
    kept.push_back(at);
    if (fate == Fate::kept_young) {
      if (region.kind == RegionKind::eden) region.kind = RegionKind::survivor;
      region.age = static_cast<std::uint8_t>(std::min(region.age + 1U, Header::max_age));
      result.ages[region.age] += region.live;
    } else {
      space_.make_old(at);
    }
  }

  const std::size_t workers =
      runtime_.gang.merited(rough_trace_time(space_.geometry.bytes_of(kept.size()) / 64));
  runtime_.gang.for_each(workers, kept, [&](RegionIndex at) { tidy(at); });
  for (const RegionIndex at : kept) {
    if (space_[at].is_old()) result.promoted_bytes += space_[at].live;
  }
}

/// Leaves a region that was kept in place as any other of its kind.
void Evacuator::tidy(RegionIndex at) {
  Region& region = space_[at];
  const Interval objects = space_.objects_of(at);
  if (region.kind == RegionKind::old) {
    const bool flagged = std::exchange(region.holds_failures, false);
    region.live = 0;
    const Offset end = fill_gaps(space_, objects, space_.colours.old, [&](Interval run) {
      region.live += run.bytes();
      if (!flagged) return;
      const Address from = space_.geometry.address(run.begin, space_.colours.old);
      for_each_object(from, from + run.bytes(), [](const Object& object) {
        store_word(object.address, Header::of(object.address).kept(false).bits());
      });
    });
    region.used = end - objects.begin;
  }
  space_.clear_marks(at);
}

}  // namespace tessera::runtime
