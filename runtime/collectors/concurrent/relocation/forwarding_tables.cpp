#include "runtime/collectors/concurrent/relocation/forwarding_tables.hpp"

#include "runtime/workers/task_list.hpp"

namespace tessera::runtime {
namespace {

constexpr std::size_t objects_at_once = 4096;  ///< Between offers to give way.

void build_table(const Space& space, Move& move, const Team& team, std::size_t& added) {
  Interval span = space.objects_of(move.region);
  if (move.objects == 0) span.end = span.begin;
  move.forwarding = std::make_unique<Forwarding>(span, move.objects);
  const Address view = space.geometry.address(Offset(), space.colour_of(space[move.region].kind));
  space.live_map.for_each_run(span, [&](Interval run) {
    for_each_object(view + run.begin.raw(), view + run.end.raw(), [&](const Object& object) {
      move.forwarding->add(Offset(object.address - view));
      if (++added % objects_at_once == 0) team.give_way();
    });
  });
}

}  // namespace

void build_forwarding_tables(const Space& space, std::span<Move> moves, const Team& team) {
  NodeTasks<Move*> tasks(space.topology);
  std::size_t objects = 0;
  for (Move& move : moves) {
    if (move.kind == Move::Kind::emptied) tasks.add(space[move.region].node, &move);
    objects += move.objects;
  }
  const std::size_t workers = std::min({team.workers, tasks.size(), 1 + objects / objects_at_once});
  team.pool.run(workers, [&](WorkerId /*worker*/) {
    const numa::Node node = space.topology.current();
    std::size_t added = 0;
    while (Move* const* move = tasks.claim(node)) build_table(space, **move, team, added);
  });
}

}  // namespace tessera::runtime
