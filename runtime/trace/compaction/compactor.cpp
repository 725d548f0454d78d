// 1. mark       Trace from the roots into the live map, counting live bytes by region.
// 2. summarise  Choose each node's dense prefix, index the other regions' blocks, and lay them out.
// 3. compact    Fill each destination once its own objects have left. Update references in moved
//               objects as they land, and meanwhile in the prefix, the large objects and the roots.
// 4. finish     Clear the marks, and free the regions that were emptied.
#include "runtime/trace/compaction/compactor.hpp"

#include <cstring>

#include "runtime/threads/roots/root_tasks.hpp"
#include "runtime/trace/compaction/summary.hpp"
#include "runtime/trace/marking/live_counts.hpp"
#include "runtime/trace/marking/marker.hpp"
#include "runtime/trace/pinning/gap_filler.hpp"
#include "runtime/trace/remembered/card_scanner.hpp"
#include "runtime/trace/remembered/marked_objects.hpp"

namespace tessera::runtime {
namespace {

/// Follows every reference. Young regions keep no object starts, and the summary needs them.
struct WholeHeap {
  static Word load(Address slot) { return load_word(slot); }
  [[nodiscard]] bool may_include(Word value) const { return geometry.is_reference(value); }
  static bool covers(Offset /*object*/) { return true; }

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
        routes_(geometry_.regions()),
        summary_(space_, heap.pinning),
        ready_(space_.topology),
        unmoved_(space_.topology) {}

  void mark();
  void summarise(CompactionGoal goal);
  void compact();
  void finish();

  [[nodiscard]] CompactionResult result() const { return {live_bytes_, moved_bytes_}; }

 private:
  /// How references into a region are updated.
  enum class Route : std::uint8_t {
    direct,
    searched,  ///< It has pinned objects, or its own are scattered between some.
    young,     ///< The same, and whatever ends up in it is young.
  };

  [[gnu::always_inline]] void update(Word& slot) const {
    if (!geometry_.is_reference(slot)) return;
    if (routes_[index(geometry_.region(Address(slot)))] != Route::direct) [[unlikely]] {
      return update_by_search(slot);
    }
    const Word moved =
        (known_view_ + summary_.new_offset(geometry_.offset(Address(slot))).raw()).raw();
    if (moved != slot) slot = moved;
  }

  [[gnu::always_inline]] void update_slots(const Object& object) const {
    object.for_each_slot([&](Address slot)
                             __attribute__((always_inline)) { update(*memory_at(slot)); });
  }

  [[nodiscard]] bool stays_young(RegionIndex at) const {
    return routes_[index(at)] == Route::young;
  }

