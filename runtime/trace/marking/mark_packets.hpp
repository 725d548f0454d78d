#pragma once

#include <memory>
#include <mutex>

#include "runtime/trace/marking/mark_access.hpp"
#include "runtime/trace/marking/marker.hpp"
#include "runtime/workers/shared_work.hpp"

namespace tessera::runtime {

/// Whether a reference, which is not stale, is to an object of a generation that lies below its
/// region's top at mark start.
struct BelowMarkTop {
  BelowMarkTop(const Space& space, Generation generation)
      : regions(&space[RegionIndex{}]),
        geometry(space.geometry),
        colours(geometry.bits(generation)) {}

  [[gnu::always_inline]] [[nodiscard]] bool includes(Word value) const {
    return may_include(value) && covers(geometry.offset(Address(value)));
  }
  [[gnu::always_inline]] [[nodiscard]] bool may_include(Word value) const {
    return geometry.happens_to_refer_to(value, colours);
  }
  /// Relaxed: the top of a region that a snapshot covers was set in a pause, and any other is zero.
  [[gnu::always_inline]] [[nodiscard]] bool covers(Offset object) const {
    return (object.raw() & (geometry.region_bytes() - 1)) <
           regions[index(geometry.region(object))].mark_top.load(std::memory_order_relaxed);
  }

  /// Whether it is to such an object, and that is not marked.
  [[nodiscard]] bool misses(Word value, const LiveMap& marks) const {
    return includes(value) && !marks.is_marked(geometry.offset(Address(value)));
  }

  const Region* regions;
  Geometry geometry;
  Word colours;
};

/// The references that a concurrent marking has yet to follow, in packets that any thread can take.
/// The thread must keep pauses away, as a running mutator or a member of the suspension does.
class MarkPackets final : Exchange {
 public:
  MarkPackets(Space& space, os::Notifier& changed, std::size_t most_threads)
      : space_(space), most_threads_(most_threads), packets_(changed, space.topology) {}

  /// Gathers the references that a filter includes into packets.
  class Gatherer {
   public:
    Gatherer(MarkPackets& packets, BelowMarkTop filter) : owner_(packets), filter_(filter) {}
    Gatherer(const Gatherer&) = delete;
    Gatherer& operator=(const Gatherer&) = delete;
    ~Gatherer() { flush(); }

    void operator()(Word value) {
      if (!filter_.includes(value) || (!packet_.empty() && packet_.back() == value)) return;
      packet_.push_back(value);
      if (packet_.size() == packet_size) flush();
    }
    /// For a reference that was found on behalf of a thread on `reacher`.
    void operator()(Word value, numa::Node reacher) {
      owner_.note(value, filter_, reacher);
      (*this)(value);
    }

   private:
    void flush() {
      if (!packet_.empty()) owner_.add(std::exchange(packet_, {}));
    }

    MarkPackets& owner_;
    BelowMarkTop filter_;
    os::Vector<Word> packet_;
  };

  /// Takes those of `values` that `filter` includes and that are not marked yet.
  void add_unmarked(std::span<const Word> values, BelowMarkTop filter);
  /// The same for the Locals of a thread on `reacher`.
  void add_unmarked(std::span<const Word> values, BelowMarkTop filter, numa::Node reacher);

  /// Marks with a `Scope` as Marker describes. A thread that does not wait is also turned away if
  /// too many are marking already. A thread that comes may have to wait for one that is marking
  /// alone to notice.
  template <class Scope>
  void mark(Scope scope, GoOn go_on, WhenIdle when_idle) {
    if (when_idle == WhenIdle::leave && !packets_.has_tasks()) return;
    MarkContext* const context = take_context(when_idle);
    if (context == nullptr) return;
    numa::specialised_for(space_.topology, [&](auto spread) {
      mark_with<spread>(*context, scope, go_on, when_idle);
    });
    const std::scoped_lock lock(contexts_mutex_);
    spare_contexts_.push_back(context);
  }

  [[nodiscard]] bool has_packets() const { return packets_.has_tasks(); }
  /// Marking is complete when this holds and no thread has an unreported reference.
  [[nodiscard]] bool has_run_dry() const { return packets_.is_finished(); }

