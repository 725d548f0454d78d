#include "runtime/collectors/concurrent/relocation/table_builder.hpp"

#include "runtime/trace/remembered/marked_objects.hpp"

namespace tessera::runtime {

void TableBuilder::post(std::span<Move> moves) {
  for (Move& move : moves) {
    if (move.kind != Move::Kind::emptied) continue;
    Interval span = space_.objects_of(move.region);
    if (move.objects == 0) span.end = span.begin;
    tasks_.add(space_[move.region].node, {&move, span});
  }
}

void TableBuilder::work(GoOn go_on) {
  tasks_.work(go_on, WhenIdle::leave, [&](Task task) {
    Move& move = *task.move;
    if (!move.forwarding) move.forwarding = std::make_unique<Forwarding>(task.left, move.objects);
    for (advance(task); task.left.begin < task.left.end; advance(task)) {
      if (!go_on()) return tasks_.add(space_[move.region].node, task);
    }
  });
}

/// Adds the objects that start in a stride, from the next that is marked.
void TableBuilder::advance(Task& task) const {
  constexpr std::size_t stride = 8 * kib;  // A few microseconds.
  const Address view =
      space_.geometry.address(Offset(), space_.colour_of(space_[task.move->region].kind));
  Offset at = space_.live_map.next_marked(task.left.begin, task.left.end);
  const Offset stop = std::min(task.left.end, at + stride);
  prefetch_marked(space_, {at, stop}, view);
  while (at < stop) {
    for (const Offset end = space_.live_map.next_unmarked(at, stop); at < end;
         at += Object(view + at.raw()).bytes)
      task.move->forwarding->add(at);
    if (at < stop) at = space_.live_map.next_marked(at, stop);
  }
  task.left.begin = at;
}

}  // namespace tessera::runtime
