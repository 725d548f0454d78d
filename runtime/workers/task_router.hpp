#pragma once

#include "numa/topology.hpp"
#include "runtime/workers/task_stack.hpp"

namespace tessera::runtime {

using Batch = os::Vector<Word>;

/// Where the workers of a job leave batches of tasks for each other.
class Exchange {
 public:
  virtual void post(numa::Node node, Batch batch) = 0;
  /// Whether a worker on `node` is waiting with nothing to do. Only a hint.
  [[nodiscard]] virtual bool is_hungry(numa::Node node) const = 0;

 protected:
  ~Exchange() = default;
};

/// Sorts one worker's new tasks by the node of the object that each concerns. Its own node's go on
/// its stack, and the others' are handed to those nodes in batches.
///
/// Handing over a few tasks costs more than doing them from afar, and a list that wanders between
/// nodes would be handed over at every link. So a worker that has nothing else to do takes such a
/// few back. It then *adopts* their node, as it does one that it steals from, and keeps that node's
/// tasks until it has done enough of them to be worth a hand-over.
class TaskRouter {
 public:
  static constexpr std::size_t batch_size = 256;  ///< Tasks, which share one lock and wake-up.
  static constexpr std::size_t least_batch = 16;  ///< Fewer are done sooner from afar.

  TaskRouter(TaskStack& stack, Exchange& exchange, const numa::Topology& topology)
      : stack_(stack), exchange_(exchange), topology_(topology), boxes_(topology) {}

  /// The outboxes must be empty.
  void start(numa::Node node) { own_ = adopted_ = node; }
  void adopt(numa::Node node) { adopted_ = node; }
  [[nodiscard]] numa::Node node() const { return own_; }
  /// The node that the tasks on the stack are mostly for.
  [[nodiscard]] numa::Node adopted() const { return adopted_; }

  [[gnu::always_inline]] void send(Word task, numa::Node node) {
    if (node == own_ || node == adopted_) [[likely]] {
      stack_.push(task);
    } else {
      put_in_box(task, node);
    }
  }

  /// Now and then: gives what there is for them to nodes that are waiting.
  void feed();
  /// When the stack is empty. Returns false if the outboxes are now empty too, and it still is.
  bool refill();
  void flush();

  /// The memory of batches that this worker has taken serves for those that it makes.
  void recycle(Batch batch);
  Batch blank();

 private:
  void put_in_box(Word task, numa::Node node);
  void post(numa::Node node);

  TaskStack& stack_;
  Exchange& exchange_;
  const numa::Topology& topology_;
  numa::PerNode<Batch> boxes_;
  os::Vector<Batch> blanks_;
  numa::Node own_{};
  numa::Node adopted_{};
  unsigned feeds_while_adopting_ = 0;
};

}  // namespace tessera::runtime
