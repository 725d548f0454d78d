#pragma once

#include <span>

#include "runtime/collectors/concurrent/relocation/relocator.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace tessera::runtime {

/// The threads that may take part in a step of a cycle.
struct Team {
  WorkerPool& pool;
  std::size_t workers;
  os::FunctionRef<void()> give_way;  ///< Called every 100 µs or so.
};

/// Gives each region that is to be emptied its table, from the marks. It runs beside the program.
void build_forwarding_tables(const Space& space, std::span<Move> moves, const Team& team);

}  // namespace tessera::runtime
