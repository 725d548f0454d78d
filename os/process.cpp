#include "os/process.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unwind.h>

#include <atomic>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <utility>

#include "os/error.hpp"
#include "os/metadata.hpp"

namespace tessera::os {
namespace {

constinit std::mutex process_mutex;
constinit std::atomic<void (*)(const ProcessLock&) noexcept> child_hook{nullptr};

/// Registration needs no lock, which a fork could catch held, because doing it twice is harmless.
[[gnu::tls_model("initial-exec")]] constinit thread_local ProcessLock* fork_lock = nullptr;

void before_fork() {
  alignas(ProcessLock) static std::byte room[sizeof(ProcessLock)];
  if (fork_lock == nullptr) fork_lock = new (room) ProcessLock;
}

void after_fork() {
  if (fork_lock != nullptr) std::destroy_at(std::exchange(fork_lock, nullptr));
}

void after_fork_in_child() {
  const SavedErrno saved;
  if (const auto hook = child_hook.load(); hook != nullptr && fork_lock != nullptr) {
    hook(*fork_lock);
  }
  after_fork();
}

/// Where a program that is not position-independent takes the address of `exit`, every module is
/// given that of a stub in the program. So the C library is asked, and at load time, since that
/// takes the loader's lock.
void* const exit_in_c_library = []() -> void* {
  void* const library = ::dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
  return library != nullptr ? ::dlsym(library, "exit") : nullptr;
}();

}  // namespace

ProcessLock::ProcessLock() noexcept { process_mutex.lock(); }
ProcessLock::~ProcessLock() { process_mutex.unlock(); }

void watch_forks(void (*in_child)(const ProcessLock&) noexcept) {
  static constinit std::atomic<bool> watching{false};
  if (in_child != nullptr) child_hook = in_child;
  if (watching) return;
  // The lock's holder may allocate, so `fork` must take it before the allocator's locks. It runs
  // the latest handlers first, and this makes sure that the allocator has registered its own.
  free_metadata(allocate_metadata(1, 1));
  if (const int error = ::pthread_atfork(before_fork, after_fork, after_fork_in_child)) {
    throw_error("tessera: pthread_atfork", error);
  }
  watching = true;
}

bool is_exiting() noexcept {
  // No flag would do: an atexit handler runs after the destructors of objects completed later.
  const auto step = [](_Unwind_Context* frame, void* found) {
    const _Unwind_Ptr function = ::_Unwind_GetRegionStart(frame);
    if (function == 0 || (function != reinterpret_cast<_Unwind_Ptr>(&::exit) &&
                          function != reinterpret_cast<_Unwind_Ptr>(exit_in_c_library))) {
      return _URC_NO_REASON;
    }
    *static_cast<bool*>(found) = true;
    return _URC_END_OF_STACK;
  };
  bool found = false;
  ::_Unwind_Backtrace(step, &found);
  return found;
}

}  // namespace tessera::os
