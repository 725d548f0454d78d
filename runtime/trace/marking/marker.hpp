#pragma once

#include <algorithm>

#include "runtime/memory/space.hpp"
#include "runtime/objects/object.hpp"
#include "runtime/objects/unloading.hpp"
#include "runtime/workers/task_router.hpp"
#include "runtime/workers/task_stack.hpp"

namespace tessera::runtime {

/// One worker's part in tracing objects into the live map. A task is an object that may not be
/// marked yet, or a slice of a long one.
///
/// `Scope` reads slots, by `Word load(Address)`, and hears of each small object once, by
/// `on_marked(Offset, const Object&)`. It says which references to follow in two steps: by `bool
/// may_include(Word value)`, which has no branch, and then by `bool covers(Offset)`. It may also
/// have `on_reached(numa::Node)`, to hear whose the next slots are.
///
/// With `spread` nodes, a task goes by the router to a worker on its object's node.
template <bool shared, bool spread, class Scope, class Count = std::uint32_t>
class Marker {
 public:
  Marker(const Space& space, Scope scope, TaskStack& queue, TaskRouter& router, Count* live)
      : space_(space),
        geometry_(space.geometry),
        scope_(scope),
        queue_(queue),
        live_(live),
        router_(router) {}

  void visit_root(Word value, numa::Node reacher) {
    reacher_ = reacher;
    visit(value);
  }

  /// Empty unless nodes are spread.
  [[nodiscard]] const Traffic& traffic() const { return traffic_; }

  template <class GoOn>
  void drain(GoOn go_on) {
    queue_.drain(
        [&](Word task) __attribute__((always_inline)) { prefetch(task); },
        [&](Word task) __attribute__((always_inline)) {
          if ((task & slice_tag) != 0) [[unlikely]] {
            scan_slice(task);
          } else {
            mark(Address(task));
          }
        },
        go_on);
  }

  /// Marks these objects before any that they lead to, but only queues what would take long. The
  /// `go_on` of `drain` may call it.
  [[gnu::noinline]] void mark_first(std::span<const Word> tasks) {
    constexpr std::size_t most = 256;
    const std::span<const Word> first = tasks.first(std::min(tasks.size(), most));
    queue_.push_all(tasks.subspan(first.size()));
    for (const Word task : first) prefetch(task);
    for (const Word task : first) (task & slice_tag) != 0 ? push(task) : mark(Address(task));
  }

 private:
  static constexpr Word slice_tag = 1;
  /// The bits above an address number the slices of an object that is not large.
  static constexpr unsigned number_shift = 48;
  static constexpr std::size_t slice_bytes = 4 * kib;            ///< Of an array: one short task.
  static constexpr std::size_t group_bytes = 256 * slice_bytes;  ///< Keeps the stack short.

  [[gnu::always_inline]] void prefetch(Word task) const {
    __builtin_prefetch(memory_at(Address(task)));
    __builtin_prefetch(memory_at(Address(task + 3 * word_bytes)));
    __builtin_prefetch(&space_.live_map[geometry_.offset(Address(task))]);
  }

  [[gnu::always_inline]] void reach_from(numa::Node node) {
    reacher_ = node;
    if constexpr (requires { scope_.on_reached(node); }) scope_.on_reached(node);
  }

  [[gnu::always_inline]] void push(Word task) {
    if constexpr (spread && shared) {
      router_.send(task, space_.node_of(task));
    } else {
      queue_.push(task);
    }
  }

  [[gnu::always_inline]] void visit(Word value) {
    if (!scope_.may_include(value) || !scope_.covers(geometry_.offset(Address(value)))) return;
    if constexpr (spread) space_.locality.note(geometry_.offset(Address(value)), reacher_);
    push(value);
  }

  [[gnu::always_inline]] void mark(Address address) {
    const Offset offset = geometry_.offset(address);
    if (!scope_.covers(offset) || space_.live_map.is_marked(offset)) return;
    // A pretenured object is reached by a dependent load, which ThreadSanitizer does not follow.
    const Header header(__atomic_load_n(
        memory_at(address), barriers::single_view ? __ATOMIC_ACQUIRE : __ATOMIC_RELAXED));
    const Object object(address, header);
    const bool is_long = object.bytes > slice_bytes;
    if (is_long && geometry_.is_large(object.bytes)) [[unlikely]]
      return mark_large(object);
    if (!space_.live_map.template try_mark<shared>(offset, object.bytes)) return;
    live_[index(geometry_.region(offset))] += static_cast<std::uint32_t>(object.bytes);
    scope_.on_marked(offset, object);
    keep_type(*object.type);
    if (header.is_awaited()) [[unlikely]] {
      space_.on_awaited_marked(offset);
    }
    if constexpr (spread) {
      const Region& region = space_[geometry_.region(offset)];
      reach_from(space_.locality.reacher(offset, region.owner));
      traffic_.count_scan(region.node, router_.node());
    }
    const auto offer_slots = [&](auto offer) __attribute__((always_inline)) {
      return object.for_few_slots([&](Address slot) __attribute__((always_inline)) {
        const Word value = scope_.load(slot);
        offer(value, scope_.may_include(value));
      });
    };
    if (!spread && !is_long && queue_.push_some(offer_slots)) [[likely]] {
      return;
    }
    if (is_long) [[unlikely]] {
      queue_.check_soon();
      return object.has_slots() ? push(address.raw() + slice_tag) : void();
    }
    object.for_each_slot([&](Address slot)
                             __attribute__((always_inline)) { visit(scope_.load(slot)); });
  }

  [[gnu::noinline]] void mark_large(Object object) {
    const Offset offset = geometry_.offset(object.address);
    if (!space_.live_map.template try_mark<shared>(offset, word_bytes)) return;
    keep_type(*object.type);
    if (Header::of(object.address).is_awaited()) space_.on_awaited_marked(offset);
    if (object.has_slots()) push(object.address.raw() + slice_tag);
  }

  [[gnu::noinline]] void scan_slice(Word task) {
    const Address slice((task - slice_tag) & ((Word{1} << number_shift) - 1));
    const RegionIndex head = space_[geometry_.region(slice)].head;
    const bool is_large = space_[head].is_large();
    const Interval whole = space_.objects_of(head);
    const std::size_t into =
        is_large ? geometry_.offset(slice) - whole.begin : (task >> number_shift) * slice_bytes;
    const Object object(slice - into);
    // A large array may be growing.
    const Address end = object.address + (is_large ? whole.bytes() : object.bytes);
    // The first slice of a group queues the others and the first of the next, so no task is long.
    if (into % group_bytes == 0) {
      const Address last = std::min(slice + group_bytes, end - 1);
      for (std::size_t later = (last - object.address) / slice_bytes; later > into / slice_bytes;
           --later) {
        push(((object.address + later * slice_bytes).raw() + slice_tag) |
             (is_large ? 0 : later << number_shift));
      }
    }
    queue_.check_soon();
    if constexpr (spread)
      reach_from(space_.locality.reacher(geometry_.offset(object.address), space_.owner_of(slice)));
    object.for_each_slot_in(slice, std::min(end, slice + slice_bytes),
                            [&](Address slot) { visit(scope_.load(slot)); });
  }

  const Space& space_;
  const Geometry geometry_;
  Scope scope_;
  TaskStack& queue_;
  Count* live_;
  TaskRouter& router_;
  numa::Node reacher_{};  ///< Of the object in hand.
  Traffic traffic_;
};

}  // namespace tessera::runtime
