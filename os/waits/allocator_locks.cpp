#include "os/waits/allocator_locks.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <span>

#include "os/mapping.hpp"

namespace tessera::os {
namespace {

Range function_named(const char* name) {
  void* const function = ::dlsym(RTLD_DEFAULT, name);
  Dl_info module{};
  void* symbol = nullptr;
  if (function == nullptr || ::dladdr1(function, &module, &symbol, RTLD_DL_SYMENT) == 0 ||
      symbol == nullptr) {
    return {};
  }
  return {reinterpret_cast<std::uintptr_t>(function), static_cast<Elf64_Sym*>(symbol)->st_size};
}

Range segment_at(std::uintptr_t address) {
  Range found{address, 0};
  const auto visit = [](dl_phdr_info* module, std::size_t /*size*/, void* result) {
    Range& range = *static_cast<Range*>(result);
    for (const Elf64_Phdr& header : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      const Range segment{module->dlpi_addr + header.p_vaddr, header.p_memsz};
      if (header.p_type != PT_LOAD || !segment.contains(range.begin)) continue;
      range = segment;
      return 1;
    }
    return 0;
  };
  if (found.begin != 0) ::dl_iterate_phdr(visit, &found);
  return found;
}

Range segment_with(const char* function) {
  return segment_at(reinterpret_cast<std::uintptr_t>(::dlsym(RTLD_DEFAULT, function)));
}

// These are found at load time, since that takes the loader's lock.

/// Where the C library waits for its own locks.
const Range private_lock_code = function_named("__lll_lock_wait_private");

/// Empty in a program that has the C library linked into it.
const Range c_library_code = segment_with("gnu_get_libc_version");

/// The code of an allocator or a sanitizer that has replaced the C library's `malloc`.
const Range allocator_code = [] {
  const Range code = segment_with("malloc");
  return code.begin == c_library_code.begin ? Range() : code;
}();

/// Not so for a part of the program, nor for a sanitizer, whose code is behind every mutex.
const bool allocator_is_apart = allocator_code.bytes != 0 &&
                                !allocator_code.contains(::getauxval(AT_ENTRY)) &&
                                allocator_code.begin != segment_with("pthread_mutex_lock").begin;

/// With the loader's code, the unwinder's, and the kernel's clock functions, which allocators call.
const std::array system_code{c_library_code, allocator_code, segment_with("__tls_get_addr"),
                             segment_with("_Unwind_Find_FDE"),
                             segment_at(::getauxval(AT_SYSINFO_EHDR))};

/// ThreadSanitizer has a `__cxa_guard_acquire` of its own, which waits while a guard is this.
bool awaits_sanitizers_guard(const BlockedCall& call) {
  constexpr std::uint32_t running_with_waiters = 3 << 16;
  return call.number == SYS_futex &&
         static_cast<std::uint32_t>(call.arguments[2]) == running_with_waiters;
}

}  // namespace

bool is_allocators_call(const BlockedCall& call) noexcept {
  return private_lock_code.contains(call.returns_to) ||
         (allocator_code.contains(call.returns_to) && !awaits_sanitizers_guard(call));
}

bool may_hold_allocators_lock(std::uintptr_t instruction) noexcept {
  return c_library_code.bytes == 0 ||
         std::ranges::any_of(system_code, [&](Range code) { return code.contains(instruction); });
}

bool is_allocators_mutex(const BlockedCall& call) noexcept {
  if (!allocator_is_apart || !call.awaits_lock()) return false;
  // Only the C library's frames are unwound, since the host's may have no tables.
  struct Search {
    std::uintptr_t stack;
    int frames_left = 3;  ///< The wait's, that of `pthread_mutex_lock`, and its caller's.
    bool has_begun = false;
    bool has_found = false;
  } search{call.stack};
  const auto step = [](_Unwind_Context* frame, void* state) {
    Search& at = *static_cast<Search*>(state);
    at.has_begun |= ::_Unwind_GetCFA(frame) == at.stack;
    if (!at.has_begun) return _URC_NO_REASON;
    at.has_found = allocator_code.contains(::_Unwind_GetIP(frame));
    return at.has_found || --at.frames_left == 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
  };
  ::_Unwind_Backtrace(step, &search);
  return search.has_found;
}

}  // namespace tessera::os
