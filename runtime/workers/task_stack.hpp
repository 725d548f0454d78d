#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "os/metadata.hpp"
#include "os/scratch.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// One worker's own tasks. It needs no atomic operation.
class TaskStack {
 public:
  static constexpr std::ptrdiff_t most_at_once = 64;  ///< Tasks: a bitmap word of slots.

  [[gnu::always_inline]] void push(Word task) {
    if (top_ == end_) [[unlikely]] {
      make_room();
    }
    *top_++ = task;
  }
  /// Calls `visit(offer)`, which calls `offer(Word task, bool is_wanted)` at most `most_at_once`
  /// times, and returns what that does. Which are wanted often follows no pattern, so this does not
  /// branch on it.
  template <class Visit>
  [[gnu::always_inline]] auto push_some(Visit&& visit) {
    if (end_ - top_ < most_at_once) [[unlikely]] {
      make_room();
    }
    Word* top = top_;
    const auto result = visit([&](Word task, bool is_wanted) __attribute__((always_inline)) {
      *top = task;
      top += is_wanted ? 1 : 0;
    });
    TESSERA_ASSERT("offers-fit-the-stack", top <= end_);
    top_ = top;
    return result;
  }
  void push_all(std::span<const Word> tasks) {
    for (const Word task : tasks) push(task);
  }
  Word pop() { return *--top_; }
  [[nodiscard]] bool empty() const { return top_ == bottom_; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(top_ - bottom_); }

  /// Removes the oldest tasks, which in a depth-first trace are the biggest.
  os::Vector<Word> take_oldest(std::size_t count, os::Vector<Word> into = {}) {
    TESSERA_ASSERT("only-held-tasks-are-given", count <= size());
    into.assign(bottom_, bottom_ + count);
    bottom_ += count;
    return into;
  }

  /// Empties the stack, and frees its memory if an unusually deep trace has made that large.
  void reset() {
    if (memory_.range().bytes > usual_bytes) memory_ = {};
    hold_at_start(0);
  }

  /// For a task that is long: has `drain` ask `go_on` straight after it.
  void check_soon() { until_check_ = 1; }

  /// Runs tasks until none is left, or `go_on()`, which is asked now and then, returns false.
  /// Each task waits in a short line between `prefetch(task)` and `run(task)`, so that several
  /// cache misses are in flight at once.
  template <class Prefetch, class Run, class GoOn>
  [[gnu::always_inline]] void drain(Prefetch prefetch, Run run, GoOn go_on) {
    std::array<Word, line_length> line;
    for (std::size_t entered = 0, served = 0;;) {
      for (; entered - served < line_length && !empty(); ++entered) {
        prefetch(line[entered % line_length] = pop());
      }
      if (served == entered) return;
      run(line[served++ % line_length]);
      if (--until_check_ != 0) [[likely]] {
        continue;
      }
      until_check_ = tasks_between_checks;
      if (!go_on()) {
        while (served != entered) push(line[served++ % line_length]);
        return;
      }
    }
  }

 private:
  static constexpr std::size_t line_length = 16;         ///< About the misses that a core overlaps.
  static constexpr unsigned tasks_between_checks = 128;  ///< A few microseconds.
  static constexpr std::size_t usual_bytes = 256 * kib;  ///< Enough for all but a deep trace.

  void hold_at_start(std::size_t count) {
    const os::Range range = memory_.range();
    bottom_ = static_cast<Word*>(range.data());
    top_ = bottom_ + count;
    end_ = bottom_ + range.bytes / word_bytes;
  }

  [[gnu::noinline]] void make_room() {
    const std::size_t bytes = memory_.range().bytes;
    if (2 * size() * word_bytes >= bytes) {
      os::Scratch larger(std::max(usual_bytes, 8 * bytes));
      std::copy(bottom_, top_, static_cast<Word*>(larger.range().data()));
      memory_ = std::move(larger);
    } else {
      std::copy(bottom_, top_, static_cast<Word*>(memory_.range().data()));
    }
    hold_at_start(size());
  }

  Word* top_ = nullptr;
  Word* end_ = nullptr;
  Word* bottom_ = nullptr;
  unsigned until_check_ = tasks_between_checks;
  os::Scratch memory_;
};

}  // namespace tessera::runtime