  /// What was marked in a region.
  struct Count {
    void operator+=(std::uint32_t object_bytes) {
      bytes += object_bytes;
      ++objects;
    }
    std::uint32_t bytes = 0;
    std::uint32_t objects = 0;
  };
  // While nobody marks.
  /// Returns the count for a region of small objects, and resets it. Several threads may call this.
  Count take_count(RegionIndex region);
  /// How many counters that adds up.
  [[nodiscard]] std::size_t counters() const { return contexts_.size(); }
  /// Drops the work that is left, and the counts. The marks stay.
  void clear();

 private:
  /// A thread holds at most two packets' worth of tasks, so it can put them back at once.
  static constexpr std::size_t packet_size = 1024;
  using Packet = os::Vector<Word>;

  /// What a thread needs in order to mark.
  struct MarkContext : os::Metadata {
    explicit MarkContext(MarkPackets& owner)
        : router(stack, owner, owner.space_.topology), live(owner.space_.geometry.frames) {}

    TaskStack stack;
    TaskRouter router;
    os::Vector<Count> live;  ///< By region.
  };

  MarkContext* take_context(WhenIdle when_idle);

  /// A packet counts as its first object's node's. Whoever takes it hands on any others.
  void add(Packet packet) {
    const numa::Node node = space_.node_of(packet.front());
    packets_.add(node, std::move(packet));
  }
  void post(numa::Node node, Batch batch) override { packets_.offer(node, std::move(batch)); }
  [[nodiscard]] bool is_hungry(numa::Node /*node*/) const override { return false; }

  void note(Word value, const BelowMarkTop& filter, numa::Node reacher) const {
    if (space_.locality.follows() && filter.includes(value))
      space_.locality.note(space_.geometry.offset(Address(value)), reacher);
  }

  /// The objects that a program keeps storing to are reported again and again until they are
  /// marked, so a report must not wait for the end of a long trace.
  template <class With>
  void take_report(With& marker) {
    // Relaxed: it is only a hint.
    if (reports_.load(std::memory_order_relaxed) <= 0) return;
    --reports_;
    bool is_first = true;
    packets_.work([&] { return std::exchange(is_first, false); }, WhenIdle::leave,
                  [&](const Packet& newest) { marker.mark_first(newest); });
  }

  template <bool spread, class Scope>
  void mark_with(MarkContext& context, Scope scope, GoOn go_on, WhenIdle when_idle) {
    TaskStack& stack = context.stack;
    TaskRouter& router = context.router;
    router.start(space_.topology.current());
    Marker<true, spread, Scope, Count> marker(space_, scope, stack, router, context.live.data());
    const auto put_back = [&](std::size_t count) {
      Packet packet = stack.take_oldest(std::min(count, packet_size));
      const numa::Node node = space_.node_of(packet.front());
      post(node, std::move(packet));
    };

    const auto follow = [&](const Packet& packet, auto& with, auto may_go_on) {
      if constexpr (spread) {
        router.adopt(space_.node_of(packet.front()));
        for (const Word task : packet) router.send(task, space_.node_of(task));
      } else {
        stack.push_all(packet);
      }
      bool goes_on = true;
      do {
        with.drain([&] {
          if constexpr (!spread) take_report(with);
          while (stack.size() > 2 * packet_size) put_back(packet_size);
          if (stack.size() > 1 && !packets_.has_tasks()) put_back(stack.size() / 2);
          return goes_on = may_go_on();
        });
      } while (spread && goes_on && router.refill());
      if constexpr (spread) router.flush();
      while (!stack.empty()) put_back(stack.size());
      stack.reset();
    };

    packets_.work(go_on, when_idle, [&](const Packet& packet) {
      if (!spread && reports_ > 0) --reports_;
      std::optional<MarkAccess::Hold> hold;
      if constexpr (!spread) {
        if (hold.emplace(access_).is_alone()) {
          Marker<false, false, Scope, Count> lone(space_, scope, stack, router,
                                                  context.live.data());
          return follow(packet, lone, [&] { return hold->may_stay(go_on); });
        }
      }
      follow(packet, marker, go_on);
    });
    if (marker.traffic().scanned != 0) space_.locality.count(marker.traffic());
  }

  Space& space_;
  const std::size_t most_threads_;
  SharedWork<Packet> packets_;
  std::atomic<std::ptrdiff_t> reports_{0};  ///< Roughly, the packets from barriers among those.
  MarkAccess access_;
  std::mutex contexts_mutex_;
  os::Vector<std::unique_ptr<MarkContext>> contexts_;
  os::Vector<MarkContext*> spare_contexts_;
};

}  // namespace tessera::runtime
