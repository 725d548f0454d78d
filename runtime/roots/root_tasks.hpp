#pragma once

#include <algorithm>
#include <span>

#include "runtime/roots/root_table.hpp"
#include "runtime/safepoints/safepoints.hpp"
#include "runtime/workers/task_list.hpp"

namespace tessera::runtime {

/// Every root of a stopped heap, cut into tasks that workers claim exactly once.
class RootTasks {
 public:
  RootTasks(const Safepoints& safepoints, const RootTable& table) {
    for (const MutatorThread* thread : safepoints.threads()) {
      locals_.add_parts(thread->locals(), slots_per_task);
      slots_ += thread->locals().size();
    }
    chunks_.add_parts(table.chunks(), slots_per_task / RootChunk::capacity);
    slots_ += table.chunks().size() * RootChunk::capacity;
  }

  /// An upper bound on the number of roots.
  [[nodiscard]] std::size_t slots() const { return slots_; }

  /// Claims one task and calls `visit(Word&)` for each of its slots. Returns false if none is left.
  template <class Visit>
  bool run_one(Visit&& visit) {
    if (const auto* slots = locals_.claim()) {
      for (Word& slot : *slots) visit(slot);
    } else if (const auto* chunks = chunks_.claim()) {
      for (const auto& chunk : *chunks) chunk->for_each_root(visit);
    } else {
      return false;
    }
    return true;
  }

  template <class Visit>
  void run_all(Visit&& visit) {
    while (run_one(visit)) {
    }
  }

 private:
  static constexpr std::size_t slots_per_task = 2048;

  TaskList<std::span<Word>> locals_;
  TaskList<std::span<const std::unique_ptr<RootChunk>>> chunks_;
  std::size_t slots_ = 0;
};

}  // namespace tessera::runtime
