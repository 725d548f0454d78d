#pragma once

#include <sys/types.h>

#include "runtime/memory/moving_heap.hpp"
#include "runtime/trace/traced_heap.hpp"

namespace tessera::runtime {

/// The roots of one kind, and of one thread if that kind belongs to threads.
struct RootGroup {
  enum class Kind : std::uint8_t {
    roots,
    pins,
    code,
    scanned_memory,
    locals,
    foreign,  ///< Listed by root callbacks, or in generated frames.
    stack_words,
    finalizers,  ///< The objects whose finalizers are due.
  };

  Kind kind;
  pid_t thread = 0;
  os::Vector<Word> references{};
};

/// In a pause: copies every root but those of finalizers. No group is empty. A Pin has a Root, so
/// its object is in two groups.
os::Vector<RootGroup> copy_roots(const TracedHeap& heap, const MovingHeap* moving);

}  // namespace tessera::runtime
