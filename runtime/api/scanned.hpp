#pragma once

#include "runtime/api/runtime.hpp"

namespace tessera::runtime {

/// Whether `place` is among the variables of a thread whose stack is being scanned.
[[nodiscard]] bool is_in_frames_of(const MutatorThread& thread, const void* place) noexcept;

/// Whether a word at `place`, outside the heap, keeps what it points at alive and where it is.
/// Every check of where a program keeps its references asks this. Any thread may call it.
[[nodiscard]] bool is_scanned(const Runtime& runtime, const void* place) noexcept;

}  // namespace tessera::runtime
