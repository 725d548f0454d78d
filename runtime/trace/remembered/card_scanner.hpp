#pragma once

#include <algorithm>
#include <array>

#include "runtime/memory/space.hpp"
#include "runtime/trace/remembered/marked_objects.hpp"

namespace tessera::runtime {

/// At most one region of old objects, to be searched for marked cards.
struct CardTask {
  Interval objects;
  std::optional<Offset> large_object;  ///< The one that this is part of.
};

/// Calls `add(numa::Node, CardTask)` for each region's worth of an old region or large object.
template <class Add>
void list_card_tasks(const Space& space, RegionIndex at, Add&& add) {
  const Interval objects = space.objects_of(at);
  if (!space[at].is_large()) return add(space[at].node, CardTask{objects, std::nullopt});
  if (!Object(space.address_of(objects.begin)).has_slots()) return;
  for (RegionIndex part = at; space.geometry.start(part) < objects.end; part = part + 1) {
    const Interval piece{space.geometry.start(part),
                         std::min(objects.end, space.geometry.start(part + 1))};
    add(space[part].node, CardTask{piece, objects.begin});
  }
}

/// Calls `visit(Address slot)` for each slot in `cards`, which lie within `task`.
template <class Visit>
[[gnu::always_inline]] inline void scan_cards(const Space& space, const CardTask& task,
                                              Interval cards, Visit&& visit) {
  const Address view = space.geometry.address(Offset(), space.writable(space.colours.old));
  const Address from = view + cards.begin.raw();
  const Address to = view + std::min(cards.end, task.objects.end).raw();
  // An array that is growing may end before the task does, and no object follows it.
  if (task.large_object)
    return Object(view + task.large_object->raw()).for_each_slot_in(from, to, visit);
  const Offset trusted =
      std::min(space.trusted_from(space.geometry.region(cards.begin)), cards.end);
  Offset at = cards.begin < trusted ? first_marked_object(space, cards.begin, trusted)
                                    : space.starts.covering(cards.begin);
  while (cards.begin < trusted && at < trusted) {
    const Object object(view + at.raw());
    object.for_each_slot_in(from, to, visit);
    at += object.bytes;
    if (at < trusted) at = space.live_map.next_marked(at, trusted);
  }
  for_each_object(
      view + at.raw(), to, [&](const Object& object) __attribute__((always_inline)) {
        object.for_each_slot_in(from, to, visit);
      });
}

/// Cleans the marked cards of `task` and calls `scan(Interval)` for each run of them. Runs are
/// gathered in batches, so that their memory is on its way before it is needed. Returns the number
/// of cards.
template <class Scan>
[[gnu::always_inline]] inline std::size_t take_marked_cards(const Space& space,
                                                            const CardTable& table,
                                                            const CardTask& task, Scan&& scan) {
  constexpr std::size_t longest_run = 16 * card_bytes;  // Bytes, so a batch stays cached.
  const Address view = space.geometry.address(Offset(), space.writable(space.colours.old));
  const Offset end = task.objects.end;
  std::size_t taken = 0;
  std::array<Interval, 4> batch;
  Offset at = task.objects.begin;
  for (std::size_t entered = 0, served = 0;;) {
    while (entered - served < batch.size() && (at = table.next_marked(at, end)) < end) {
      const Offset begin = at;
      do {
        table.set(at, Card::clean);
        at += card_bytes;
      } while (at < end && at - begin < longest_run && table.get(at) != Card::clean);
      __builtin_prefetch(&space.starts[begin]);
      for (std::size_t line = 0; line < card_bytes + os::cache_line_bytes;
           line += os::cache_line_bytes) {
        __builtin_prefetch(memory_at(view + begin.raw() + line - os::cache_line_bytes));
      }
      taken += (at - begin) / card_bytes;
      batch[entered++ % batch.size()] = {begin, at};
    }
    if (served == entered) return taken;
    scan(batch[served++ % batch.size()]);
  }
}

}  // namespace tessera::runtime
