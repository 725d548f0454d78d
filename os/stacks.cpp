#include "os/stacks.hpp"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <algorithm>
#include <atomic>

#include "os/error.hpp"
#include "os/process.hpp"

namespace tessera::os {
namespace {

/// The kernel puts these bytes at the top of the main thread's stack, above every frame.
std::uintptr_t main_stack_end() { return ::getauxval(AT_RANDOM) / sizeof(void*) * sizeof(void*); }

/// Unlike a read, this does not make the main thread's stack grow.
bool is_mapped(std::uintptr_t begin, std::uintptr_t end) {
  return ::syscall(SYS_msync, begin, end - begin, MS_ASYNC) == 0;
}

}  // namespace

Range stack_of_this_thread() {
  static constinit thread_local Range known;
  if (known.bytes != 0) return known;
  // For the main thread, the C library would parse /proc/self/maps.
  constexpr rlim_t deepest = rlim_t{1} << 30;
  if (rlimit limit{}; ::gettid() == ::getpid() && ::getrlimit(RLIMIT_STACK, &limit) == 0) {
    const std::size_t bytes = std::min(limit.rlim_cur, deepest);
    const Range main{main_stack_end() - bytes, bytes};
    if (main.contains(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0))))
      return known = main;
  }
  pthread_attr_t attributes;
  if (const int error = ::pthread_getattr_np(::pthread_self(), &attributes); error != 0)
    throw_error("tessera: finding the thread's stack", error);
  void* begin = nullptr;
  std::size_t bytes = 0;
  ::pthread_attr_getstack(&attributes, &begin, &bytes);
  ::pthread_attr_destroy(&attributes);
  return known = {reinterpret_cast<std::uintptr_t>(begin), bytes};
}

Range below_thread_locals(Range stack) {
  // How far below a thread's descriptor they begin, which is the same for every thread.
  static constinit std::atomic<std::size_t> depth{0};
  const auto descriptor = static_cast<std::uintptr_t>(::pthread_self());
  if (!stack.contains(descriptor)) return stack;
  if (depth == 0) {
    const auto cut = [](dl_phdr_info* module, std::size_t /*size*/, void* range) {
      Range& rest = *static_cast<Range*>(range);
      const auto locals = reinterpret_cast<std::uintptr_t>(module->dlpi_tls_data);
      if (rest.contains(locals)) rest.bytes = (locals - rest.begin) / sizeof(void*) * sizeof(void*);
      return 0;
    };
    Range rest{stack.begin, descriptor - stack.begin};
    const ProcessLock lock;  // A child that was forked meanwhile would find the loader locked.
    ::dl_iterate_phdr(cut, &rest);
    depth = descriptor - (rest.begin + rest.bytes);
  }
  return {stack.begin, descriptor - depth - stack.begin};
}

/// The kernel reads the set before it finds that the request is invalid.
bool is_readable(std::uintptr_t address) noexcept {
  constexpr std::size_t set_bytes = 8;
  return ::syscall(SYS_rt_sigprocmask, -1, address, nullptr, set_bytes) == 0 || errno != EFAULT;
}

Range past_guard_pages(Range stack) noexcept {
  const SavedErrno saved;
  const std::uintptr_t end = stack.begin + stack.bytes;
  std::uintptr_t begin = stack.begin;
  while (begin < end && !is_readable(begin)) begin = (begin / page_bytes + 1) * page_bytes;
  return {begin, end - std::min(begin, end)};
}

Range readable_part(Range stack) noexcept {
  const SavedErrno saved;
  const std::uintptr_t end = stack.begin + stack.bytes;
  std::uintptr_t begin = stack.begin;
  if (end - 1 < main_stack_end() + page_bytes && main_stack_end() - page_bytes < end + page_bytes) {
    // Its limit may have been raised since, so this goes by what is mapped.
    begin = (end - 1) / page_bytes * page_bytes;
    for (std::size_t step = std::size_t{1} << 32; step >= page_bytes; step /= 2) {
      if (step < begin && is_mapped(begin - step, begin)) begin -= step;
    }
  }
  return past_guard_pages({begin, end - begin});
}

}  // namespace tessera::os
