// 1. mark       Trace from the roots into the live map, counting live bytes by region.
// 2. summarise  Choose each node's dense prefix, index the other regions' blocks, and lay them out.
// 3. compact    Fill each destination once its own objects have left. Update references in moved
//               objects as they land, and meanwhile in the prefix, the large objects and the roots.
// 4. finish     Clear the marks and cards, and free the regions that were emptied.
#include "runtime/trace/compaction/compactor.hpp"

#include <cstring>

#include "runtime/threads/roots/root_tasks.hpp"
#include "runtime/trace/compaction/summary.hpp"
#include "runtime/trace/marking/live_counts.hpp"
#include "runtime/trace/marking/marker.hpp"
#include "runtime/trace/remembered/card_scanner.hpp"
#include "runtime/trace/remembered/marked_objects.hpp"

namespace tessera::runtime {
namespace {

/// Follows every reference. Young regions keep no object starts, and the summary needs them.
struct WholeHeap {
  static Word load(Address slot) { return load_word(slot); }
  [[nodiscard]] bool includes(Word value) const { return geometry.is_reference(value); }

  void on_marked(Offset offset, const Object& object) const {
    if ((object.address.raw() & young) != 0) starts.record(offset, object.bytes);
  }

  Geometry geometry;
  Word young;
  const ObjectStarts& starts;
};

class Compaction {
 public:
  Compaction(const TracedHeap& heap, bool flips)
      : heap_(heap),
        space_(heap.space),
        geometry_(space_.geometry),
        colours_(flips ? space_.colours.flipped() : space_.colours),
        known_view_(geometry_.address(Offset(), colours_.old)),
        view_(geometry_.address(Offset(), space_.writable(colours_.old))),
        workers_(heap.gang.merited(rough_trace_time(space_.used_bytes() / 8))),
        summary_(space_),
        ready_(space_.topology),
        unmoved_(space_.topology) {}

  void mark();
  void summarise(CompactionGoal goal);
  void compact();
  void finish();

  [[nodiscard]] CompactionResult result() const { return {live_bytes_, moved_bytes_}; }

 private:
  [[gnu::always_inline]] void update(Word& slot) const {
    if (!geometry_.is_reference(slot)) return;
    const Word moved =
        (known_view_ + summary_.new_offset(geometry_.offset(Address(slot))).raw()).raw();
    if (moved != slot) slot = moved;
  }

  [[gnu::always_inline]] void update_slots(const Object& object) const {
    object.for_each_slot([&](Address slot)
                             __attribute__((always_inline)) { update(*memory_at(slot)); });
  }

  std::size_t add_fresh_destinations(os::Vector<LiveRegion>& sequence, numa::Node node);
  void fill(RegionIndex destination, WorkQueue& queue);
  void update_unmoved(const CardTask& task) const;

  const TracedHeap heap_;
  Space& space_;
  const Geometry geometry_;
  const Colours colours_;
  const Address known_view_;  ///< What references point into afterwards.
  const Address view_;
  const std::size_t workers_;