  void update_by_search(Word& slot) const;
  void add_fresh_destinations(os::Vector<LiveRegion>& sequence, numa::Node node);
  std::size_t order(os::Vector<LiveRegion>& sequence, numa::Node node, std::size_t dead_wood);
  void fill_around_pinned(RegionIndex destination, Address view);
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
  os::Vector<Route> routes_;  ///< By region.
  Summary summary_;
  NodeTasks<RegionIndex> ready_;
  NodeTasks<CardTask> unmoved_;
};

[[gnu::noinline]] void Compaction::update_by_search(Word& slot) const {
  const Address object(slot);
  const Offset to = summary_.search_new_offset(geometry_.offset(object));
  const Generation generation =
      stays_young(geometry_.region(to)) ? Generation::young : Generation::old;
  // Only barrier=scan-flipping has objects off colour here, and those are the pinned ones.
  const Word moved = colours_.old == space_.colours.old
                         ? space_.known_address(to, generation).raw()
                         : geometry_.address(to, colours_.of(generation)).raw();
  if (moved != slot) slot = moved;
  const Address holder(reinterpret_cast<Word>(&slot));
  if (generation == Generation::young && geometry_.contains(holder.raw()) &&
      !stays_young(geometry_.region(holder)) && !heap_.pinning.cements(moved)) {
    space_.cards().set(geometry_.offset(holder), Card::dirty);
  }
}

void Compaction::mark() {
  heap_.begin_type_survey();
  RootTasks roots(heap_.safepoints, heap_.roots, space_.topology);
  constexpr std::size_t pinned_per_task = 256;
  TaskList<std::span<const PinnedObject>> pinned;
  for (const Generation generation : {Generation::young, Generation::old}) {
    pinned.add_parts(heap_.pinning.of(generation), pinned_per_task);
    space_.holes(generation).clear();
  }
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
      if (const auto* objects = pinned.claim()) {
        for (const PinnedObject& object : *objects)
          marker.visit_root(object.is_root ? object.address.raw() : 0,
                            heap_.pinning.reacher_of(object));
        return true;
      }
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

  for (const Generation generation : {Generation::young, Generation::old})
    heap_.pinning.drop_if(generation, [&](Word value) { return !is_reached(value); });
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
/// good again. So empty regions go in front.
void Compaction::add_fresh_destinations(os::Vector<LiveRegion>& sequence, numa::Node node) {
  os::Vector<LiveRegion> fresh;
  while (fresh.size() < sequence.size()) {
    const auto frame = space_.frames.take(node, colours_.old, numa::Reach::own_node);
    if (!frame) break;
    fresh.push_back({regions_.emplace_back(space_.open(*frame, RegionKind::old)), 0});
  }
  sequence.insert(sequence.begin(), fresh.begin(), fresh.end());
}

/// Puts a node's regions in the order of compaction, and returns the length of the dense prefix.
/// Old regions with pinned objects cannot be freed, so they are filled first. Young ones come last,
/// so that no old object lands in them, and their holes serve as eden.
std::size_t Compaction::order(os::Vector<LiveRegion>& sequence, numa::Node node,
                              std::size_t dead_wood) {
  const auto kept_young = std::partition(
      sequence.begin(), sequence.end(),
      [&](const LiveRegion& each) { return !heap_.pinning.keeps_young(each.region); });
  const std::span others(sequence.begin(), kept_young);
  const std::size_t dense = choose_dense_prefix(others, geometry_.region_bytes(), dead_wood);
  const std::size_t prefix = space_.is_guarded() ? 0 : dense;

  std::array<os::Vector<LiveRegion>, 3> by_rank;
  for (const LiveRegion& each : std::span(sequence).subspan(prefix)) {
    const bool has_pinned = !summary_.pinned_in(each.region).empty();
    const bool is_young = has_pinned && space_[each.region].is_young();
    if (is_young) routes_[index(each.region)] = Route::young;
    by_rank[is_young ? 2 : has_pinned ? 0 : 1].push_back(each);
  }
  sequence.resize(prefix);
  for (const os::Vector<LiveRegion>& rank : by_rank)
    sequence.insert(sequence.end(), rank.begin(), rank.end());
  if (space_.is_guarded()) add_fresh_destinations(sequence, node);
  return prefix;
}

void Compaction::summarise(CompactionGoal goal) {
  numa::PerNode<os::Vector<LiveRegion>> sequences(space_.topology);
  NodeTasks<RegionIndex> carded(space_.topology);
  const auto leave = [&](numa::Node node, CardTask task) { unmoved_.add(node, task); };
  for (const RegionIndex at : regions_) {
    const Region& region = space_[at];
    if (region.is_old()) carded.add(region.node, at);
    if (region.live == 0) continue;
    if (!summary_.pinned_in(at).empty()) routes_[index(at)] = Route::searched;
    if (!region.is_large()) {
      sequences[region.node].push_back({at, region.live});
    } else if (heap_.pinning.keeps_young(at)) {
      routes_[index(at)] = Route::young;  // It has no slots.
    } else {
      list_card_tasks(space_, at, leave);
    }
  }
  heap_.gang.for_each(workers_, carded,
                      [&](RegionIndex at) { space_.cards().clear(space_.extent_of(at)); });

  const std::size_t spare = goal.capacity_bytes - std::min(goal.capacity_bytes, live_bytes_);
  numa::PerNode<std::span<LiveRegion>> moving(space_.topology);
  NodeTasks<RegionIndex> sources(space_.topology);
  for (const numa::Node node : space_.topology.nodes()) {
    os::Vector<LiveRegion>& all = sequences[node];
    constexpr std::size_t dead_wood_parts = 8;  // One of the spare room buys less moving.
    const std::size_t prefix = order(all, node, spare / dead_wood_parts / space_.topology.size());
    for (const LiveRegion& dense : std::span(all).first(prefix))
      list_card_tasks(space_, dense.region, leave);
    moving[node] = std::span(all).subspan(prefix);
    for (const LiveRegion& live : moving[node]) sources.add(node, live.region);
  }
  heap_.gang.for_each(workers_, sources, [&](RegionIndex at) { summary_.index_blocks(at); });

  Traffic traffic(space_.topology);
  for (const numa::Node node : space_.topology.nodes()) {
    const std::optional<RegionIndex> last = summary_.lay_out(moving[node]);
    const bool has_tail = last && summary_[*last].filled != 0 && summary_.pinned_in(*last).empty();
    space_.open_old[node] = has_tail ? last : std::nullopt;
    for (const LiveRegion& live : moving[node]) {
      moved_bytes_ += live.live;
      traffic.copied(node, node) += live.live;
      space_[live.region].owner = node;  // Whatever has spilled here is mixed with the rest.
      const Summary::Entry& entry = summary_[live.region];
      if (entry.given > 2 && !stays_young(live.region))
        routes_[index(live.region)] = Route::searched;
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
  const bool is_young = stays_young(destination);
  const Address view = is_young ? geometry_.address(Offset(), colours_.young) : view_;
  space_.serve(destination, is_young ? colours_.young : colours_.old);
  for (const Summary::Piece& piece : summary_.pieces_for(destination)) {
    // memmove can see an overlap only if both ends are in one view.
    const RegionIndex source = geometry_.region(piece.source.begin);
    const Address source_view =
        source == destination ? view
                              : geometry_.address(Offset(), space_.colour_of(space_[source].kind));
    Address to = view + piece.destination.raw();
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
  if (!summary_.pinned_in(destination).empty()) fill_around_pinned(destination, view);
}

/// Once its pieces have landed.
void Compaction::fill_around_pinned(RegionIndex destination, Address view) {
  const bool is_young = stays_young(destination);
  std::span<const Summary::Piece> pieces = summary_.pieces_for(destination);
  if (!pieces.empty()) space_.frames.fill_in(space_[destination].frame);
  GapFiller gaps(space_, destination, is_young ? Generation::young : Generation::old,
                 is_young ? colours_.young : space_.writable(colours_.old));
  const auto keep_pieces_before = [&](Offset end) {
    for (; !pieces.empty() && pieces.front().destination < end; pieces = pieces.subspan(1))
      gaps.keep({pieces.front().destination, pieces.front().destination + pieces.front().bytes});
  };
  for (const PinnedObject& object : summary_.pinned_in(destination)) {
    const Interval pinned = summary_.extent_of(object);
    keep_pieces_before(pinned.begin);
    update_slots(Object(view + pinned.begin.raw()));
    gaps.keep(pinned);
  }
  keep_pieces_before(geometry_.start(destination + 1));
  gaps.finish();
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
    if (space_[at].live != 0 || stays_young(at)) space_.clear_marks(at);
  });

  const bool flips = colours_.old != space_.colours.old;
  space_.colours = colours_;
  const os::Instant now = os::Clock::now();
  bool has_young = false;
  for (const RegionIndex at : regions_) {
    Region& region = space_[at];
    if (!region.is_large() && summary_[at].moves && summary_.pinned_in(at).empty()) {
      region.used = region.live = summary_[at].filled;
      if (region.live != 0) space_.frames.fill_in(region.frame);
    }
    if (stays_young(at)) {
      has_young = true;
    } else if (region.live == 0) {
      space_.free(at, now);
    } else {
      space_.make_old(at);
    }
  }
  for (const Generation generation : {Generation::young, Generation::old}) {
    if (flips) heap_.pinning.on_flip(generation);
  }
  if (!has_young) {
    heap_.roots.chunks.take_young();
    heap_.references.table.chunks.take_young();
  }
  heap_.safepoints.set_masks(space_.barrier_masks());
  heap_.types.end();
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
