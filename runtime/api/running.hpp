#pragma once

#include <algorithm>
#include <span>

#include "os/fatal.hpp"
#include "runtime/api/runtime.hpp"
#include "runtime/api/traps.hpp"

namespace tessera::runtime {

/// The calling thread, which must be running in a heap.
inline MutatorThread& running_thread() noexcept {
  MutatorThread* const thread = MutatorThread::current();
  if (thread == nullptr) {
    os::fatal("a heap was used by a thread that has no Mutator, or is inside `blocking`");
  }
  if (thread->is_inherited()) os::fatal(used_after_fork);
  return *thread;
}

/// The calling thread, when the caller says which it is. It may be a forked child's.
inline MutatorThread& own_thread(barriers::ThreadBlock& block) noexcept {
  if (&block != barriers::current_block()) {
    os::fatal("a Mutator was used off its own thread, or while blocked or suspended");
  }
  return MutatorThread::of(block);
}

inline MutatorThread& running_thread(barriers::ThreadBlock& block) noexcept {
  own_thread(block);
  return running_thread();
}

/// Makes words that are held in registers or on the stack roots for a while.
class Rooted {
 public:
  Rooted(MutatorThread& thread, std::span<Word> words)
      : thread_(thread), words_(words), slots_(thread.locals_top) {
    thread.locals_top = std::ranges::copy(words, slots_).out;
  }
  Rooted(const Rooted&) = delete;
  Rooted& operator=(const Rooted&) = delete;
  ~Rooted() {
    std::copy_n(slots_, words_.size(), words_.begin());
    thread_.locals_top = slots_;
  }

 private:
  MutatorThread& thread_;
  std::span<Word> words_;
  Word* slots_;
};

}  // namespace tessera::runtime
