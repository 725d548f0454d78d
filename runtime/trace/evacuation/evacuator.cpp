#include "runtime/trace/evacuation/evacuator.hpp"

#include <mutex>

#include "os/assert.hpp"
#include "runtime/threads/roots/root_tasks.hpp"
#include "runtime/trace/evacuation/copier.hpp"
#include "runtime/trace/pinning/gap_filler.hpp"

namespace tessera::runtime {

namespace {

/// Finding and keeping a pinned object takes about as long as visiting so many roots.
constexpr std::size_t roots_per_pinned = 16;

}  // namespace

Evacuator::Evacuator(const TracedHeap& heap)
    : heap_(heap),
      space_(heap.space),
      fates_(space_.geometry.regions()),
      live_(space_.geometry, heap.gang.limit()) {}

/// Where the references into a collection set are, apart from the roots.
struct Evacuator::Sources {
  struct SetTask {
    const SlotSet::Chunk* chunk;
    Colour colour;
  };

  explicit Sources(const numa::Topology& topology) { cards.emplace(topology); }

  void add(SlotSet set, Colour colour) {
    for (const auto& chunk : set.chunks()) chunks.add({chunk.get(), colour});
    sets.push_back(std::move(set));
  }

  /// Those of regions that may have free runs. A scan walks the objects on a card, so nothing is
  /// copied until these are all done.
  TaskList<CardTask> first_cards;
  std::atomic<std::size_t> first_cards_done{0};
  os::Notifier first_cards_ended;
  std::optional<NodeTasks<CardTask>> cards;
  /// The watched objects whose own cards count only once something has reached them.
  os::Vector<RegionIndex> unreached;
  TaskList<SetTask> chunks;
  TaskList<std::span<const Address>> deferred;
  TaskList<std::span<const PinnedObject>> pinned;
  std::size_t pinned_count = 0;
  os::Vector<SlotSet> sets;
  bool follows_old = false;
};

EvacuationResult Evacuator::evacuate(PauseAccount& pause, const EvacuationPlan& plan) {
  deferred_ = os::Vector<Address>();
  heap_.pinning.age();
  return run(pause, plan, Round::first);
}

EvacuationResult Evacuator::evacuate_more(PauseAccount& pause, const EvacuationPlan& plan) {
  return run(pause, plan, Round::later);
}

EvacuationResult Evacuator::run(PauseAccount& pause, const EvacuationPlan& plan, Round round) {
  EvacuationResult result;
  TESSERA_ASSERT("evacuations-have-workers", plan.workers != 0);
  Sources sources(space_.topology);
  pause.phase("merge remembered sets", [&] { merge_sources(plan, round, sources); });
  pause.phase(round == Round::first ? "evacuate" : "evacuate optional regions",
              [&] { copy_reachable(plan, round, sources, result); });
  pause.phase("free regions", [&] {
    for (Word& object : plan.samples) object = has_reached(object, plan) ? object : 0;
    dispose_of_regions(plan, result);
    free_unreached(plan, result);
    for (const auto [region, fate] : plan.regions) fates_[index(region)] = Fate::untouched;
    for (SlotSet& set : sources.sets) {
      result.slots += set.slots();
      heap_.remembered.discard(std::move(set));
    }
  });
  pause.add({plan.tenuring_threshold, plan.survivor_bytes, result.ages, result.copied_bytes,
             result.promoted_bytes, result.failed});
  return result;
}

std::span<const PinnedObject> Evacuator::pinned_in(RegionIndex at) const {
  return heap_.pinning.in(space_[at].is_young() ? Generation::young : Generation::old, at);
}

void Evacuator::merge_sources(const EvacuationPlan& plan, Round round, Sources& sources) {
  constexpr std::size_t slots_per_task = 256;  // Far more work than claiming one.
  RememberedSets& remembered = heap_.remembered;
  sources.follows_old = remembered.any_tracked() || !plan.watched.empty();
  for (const RegionIndex head : plan.watched) {
    TESSERA_ASSERT("watches-are-unbroken", remembered.is_watched(head));
    if (!plan.judges_watched) continue;
    remembered.watch(head);
    if (std::ranges::any_of(pinned_in(head), &PinnedObject::is_root))
      remembered.reach_if_watched(head);
    sources.unreached.push_back(head);
  }
  for (const auto [region, fate] : plan.regions) {
    TESSERA_ASSERT("regions-are-planned-once", fates_[index(region)] == Fate::untouched);
    fates_[index(region)] = fate;
    TESSERA_ASSERT("pinned-stays-young",
                   fate != Fate::kept_old || !heap_.pinning.keeps_young(region));
    const std::span<const PinnedObject> pinned = pinned_in(region);
    sources.pinned.add_parts(pinned, slots_per_task);
    sources.pinned_count += pinned.size();
    for (const PinnedObject& object : fate == Fate::copied ? pinned : pinned.first(0))
      store_word(object.address, Header::of(object.address).pinned().bits());
    if (fate == Fate::kept_old) space_.serve(region, space_.colours.old);
    if (!space_[region].is_old()) continue;
    sources.add(remembered.take(region), space_.colours.old);
    remembered.forget_slots_in(region, 1);  // Its live objects are scanned where they end up.
  }
  if (round == Round::first) {
    sources.add(remembered.take_young(), space_.colours.young);
  } else {
    sources.deferred.add_parts(std::span<const Address>(deferred_), slots_per_task);
  }
}

/// Leaves out holes, whose cards are dirtied as objects are copied into them.
void Evacuator::list_cards(const EvacuationPlan& plan, Sources& sources) const {
  const os::Vector<Interval> holes = space_.holes(Generation::old).list();
  auto hole = holes.begin();
  space_.for_each_region([&](RegionIndex at, const Region& region) {
    if (!region.is_old() || fates_[index(at)] != Fate::untouched) return;
    if (plan.judges_watched && heap_.remembered.is_watched(at)) return;
    const bool is_first = plan.free_runs != nullptr && !region.is_large();
    list_card_tasks(space_, at, [&](numa::Node node, CardTask task) {
      const auto add = [&](const CardTask& part) {
        is_first ? sources.first_cards.add(part) : sources.cards->add(node, part);
      };
      for (; hole != holes.end() && hole->begin < task.objects.end; ++hole) {
        add({{task.objects.begin, hole->begin}, std::nullopt});
        task.objects.begin = hole->end;
      }
      add(task);
    });
  });
}

/// Returns whether any watched object has been reached since the last call.
bool Evacuator::list_cards_of_reached(Sources& sources) const {
  os::Vector<RegionIndex>& heads = sources.unreached;
  const auto reached = std::partition(heads.begin(), heads.end(), [&](RegionIndex head) {
    return heap_.remembered.tracking(head) != Tracking::reached;
  });
  if (reached == heads.end()) return false;
  sources.cards.emplace(space_.topology);
  for (const RegionIndex head : std::span(reached, heads.end())) {
    list_card_tasks(space_, head,
                    [&](numa::Node node, CardTask task) { sources.cards->add(node, task); });
  }
  heads.erase(reached, heads.end());
  return true;
}

void Evacuator::free_unreached(const EvacuationPlan& plan, EvacuationResult& result) {
  if (!plan.judges_watched) return;
  const os::Instant now = os::Clock::now();
  for (const RegionIndex head : plan.watched) {
    if (heap_.remembered.tracking(head) == Tracking::reached) continue;
    result.large_bytes_freed += space_.extent_of(head).bytes();
    heap_.remembered.forget_slots_in(head, space_.span_of(head));
    space_.free(head, now);
  }
}

void Evacuator::copy_reachable(const EvacuationPlan& plan, Round round, Sources& sources,
                               EvacuationResult& result) {
  auto* const ration = rationed_ ? &ration_ : nullptr;
  const auto is_kept = [&](PlannedRegion each) {
    return each.fate != Fate::copied && !space_[each.region].is_large();
  };
  CopyContext context{space_,
                      fates_.data(),
                      plan.tenuring_threshold,
                      std::max(4 * kib, plan.expected_bytes / plan.workers / 16),
                      CopySpace(space_, RegionKind::survivor, plan.survivor_bytes,
                                CopySpace::Frames::committed, ration),
                      CopySpace(space_, RegionKind::old, space_.geometry.view_bytes(),
                                CopySpace::Frames::committed, ration),
                      heap_.remembered,
                      heap_.pinning,
                      plan.free_runs,
                      sources.follows_old,
                      std::ranges::any_of(plan.regions, is_kept),
                      plan.may_continue && round == Round::first};
  const bool takes_old =
      plan.judges_watched || std::ranges::any_of(plan.regions, [&](PlannedRegion each) {
        return space_[each.region].is_old();
      });
  RootTasks roots(heap_.safepoints, heap_.roots, space_.topology,
                  takes_old ? 0 : space_.geometry.bits(Generation::young));
  result.roots = roots.slots() + sources.pinned_count * roots_per_pinned;
  // The first round leaves only young references on the cards.
  if (round == Round::first) list_cards(plan, sources);

  using Scope = ReferenceProcessor::Scope;
  ReferenceProcessor& references = heap_.references.begin(takes_old ? Scope::mixed : Scope::young);
  const auto is_reached = [&](Word value) { return has_reached(value, plan); };
  std::mutex totals_mutex;
  const auto work = [&](auto shared, auto spread, WorkerId worker, WorkQueue& queue) {
    Copier<shared, spread> copier(context, queue, live_.of(worker));
    const auto visit_root = [&](Word& root, numa::Node node) { copier.visit_root(root, node); };
    while (const CardTask* task = sources.first_cards.claim()) {
      copier.scan(*task, decltype(copier)::Copying::later);
      if (++sources.first_cards_done == sources.first_cards.size())
        sources.first_cards_ended.notify_all();
    }
    sources.first_cards_ended.await(
        [&] { return sources.first_cards_done == sources.first_cards.size(); });
    if constexpr (spread) {
      // Everything of its own node's comes before anything of another's.
      constexpr auto own = numa::Reach::own_node;
      while (roots.run_one(queue.node(), own, visit_root)) copier.drain();
      while (const CardTask* task = sources.cards->claim(queue.node(), own)) copier.scan(*task);
      do {
        copier.drain();
      } while (heap_.gang.find_near_work(queue));
    }
    while (const CardTask* task = sources.cards->claim(queue.node())) copier.scan(*task);
    while (const auto* task = sources.chunks.claim()) copier.scan(*task->chunk, task->colour);
    while (const auto* slots = sources.deferred.claim()) copier.scan(*slots, space_.colours.old);
    while (roots.run_one(queue.node(), numa::Reach::any_node, visit_root)) copier.drain();
    while (const auto* objects = sources.pinned.claim()) {
      for (const PinnedObject& object : *objects) {
        Word root = object.is_root ? object.address.raw() : 0;
        copier.visit_root(root, heap_.pinning.reacher_of(object));
      }
      copier.drain();
    }
    const auto keep = [&](Word& slot) { copier.visit_root(slot, queue.node()); };
    const Tracer tracer{is_reached, keep, true};
    do {
      copier.drain();
    } while (references.work(tracer) || heap_.gang.find_work(queue));

    live_.add_up(worker, space_.frames.high_water());
    const CopyTotals& totals = copier.totals();
    if constexpr (spread) space_.locality.count(totals.traffic);
    const std::scoped_lock lock(totals_mutex);
    for (std::size_t age = 0; age < totals.ages.size(); ++age) {
      result.ages[age] += totals.ages[age];
      result.copied_bytes += totals.ages[age];
    }
    result.copied_bytes += totals.promoted_bytes + totals.old_bytes;
    result.promoted_bytes += totals.promoted_bytes;
    result.objects += totals.objects;
    result.failed |= totals.failed;
    result.cards += totals.cards;
    result.slots_on_cards += totals.slots_on_cards;
    result.cards_left += totals.cards_left;
    for (const Address slot : totals.deferred) deferred_.push_back(slot);
  };
  do {
    heap_.gang.trace(plan.workers, [&](auto shared, WorkerId worker, WorkQueue& queue) {
      numa::specialised_for(space_.topology,
                            [&](auto spread) { work(shared, spread, worker, queue); });
    });
  } while (list_cards_of_reached(sources) || references.advance());
  result.weak_entries = references.swept();
  result.weak_entries_left = references.left_young();
  context.old.close();
  if (!space_.topology.is_spread()) return;
  // Copies that have spilled would otherwise wait for their generation's next trace.
  space_.for_each_region([&](RegionIndex at, const Region& region) {
    const bool is_collected = fates_[index(at)] != Fate::untouched;
    if (!is_collected && region.node != region.owner) space_.locality.settle(at);
  });
}

bool Evacuator::has_reached(Word value, const EvacuationPlan& plan) const {
  if (!space_.geometry.is_reference(value)) return true;
  const Address object(value);
  const RegionIndex region = space_.geometry.region(object);
  if (plan.judges_watched && heap_.remembered.tracking(region) == Tracking::watched) return false;
  const Fate fate = fates_[index(region)];
  if (fate == Fate::copied) return Header::of(object).claimed();
  return fate == Fate::untouched || space_.live_map.is_marked(space_.geometry.offset(object));
}

void Evacuator::dispose_of_regions(const EvacuationPlan& plan, EvacuationResult& result) {
  const os::Instant now = os::Clock::now();
  NodeTasks<RegionIndex> kept(space_.topology);
  for (const auto [at, fate] : plan.regions) {
    Region& region = space_[at];
    const std::size_t live_before = std::exchange(region.live, live_.take(at));
    if (region.is_large() && space_.live_map.is_marked(space_.geometry.start(at))) {
      region.live = region.used;
    }
    result.regions.push_back({region.kind, fate, region.used, live_before, region.live});
    if (region.live == 0 || (fate == Fate::copied && !region.holds_kept)) {
      space_.free(at, now);
      continue;
    }
    kept.add(region.node, at);
    if (region.is_young() && fate != Fate::kept_old) {
      if (region.kind == RegionKind::eden) region.kind = RegionKind::survivor;
      region.age = static_cast<std::uint8_t>(std::min(region.age + 1U, Header::max_age));
      if (fate != Fate::copied || !region.holds_pinned) result.ages[region.age] += region.live;
    } else {
      if (region.is_young()) result.promoted_bytes += region.live;
      space_.make_old(at);
    }
  }

  const std::size_t workers =
      heap_.gang.merited(rough_trace_time(space_.geometry.bytes_of(kept.size()) / 64));
  heap_.gang.for_each(workers, kept, [&](RegionIndex at) {
    tidy(at, plan.reuses_young_gaps || space_[at].is_old());
  });
}

/// Leaves a region that was kept in place as any other of its kind, with no dead object in it.
void Evacuator::tidy(RegionIndex at, bool reuses_gaps) {
  Region& region = space_[at];
  const Interval objects = space_.objects_of(at);
  space_.locality.settle(at);
  if (region.is_large()) return space_.clear_marks(at);

  const Colour colour = space_.writable(space_.colour_of(region.kind));
  const bool flagged = std::exchange(region.holds_kept, false);
  const auto restore_headers = [&](Interval run) {
    const Address from = space_.geometry.address(run.begin, colour);
    for_each_object(from, from + run.bytes(), [](const Object& object) {
      store_word(object.address, Header::of(object.address).after_evacuation().bits());
    });
  };
  if (flagged && reuses_gaps && !pinned_in(at).empty()) {
    GapFiller gaps(space_, at, region.is_young() ? Generation::young : Generation::old, colour);
    space_.live_map.for_each_run(objects, [&](Interval run) {
      restore_headers(run);
      gaps.keep(run);
    });
    gaps.finish();
  } else {
    region.live = 0;
    if (region.is_young()) space_.landmarks.drop_unmarked(objects, space_.live_map);
    const Offset end = fill_gaps(space_, objects, colour, [&](Interval run) {
      region.live += run.bytes();
      if (region.is_young()) space_.landmarks.note(run.begin);
      if (flagged) restore_headers(run);
    });
    region.used = end - objects.begin;
    if (flagged) space_.cards().clear({CardTable::align_up(end), space_.extent_of(at).end});
  }
  space_.clear_marks(at);
}

}  // namespace tessera::runtime
