#include "runtime/collectors/regional/marking.hpp"

#include "runtime/threads/roots/root_tasks.hpp"

namespace tessera::runtime {
namespace {

constexpr std::size_t root_region_stride = 16 * kib;  ///< Bytes, between looks for a pause.

struct Scope : BelowMarkTop {
  static Word load(Address slot) { return load_word(slot); }
  static void on_marked(Offset /*offset*/, const Object& /*object*/) {}
};

}  // namespace

OldMarking::OldMarking(const HeapParts& heap, std::size_t most_threads)
    : heap_(heap),
      space_(heap.space),
      references_(heap.references.of(Generation::old)),
      root_regions_(heap.suspension.changed, space_.topology),
      packets_(space_, heap.suspension.changed, most_threads) {}

void OldMarking::start() {
  heap_.begin_type_survey();
  heap_.references.begin(ReferenceProcessor::Scope::old);
  space_.holes(Generation::old).clear();  // What is put below a top would not count as marked.
  heap_.pinning.find(Generation::old, {});
  MarkPackets::Gatherer gather_here(packets_, snapshot());
  space_.for_each_region([&](RegionIndex /*at*/, Region& region) {
    if (region.is_old()) region.mark_top = region.used.load();
  });
  for (const PinnedObject& object : heap_.pinning.of(Generation::old)) {
    if (object.is_root) gather_here(object.address.raw(), heap_.pinning.reacher_of(object));
  }
  space_.for_each_region([&](RegionIndex at, Region& region) {
    if (region.kind == RegionKind::eden) {
      // It holds pinned objects, and the program is about to allocate between them.
      const Address from = space_.address_of(space_.geometry.start(at));
      for_each_object(from, from + region.used, [&](const Object& object) {
        keep_type(*object.type);
        object.for_each_slot([&](Address slot) { gather_here(load_word(slot)); });
      });
    }
    if (region.kind == RegionKind::large_young)
      keep_type(type_of(Header::of(space_.address_of(space_.geometry.start(at)))));
    if (region.kind == RegionKind::survivor) root_regions_.add(region.node, space_.objects_of(at));
  });
  RootTasks roots(heap_.safepoints, heap_.roots, space_.topology);
  heap_.gang.run(heap_.gang.merited(rough_trace_time(roots.slots() * word_bytes)),
                 [&](WorkerId /*worker*/) {
                   MarkPackets::Gatherer gather(packets_, snapshot());
                   const numa::Node node = space_.topology.current();
                   while (roots.run_one(node, numa::Reach::any_node, gather)) {
                   }
                 });
}

void OldMarking::scan_root_regions(GoOn go_on, WhenIdle when_idle) {
  const Address view = space_.geometry.address(Offset(), space_.colours.young);
  root_regions_.work(go_on, when_idle, [&](Interval left) {
    MarkPackets::Gatherer gather(packets_, snapshot());
    const Region& region = space_[space_.geometry.region(left.begin)];
    const numa::Node owner = region.owner;
    while (left.begin < left.end) {
      if (!go_on()) return root_regions_.add(region.node, left);
      const Offset stop = std::min(left.end, left.begin + root_region_stride);
      for_each_object(view + left.begin.raw(), view + stop.raw(), [&](const Object& object) {
        keep_type(*object.type);
        object.for_each_slot([&](Address slot) { gather(load_word(slot), owner); });
        left.begin += object.bytes;
      });
    }
  });
}

void OldMarking::mark(GoOn go_on, WhenIdle when_idle) {
  do {
    if (references_.has_work())
      with_tracer([&](const Tracer& tracer) { references_.work_while(tracer, go_on); });
    packets_.mark(Scope{snapshot()}, go_on, when_idle);
  } while (references_.has_work() && go_on());
}

void OldMarking::with_tracer(os::FunctionRef<void(const Tracer&)> work) {
  const BelowMarkTop covered = snapshot();
  MarkPackets::Gatherer gather(packets_, covered);
  work({[&](Word value) { return !covered.misses(value, space_.live_map); },
        [&](Word& slot) { gather(RootTable::load(&slot)); }});
}

void OldMarking::finish() {
  NodeTasks<RegionIndex> small(space_.topology);
  space_.for_each_region([&](RegionIndex at, Region& region) {
    if (!region.is_old()) return;
    region.live = region.used - region.mark_top;
    if (!region.is_large()) return small.add(region.node, at);
    if (space_.live_map.is_marked(space_.geometry.start(at))) region.live = region.used;
  });
  const std::size_t lines =
      small.size() * (packets_.counters() + (space_.locality.follows() ? 128 : 0));
  heap_.gang.for_each(heap_.gang.merited(rough_trace_time(lines * word_bytes)), small,
                      [&](RegionIndex at) {
                        space_[at].live += packets_.take_count(at).bytes;
                        if (space_[at].live != 0) space_.locality.settle(at);
                      });
}

void OldMarking::abandon() {
  with_tracer([&](const Tracer& tracer) { references_.abandon(tracer); });
  root_regions_.clear();
  packets_.clear();
  for (MutatorThread* thread : heap_.safepoints.threads()) thread->overwritten.take();
}

}  // namespace tessera::runtime
