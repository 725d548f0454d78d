#include "runtime/marking/concurrent_marking.hpp"

#include "runtime/marking/marker.hpp"
#include "runtime/roots/root_tasks.hpp"
#include "runtime/runtime.hpp"

namespace tessera::runtime {
namespace {

/// A thread holds at most two packets' worth of tasks, so it can put them back at once.
constexpr std::size_t packet_size = 1024;
constexpr std::size_t root_region_stride = 16 * kib;

/// The old objects that lie below their region's top at mark start.
struct Snapshot {
  explicit Snapshot(const Space& heap)
      : regions(&heap[RegionIndex{}]),
        geometry(heap.geometry),
        old(geometry.bit(heap.colours.old)) {}

  [[gnu::always_inline]] [[nodiscard]] bool includes(Word value) const {
    return refers_to(value, old) && (value & (geometry.region_bytes() - 1)) <
                                        regions[index(geometry.region(Address(value)))].mark_top;
  }
  static void on_marked(Offset /*offset*/, const Object& /*object*/) {}

  const Region* regions;
  Geometry geometry;
  Word old;
};

/// Gathers references into packets.
class Gatherer {
 public:
  Gatherer(const Space& space, SharedWork<os::Vector<Word>>& packets)
      : snapshot_(space), packets_(packets) {}
  Gatherer(const Gatherer&) = delete;
  Gatherer& operator=(const Gatherer&) = delete;
  ~Gatherer() { flush(); }

  void operator()(Word value) {
    if (!snapshot_.includes(value) || (!packet_.empty() && packet_.back() == value)) return;
    packet_.push_back(value);
    if (packet_.size() == packet_size) flush();
  }

 private:
  void flush() {
    if (!packet_.empty()) packets_.add(std::exchange(packet_, {}));
  }

  Snapshot snapshot_;
  SharedWork<os::Vector<Word>>& packets_;
  os::Vector<Word> packet_;
};

}  // namespace

ConcurrentMarking::ConcurrentMarking(Runtime& runtime, std::size_t most_threads)
    : runtime_(runtime),
      space_(runtime.space),
      most_threads_(most_threads),
      root_regions_(runtime.suspension.changed),
      packets_(runtime.suspension.changed) {}

void ConcurrentMarking::start() {
  space_.for_each_region([&](RegionIndex at, Region& region) {
    if (region.is_old()) region.mark_top = region.used;
    if (region.kind == RegionKind::survivor) root_regions_.add(space_.objects_of(at));
  });
  RootTasks roots(runtime_.safepoints, runtime_.roots);
  runtime_.gang.run(runtime_.gang.merited(rough_trace_time(roots.slots() * word_bytes)),
                    [&](WorkerId /*worker*/) { roots.run_all(Gatherer(space_, packets_)); });
}

void ConcurrentMarking::scan_root_regions(GoOn go_on, Patience patience) {
  const Address view = space_.geometry.address(Offset(), space_.colours.young);
  root_regions_.work(go_on, patience, [&](Interval left) {
    Gatherer gather(space_, packets_);
    while (left.begin < left.end) {
      if (!go_on()) return root_regions_.add(left);
      const Offset stop = std::min(left.end, left.begin + root_region_stride);
      for_each_object(view + left.begin.raw(), view + stop.raw(), [&](const Object& object) {
        object.for_each_slot([&](Address slot) { gather(load_word(slot)); });
        left.begin += object.bytes;
      });
    }
  });
}

void ConcurrentMarking::keep_alive(std::span<Word> overwritten) {
  const Snapshot snapshot(space_);
  std::size_t count = 0;
  for (const Word value : overwritten) {  // With no branch, so that the cache misses overlap.
    overwritten[count] = value;
    const bool marked = space_.live_map.is_marked(space_.geometry.offset(Address(value)));
    count += static_cast<std::size_t>(snapshot.includes(value)) & static_cast<std::size_t>(!marked);
  }
  if (count != 0) packets_.add(Packet(overwritten.data(), overwritten.data() + count));
}

ConcurrentMarking::Hand* ConcurrentMarking::take_hand(Patience patience) {
  const std::scoped_lock lock(hands_mutex_);
  for (const auto& hand : hands_) {
    if (!std::exchange(hand->in_use, true)) return hand.get();
  }
  if (hands_.size() >= most_threads_ && patience == Patience::leaves) return nullptr;
  Hand& hand = *hands_.emplace_back(std::make_unique<Hand>());
  hand.live.resize(space_.geometry.frames);
  hand.in_use = true;
  return &hand;
}

void ConcurrentMarking::mark(GoOn go_on, Patience patience) {
  Hand* const hand = take_hand(patience);
  if (hand == nullptr) return;
  TaskStack& stack = hand->stack;
  Marker<true, Snapshot> marker(space_, Snapshot(space_), stack, hand->live.data());
  const auto put_back = [&](std::size_t count) {
    packets_.add(stack.take_oldest(std::min(count, packet_size)));
  };

  packets_.work(go_on, patience, [&](const Packet& packet) {
    stack.push_all(packet);
    marker.drain([&] {
      while (stack.size() > 2 * packet_size) put_back(packet_size);
      if (stack.size() > 1 && !packets_.has_tasks()) put_back(stack.size() / 2);
      return go_on();
    });
    while (!stack.empty()) put_back(stack.size());
    stack.reset();
  });
  const std::scoped_lock lock(hands_mutex_);
  hand->in_use = false;
}

void ConcurrentMarking::finish() {
  space_.for_each_region([&](RegionIndex at, Region& region) {
    if (!region.is_old()) return;
    region.live = region.used - region.mark_top;
    if (region.is_large()) {
      if (space_.live_map.is_marked(space_.geometry.start(at))) region.live = region.used;
      return;
    }
    for (const auto& hand : hands_) region.live += std::exchange(hand->live[index(at)], 0);
  });
}

void ConcurrentMarking::abandon() {
  root_regions_.clear();
  packets_.clear();
  for (MutatorThread* thread : runtime_.safepoints.threads()) thread->overwritten.take();
  for (const auto& hand : hands_) std::ranges::fill(hand->live, 0);
}

}  // namespace tessera::runtime