  os::Vector<RegionIndex> regions_;  ///< All that were in use.
  std::size_t live_bytes_ = 0;
  std::size_t moved_bytes_ = 0;
  Summary summary_;
  NodeTasks<RegionIndex> ready_;
  NodeTasks<CardTask> unmoved_;
};

void Compaction::mark() {
  RootTasks roots(heap_.safepoints, heap_.roots, space_.topology);
  LiveCounts counts(geometry_, workers_);
  const WholeHeap scope{geometry_, geometry_.bit(space_.colours.young), space_.starts};
  ReferenceProcessor& references = heap_.references.begin(ReferenceProcessor::Scope::old);
  const auto is_reached = [&](Word value) {
    return !geometry_.is_reference(value) ||
           space_.live_map.is_marked(geometry_.offset(Address(value)));
  };
  const auto work = [&](auto shared, auto spread, WorkerId worker, WorkQueue& queue) {
    Marker<shared, spread, WholeHeap> marker(space_, scope, queue, queue.router, counts.of(worker));
    const auto take_roots = [&](numa::Reach reach) {
      return roots.run_one(queue.node(), reach,
                           [&](Word root, numa::Node node) { marker.visit_root(root, node); });
    };
    const auto keep = [&](Word& slot) { marker.visit_root(slot, queue.node()); };
    const Tracer tracer{is_reached, keep};
    do {
      marker.drain(queue.sharing());
    } while (take_roots(numa::Reach::own_node) ||
             (spread && (heap_.gang.find_near_work(queue) || take_roots(numa::Reach::any_node))) ||
             references.work(tracer) || heap_.gang.find_work(queue));
    counts.add_up(worker, space_.frames.high_water());
    if constexpr (spread) space_.locality.count(marker.traffic());
  };
  do {
    heap_.gang.trace(workers_, [&](auto shared, WorkerId worker, WorkQueue& queue) {
      numa::specialised_for(space_.topology,
                            [&](auto spread) { work(shared, spread, worker, queue); });
    });
  } while (references.advance());

  space_.for_each_region([&](RegionIndex at, Region& region) {
    const bool large_and_live = region.is_large() && space_.live_map.is_marked(geometry_.start(at));
    region.live = large_and_live ? region.used.load() : counts.take(at);
    live_bytes_ += region.live;
    regions_.push_back(at);
  });
  if (!space_.topology.is_spread()) return;
  heap_.gang.for_each(space_.locality.follows() ? workers_ : 1, regions_, [&](RegionIndex at) {
    if (space_[at].live != 0) space_.locality.settle(at);
  });
}

/// Under stress no object may stay where it is, or after two flips a stale pointer to it would be
/// good again. So empty regions go in front of all that are not pinned. Returns how many are.
std::size_t Compaction::add_fresh_destinations(os::Vector<LiveRegion>& sequence, numa::Node node) {
  const auto movable = std::ranges::find(sequence, false, &LiveRegion::pinned);
  const auto pinned = static_cast<std::size_t>(movable - sequence.begin());
  os::Vector<LiveRegion> fresh;
  while (pinned + fresh.size() < sequence.size()) {
    const auto frame = space_.frames.take(node, colours_.old, numa::Reach::own_node);
    if (!frame) break;
    fresh.push_back({regions_.emplace_back(space_.open(*frame, RegionKind::old)), 0, false});
  }
  sequence.insert(movable, fresh.begin(), fresh.end());
  return pinned;
}

void Compaction::summarise(CompactionGoal goal) {
  numa::PerNode<os::Vector<LiveRegion>> sequences(space_.topology);
  const auto leave = [&](numa::Node node, CardTask task) { unmoved_.add(node, task); };
  for (const RegionIndex at : regions_) {
    const Region& region = space_[at];
    if (region.live == 0) continue;
    if (region.is_large()) {
      list_card_tasks(space_, at, leave);
    } else {
      sequences[region.node].push_back({at, region.live, region.is_pinned()});
    }
  }

  const std::size_t spare = goal.capacity_bytes - std::min(goal.capacity_bytes, live_bytes_);
  numa::PerNode<std::span<LiveRegion>> moving(space_.topology);
  NodeTasks<RegionIndex> sources(space_.topology);
  for (const numa::Node node : space_.topology.nodes()) {
    os::Vector<LiveRegion>& all = sequences[node];
    constexpr std::size_t dead_wood_parts = 8;  // One of the spare room buys less moving.
    std::size_t prefix = choose_dense_prefix(all, geometry_.region_bytes(),
                                             spare / dead_wood_parts / space_.topology.size());
    if (space_.is_guarded()) prefix = add_fresh_destinations(all, node);
    for (const LiveRegion& dense : std::span(all).first(prefix))
      list_card_tasks(space_, dense.region, leave);
    moving[node] = std::span(all).subspan(prefix);
    for (const LiveRegion& live : moving[node]) sources.add(node, live.region);
  }
  heap_.gang.for_each(workers_, sources, [&](RegionIndex at) { summary_.index_blocks(at); });

  Traffic traffic(space_.topology);
  for (const numa::Node node : space_.topology.nodes()) {
    space_.open_old[node] = summary_.lay_out(moving[node]);
    for (const LiveRegion& live : moving[node]) {
      moved_bytes_ += live.live;
      traffic.copied(node, node) += live.live;
      space_[live.region].owner = node;  // Whatever has spilled here is mixed with the rest.
      const Summary::Entry& entry = summary_[live.region];
      if (entry.filled != 0 && entry.takers == 0) ready_.add(node, live.region);
    }
  }
  space_.locality.count(traffic);
}

void Compaction::compact() {
  TaskList<WeakChunk*> weak_chunks;
  for (const auto& chunk : heap_.references.table.chunks.all()) weak_chunks.add(chunk.get());
  RootTasks roots(heap_.safepoints, heap_.roots, space_.topology);
  // Destinations come first: they wait on each other, while the other tasks wait on nothing.
  const auto run_one = [&](WorkQueue& queue, numa::Reach reach) {
    if (!queue.empty()) {
      fill(static_cast<RegionIndex>(queue.pop()), queue);
    } else if (const RegionIndex* destination = ready_.claim(queue.node(), reach)) {
      fill(*destination, queue);
    } else if (const CardTask* task = unmoved_.claim(queue.node(), reach)) {
      update_unmoved(*task);
    } else if (WeakChunk* const* chunk = weak_chunks.claim()) {
      (*chunk)->for_each_slot([&](Word& slot) { update(slot); });
    } else {
      return roots.run_one(queue.node(), reach,
                           [&](Word& root, numa::Node /*node*/) { update(root); });
    }
    return true;
  };
  heap_.gang.trace(workers_, [&](auto /*shared*/, WorkerId /*worker*/, WorkQueue& queue) {
    while (run_one(queue, numa::Reach::own_node) || run_one(queue, numa::Reach::any_node) ||
           heap_.gang.find_work(queue)) {
    }
  });
}

void Compaction::fill(RegionIndex destination, WorkQueue& queue) {
  space_.serve(destination, colours_.old);
  for (const Summary::Piece& piece : summary_.pieces_for(destination)) {
    // memmove can see an overlap only if both ends are in one view.
    const RegionIndex source = geometry_.region(piece.source.begin);
    const Address source_view =
        source == destination ? view_
                              : geometry_.address(Offset(), space_.colour_of(space_[source].kind));
    Address to = view_ + piece.destination.raw();
    space_.live_map.for_each_run(piece.source, [&](Interval run) {
      std::memmove(memory_at(to), memory_at(source_view + run.begin.raw()), run.bytes());
      for_each_object(to, to + run.bytes(), [&](const Object& object) {
        space_.starts.record(geometry_.offset(object.address), object.bytes);
        update_slots(object);
      });
      to += run.bytes();
    });
    if (source != destination && --summary_[source].takers == 0 && summary_[source].filled != 0) {
      queue.router.adopt(space_[source].node);  // So that what it shares goes to that node.
      queue.push(index(source));
      queue.share();
    }
  }
}

void Compaction::update_unmoved(const CardTask& task) const {
  if (task.large_object) {
    Object(view_ + task.large_object->raw())
        .for_each_slot_in(view_ + task.objects.begin.raw(), view_ + task.objects.end.raw(),
                          [&](Address slot) { update(*memory_at(slot)); });
    return;
  }
  space_.serve(geometry_.region(task.objects.begin), colours_.old);
  const Offset end =
      fill_gaps(space_, task.objects, space_.writable(colours_.old), [&](Interval run) {
        for_each_object(view_ + run.begin.raw(), view_ + run.end.raw(),
                        [&](const Object& object) { update_slots(object); });
      });
  space_[geometry_.region(task.objects.begin)].used = end - task.objects.begin;
}

void Compaction::finish() {
  NodeTasks<RegionIndex> used(space_.topology);
  for (const RegionIndex at : regions_) used.add(space_[at].node, at);
  heap_.gang.for_each(workers_, used, [&](RegionIndex at) {
    if (space_[at].live != 0) space_.clear_marks(at);
    if (space_[at].is_old()) space_.cards().clear(space_.extent_of(at));
  });

  space_.colours = colours_;
  const os::Instant now = os::Clock::now();
  for (const RegionIndex at : regions_) {
    Region& region = space_[at];
    if (!region.is_large() && summary_[at].moves) region.used = region.live = summary_[at].filled;
    if (region.live == 0) {
      space_.free(at, now);
    } else {
      space_.make_old(at);
    }
  }
  heap_.roots.chunks.take_young();
  heap_.references.table.chunks.take_young();
  heap_.safepoints.set_masks(space_.barrier_masks());
}

}  // namespace

CompactionResult compact_heap(const TracedHeap& heap, PauseAccount& pause, CompactionGoal goal) {
  Compaction compaction(heap, goal.flips);
  pause.name_as("full");
  pause.phase("mark", [&] { compaction.mark(); });
  pause.phase("summarise", [&] { compaction.summarise(goal); });
  pause.phase("compact", [&] { compaction.compact(); });
  pause.phase("finish", [&] { compaction.finish(); });
  return compaction.result();
}

}  // namespace tessera::runtime
