#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <tessera/heap.hpp>
#include <vector>

#include "tools/stress/stacks/frames.hpp"
#include "tools/stress/weak/graph.hpp"

namespace tessera::stress {

struct Plan {
  std::uint64_t seed = 0;
  std::size_t threads = 1;
  /// The run ends at whichever of these it reaches first.
  std::optional<std::uint64_t> operations;
  std::optional<std::chrono::duration<double>> time;
  /// Whether garbage must die as soon as the rules promise. Only `stacks=precise` promises it.
  bool has_deadlines = true;
  /// Whether to hold plain pointers across collections. By default, if stacks are scanned.
  std::optional<bool> holds_pointers{};
  /// How often the heap may be filled until memory runs out. Each time can cost a hundred full
  /// collections, and how many fall in a run depends on how its threads are scheduled.
  std::uint64_t most_squeezes = UINT64_MAX;

  /// One more than the threads, so that a thread's next graph is never its last.
  [[nodiscard]] std::size_t graphs() const { return threads + 1; }
};

struct Outcome {
  std::uint64_t operations = 0;
  std::uint64_t objects_compared = 0;  ///< By audits of whole graphs.
  std::uint64_t squeezes = 0;          ///< Times that the heap was filled until memory ran out.
  /// Of the final graphs. The seed, the threads, the operations and the sizes of the heap and its
  /// regions decide it; the collector and the scheduler do not.
  std::uint64_t digest = 0;
  std::chrono::duration<double> time{};
  weak::Tally weak{};
  stacks::Tally stacks{};
  std::vector<std::shared_ptr<const weak::Mailbox>> mailboxes{};

  /// For when the heap has ended. Throws Mismatch unless each phantom and destructor ran once.
  void audit_after_heap() const {
    for (const auto& mailbox : mailboxes) mailbox->audit_after_heap();
  }
};

/// Calls `on_progress`, about ten times a second, with the operations so far. Throws Mismatch, or
/// OutOfMemory if the heap cannot hold the graphs.
Outcome run(Heap& heap, const Plan& plan, const std::function<void(std::uint64_t)>& on_progress);

}  // namespace tessera::stress
