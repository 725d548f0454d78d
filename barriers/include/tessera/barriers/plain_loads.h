// Whether this thread may load slots with no barrier. It serves C and C++.
//
// The flag is set while the thread runs in a heap whose references never go stale, and that has
// neither `preempt` nor `verify=stress`. A load that finds it set is an ordinary read, and so is
// the reading of the flag. The compiler may therefore share one test among many loads, hoist it,
// and merge, repeat or drop the loads themselves. That is sound for these reasons:
//
// - The flag changes only in a call: on entering, leaving or blocking, and in switching fibers. A
//   compiler reads both flag and slots again after any call. A poll or an allocation makes such a
//   call whenever objects may move, and so what is kept across their fast paths is still good.
// - A signal that stops a thread in a wait leaves the flag as it found it. Whatever the thread has
//   loaded is then in a register or on its stack, and so stays where it is.
// - In such a heap the collector writes to slots only while the thread is stopped, so two reads
//   that the compiler takes for one cannot differ.
//
// Where the flag is clear, a load reads its slot exactly once, and then tests a mask in memory.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): C's conventions

// A bool, so that no store to a slot or a number can be taken to change it.
#if defined(__PIC__) && !defined(__PIE__)
extern __thread bool tessera_plain_loads_v1
    __attribute__((visibility("default"), tls_model("initial-exec")));
#else
// A program defines it, so that its offset is a constant.
// NOLINTNEXTLINE(misc-definitions-in-headers)
__thread bool tessera_plain_loads_v1
    __attribute__((weak, used, visibility("default"), tls_model("local-exec")));
#endif

/// It must not keep the thread pointer in a register, which would be wrong once a fiber had resumed
/// on another thread. GCC reads a scalar straight through %fs, unless a sanitizer needs its
/// address. Clang has to be told to.
extern inline __attribute__((always_inline, gnu_inline)) bool tessera_detail_loads_are_plain(void) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return false;
#elif defined(__clang__)
  if (__has_feature(thread_sanitizer)) return false;
  uintptr_t offset = 0;
  __asm__(
      "{movq tessera_plain_loads_v1@gottpoff(%%rip), %0|"
      "mov %0, qword ptr [rip + tessera_plain_loads_v1@gottpoff]}"
      : "=r"(offset));
  return *(const bool __seg_fs*)offset;
#else
  return tessera_plain_loads_v1;
#endif
}

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif
