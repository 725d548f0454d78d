// The heaps of this process, and what becomes of them when it forks or exits.
#pragma once

#include "os/process.hpp"
#include "runtime/api/runtime.hpp"

namespace tessera::runtime {

/// A heap that threads can attach to, from the first call to the second.
void open_to_threads(Runtime& runtime);
void close_to_threads(Runtime& runtime) noexcept;

[[nodiscard]] bool is_open(const os::ProcessLock& lock, std::uint64_t id) noexcept;

void for_each_open_heap(const os::ProcessLock& lock, os::FunctionRef<void(Runtime&)> visit);

// The open heap that a slot's value refers into, or that has a Root's slot; or null.
[[nodiscard]] Runtime* heap_of(const os::ProcessLock& lock, Word value) noexcept;
[[nodiscard]] Runtime* heap_of_root(const os::ProcessLock& lock, const Word* slot) noexcept;

/// Whether a slot's value refers to an object of some open heap's.
[[nodiscard]] bool is_in_any_heap(Word value) noexcept;

// Whether a Root's slot, or an address, is in a heap that this process got by forking.
[[nodiscard]] bool is_inherited_address(Word address) noexcept;
[[nodiscard]] bool is_inherited_root(const Word* slot) noexcept;

}  // namespace tessera::runtime
