#include "runtime/workers/task_router.hpp"

#include <utility>

namespace tessera::runtime {
namespace {

/// Some thousands of tasks, which take several times as long as waking a thread.
constexpr unsigned feeds_worth_a_hand_over = 32;
constexpr std::size_t most_blanks = 4;  ///< Batches kept for reuse. A worker seldom needs more.
constexpr std::size_t longest_blank = 4096;  ///< Tasks. Longer ones are rare, so are freed.

}  // namespace

void TaskRouter::put_in_box(Word task, numa::Node node) {
  Batch& box = boxes_[node];
  if (box.capacity() == 0) (box = blank()).reserve(batch_size);
  box.push_back(task);
  if (box.size() == batch_size) post(node);
}

void TaskRouter::recycle(Batch batch) {
  batch.clear();
  if (blanks_.size() < most_blanks && batch.capacity() <= longest_blank)
    blanks_.push_back(std::move(batch));
}

Batch TaskRouter::blank() {
  if (blanks_.empty()) return {};
  Batch batch = std::move(blanks_.back());
  blanks_.pop_back();
  return batch;
}

void TaskRouter::post(numa::Node node) { exchange_.post(node, std::exchange(boxes_[node], {})); }

void TaskRouter::feed() {
  for (const numa::Node node : topology_.nodes()) {
    if (boxes_[node].size() >= batch_size / 4 && exchange_.is_hungry(node)) post(node);
  }
  if (adopted_ == own_ || ++feeds_while_adopting_ < feeds_worth_a_hand_over) return;
  if (stack_.empty() || !exchange_.is_hungry(adopted_)) return;
  feeds_while_adopting_ = 0;
  exchange_.post(std::exchange(adopted_, own_), stack_.take_oldest(stack_.size(), blank()));
}

bool TaskRouter::refill() {
  adopted_ = own_;
  for (const numa::Node node : topology_.by_distance(own_)) {
    Batch& box = boxes_[node];
    if (box.size() >= least_batch) {
      post(node);
    } else if (!box.empty() && stack_.empty()) {
      stack_.push_all(box);
      box.clear();
      adopted_ = node;
    }
  }
  return !stack_.empty();
}

void TaskRouter::flush() {
  for (const numa::Node node : topology_.nodes()) {
    if (!boxes_[node].empty()) post(node);
  }
}

}  // namespace tessera::runtime
