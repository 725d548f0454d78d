// Walking and tidying regions in which only the marked objects can be trusted.
#pragma once

#include "runtime/memory/space.hpp"
#include "runtime/objects/object.hpp"

namespace tessera::runtime {

/// The first marked object that overlaps [card, end), or `end`. It reads nothing of dead objects,
/// and needs the starts of marked objects alone to have been recorded.
inline Offset first_marked_object(const Space& space, Offset card, Offset end) {
  return space.live_map.is_marked(card) ? space.starts.covering(card)
                                        : space.live_map.next_marked(card, end);
}

/// Starts fetching the first objects of each marked run, for a walk that would wait for each in
/// turn.
inline void prefetch_marked(const Space& space, Interval within, Address view) {
  space.live_map.for_each_run(within, [&](Interval run) {
    const Offset end = std::min(run.end, run.begin + 4 * os::cache_line_bytes);
    for (Offset line = run.begin; line < end; line += os::cache_line_bytes)
      __builtin_prefetch(memory_at(view + line.raw()));
  });
}

/// Makes `dead`, in an old region, one filler that a card scan can step over.
inline void fill_old(const Space& space, Interval dead, Colour colour) {
  write_filler(space.geometry.address(dead.begin, colour), dead.bytes());
  space.starts.record(dead.begin, dead.bytes());
}

/// Fills the gaps before and between the marked objects in `within`, calling `visit(Interval)` for
/// each run of them. Returns the end of the last.
template <class Visit>
Offset fill_gaps(const Space& space, Interval within, Colour colour, Visit&& visit) {
  Offset done = within.begin;
  space.live_map.for_each_run(within, [&](Interval run) {
    fill_old(space, {done, run.begin}, colour);
    visit(run);
    done = run.end;
  });
  return done;
}

}  // namespace tessera::runtime
