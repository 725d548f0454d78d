#pragma once

#include <span>

#include "runtime/threads/roots/root_table.hpp"
#include "runtime/threads/safepoints/safepoints.hpp"
#include "runtime/workers/task_list.hpp"

namespace tessera::runtime {

/// The roots of a stopped heap, cut into tasks that workers claim exactly once. A root belongs to
/// the node of its thread.
class RootTasks {
 public:
  /// With `young`, the bits of the young colours, it leaves out most roots that have none of them.
  RootTasks(const Safepoints& safepoints, RootTable& table,
            const numa::Topology& topology = numa::Topology::uniform(), Word young = 0)
      : table_(table), topology_(topology), young_(young), tasks_(topology) {
    for (const MutatorThread* thread : safepoints.threads()) {
      const numa::Node node = topology.node_of(thread->cpu);
      for_each_part(thread->locals(), slots_per_task, [&](std::span<Word> locals) {
        tasks_.add(node, {locals, node, {}});
      });
      slots_ += thread->locals().size();
      if (!thread->root_callbacks.empty() || thread->compiled_exit != nullptr)
        tasks_.add(node, {.node = node, .foreign = thread});
    }
    if (table.embedded.size() != 0) tasks_.add({}, {.is_embedded = true});
    if (young != 0) {
      chunks_ = table.chunks.take_young();
    } else {
      for (const auto& chunk : table.chunks.all()) chunks_.push_back(chunk.get());
      slots_ += table.embedded.size();
    }
    for_each_part(Chunks(chunks_), slots_per_task / RootChunk::capacity, [&](Chunks chunks) {
      tasks_.add(node_of(*chunks.front()), {{}, {}, chunks});
    });
    slots_ += chunks_.size() * RootChunk::capacity;
  }

  /// An upper bound on the number of roots, apart from the foreign ones.
  [[nodiscard]] std::size_t slots() const { return slots_; }

  /// Claims the nearest task within `reach`, and calls `visit(Word&, numa::Node)` for each of its
  /// slots. Returns false if there is none.
  template <class Visit>
  bool run_one(numa::Node from, numa::Reach reach, Visit&& visit) {
    const Task* const task = tasks_.claim(from, reach);
    if (task == nullptr) return false;
    for (Word& slot : task->locals) visit(slot, task->node);
    const auto visit_other = [&](Word& slot) { visit(slot, task->node); };
    if (task->foreign != nullptr) table_.for_each_foreign(*task->foreign, visit_other);
    if (task->is_embedded && young_ == 0) table_.embedded.for_each(visit_other);
    if (task->is_embedded && young_ != 0) {
      table_.embedded.for_each_young([&](Word& slot) {
        visit_other(slot);
        return (slot & young_) != 0;
      });
    }
    for (RootChunk* chunk : task->chunks) {
      const numa::Node node = node_of(*chunk);
      Word colours = 0;
      chunk->for_each_root([&](Word& slot) {
        visit(slot, node);
        colours |= barriers::is_immediate(slot) ? 0 : slot;
      });
      if ((colours & young_) != 0) table_.chunks.note_young(*chunk);
    }
    return true;
  }

  /// Calls `visit(Word&)` for each slot that no other thread claims.
  template <class Visit>
  void run_all(Visit&& visit) {
    while (
        run_one({}, numa::Reach::any_node, [&](Word& slot, numa::Node /*node*/) { visit(slot); })) {
    }
  }

 private:
  static constexpr std::size_t slots_per_task = 2048;  ///< Far more work than claiming one.
  using Chunks = std::span<RootChunk* const>;

  struct Task {
    std::span<Word> locals{};
    numa::Node node{};  ///< Of the thread.
    Chunks chunks{};
    const MutatorThread* foreign = nullptr;
    bool is_embedded = false;
  };

  [[nodiscard]] numa::Node node_of(const RootChunk& chunk) const {
    return topology_.node_of(chunk.cpu.load(std::memory_order_relaxed));
  }

  RootTable& table_;
  const numa::Topology& topology_;
  const Word young_;
  ChunkTable<RootChunk>::List chunks_;
  NodeTasks<Task> tasks_;
  std::size_t slots_ = 0;
};

}  // namespace tessera::runtime
