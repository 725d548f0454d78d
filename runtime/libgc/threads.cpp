// Registering threads, their stacks, and the wrappers of the C library's thread functions.
#include "runtime/libgc/threads.hpp"

#include <dlfcn.h>
#include <semaphore.h>
#include <unwind.h>

#include <climits>
#include <csignal>
#include <system_error>

#include "os/host_state.hpp"
#include "os/stacks.hpp"
#include "runtime/libgc/library.hpp"

namespace tessera::libgc {
namespace {

constinit pthread_key_t exit_key{};

/// With the lock.
void unregister_caller(Library& library) {
  ms::Thread* const thread = ms::World::current();
  if (thread == nullptr) return;
  own_cursors = &no_cursors;
  library.collector.notice_fork();
  library.collector.remove(*thread);
  // The collector's threads would keep a process alive whose own have all ended.
  if (library.collector.world.threads().empty()) library.collector.dismiss_crew();
}

/// The host's own destructors may still use the heap, so this waits for the last round of them.
void on_thread_exit(void* round) {
  if (address_of(round) < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    ::pthread_setspecific(exit_key, static_cast<char*>(round) + 1);
    return;
  }
  const Locked library;
  unregister_caller(Library::existing());
}

/// The library has its own copy of the unwinder, through whose frames the C library's may cancel a
/// thread. That copy fills in its tables only when it is first used itself.
void prepare_unwinder() {
  ::_Unwind_Backtrace([](_Unwind_Context* /*frame*/, void* /*data*/) { return _URC_END_OF_STACK; },
                      nullptr);
}

void expect_threads() {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  ::pthread_once(&once, prepare_unwinder);
  const Locked library;
  const std::size_t wished = settings.wishes.workers;
  GC_parallel = static_cast<int>(wished != 0 ? wished : ms::Crew::usual_workers()) - 1;
}

/// Has the C library install its handler by cancelling a thread that nobody must stop, and then
/// puts ours in front. So no cancelled thread runs its cleanups where a pause cannot reach it.
void prepare_to_cancel() {
  const tessera::os::HostState host;
  const tessera::os::BlockedSignals inherited;
  const auto sleep = [](void* /*nothing*/) -> void* {
    for (;;) ::pause();
  };
  pthread_t sleeper{};
  if (::pthread_create(&sleeper, nullptr, sleep, nullptr) != 0) return;
  ::pthread_cancel(sleeper);
  ::pthread_join(sleeper, nullptr);
  const Locked library;  // A pause may be installing the handler too.
  tessera::os::hear_of_cancellations();
}

void set_blocking(ms::Thread& thread, bool is_blocking, Word top) {
  for (;;) {
    {
      const Locked library;
      if (is_blocking || !thread.is_suspended) {
        thread.is_blocking = is_blocking;
        thread.top = top;
        return library->open_cursors();
      }
      thread.state = ms::Thread::State::stopped;
    }
    ms::World::wait_while_stopped(thread);
  }
}

/// With the lock. Null if there is none.
Library::Joinable* joinable_thread(pthread_t handle) {
  os::Vector<Library::Joinable>& all = Library::existing().joinable;
  const auto found = std::ranges::find(all, handle, &Library::Joinable::handle);
  return found != all.end() ? &*found : nullptr;
}

void keep_result(void* value) {
  const Locked library;
  if (Library::Joinable* const self = joinable_thread(::pthread_self())) self->result = value;
}

std::uint64_t serial_of(pthread_t handle) {
  const Locked library;
  const Library::Joinable* const thread = joinable_thread(handle);
  return thread != nullptr ? thread->serial : 0;
}

void forget_thread(std::uint64_t serial) {
  std::erase_if(Locked()->joinable,
                [&](const Library::Joinable& each) { return each.serial == serial; });
}

struct Launch {
  Function function;
  void* argument;
  bool is_joinable;
  sem_t is_registered{};
};

void* run_thread(void* launch_address) {
  Launch& launch = *static_cast<Launch*>(launch_address);
  {
    static constinit std::uint64_t serials = 0;
    const Locked library;
    const pthread_t handle = library->register_caller().handle;
    if (launch.is_joinable) library->joinable.push_back({handle, ++serials});
  }
  const Function function = launch.function;
  void* const argument = launch.argument;
  ::sem_post(&launch.is_registered);
  void* const result = function(argument);
  keep_result(result);
  return result;
}

}  // namespace

void unregister_at_thread_exit() {
  static constinit bool has_key = false;
  if (!std::exchange(has_key, true) && ::pthread_key_create(&exit_key, on_thread_exit) != 0)
    fail("there is no key left for thread-specific data");
  ::pthread_setspecific(exit_key, reinterpret_cast<void*>(1));
}

}  // namespace tessera::libgc

// NOLINTBEGIN(readability-identifier-naming)
using namespace tessera::libgc;
TESSERA_BEGIN_EXPORTS

char* GC_stackbottom = nullptr;
int GC_parallel = 0;

// The collector starts its threads when it needs them, and any thread may register at any time.
void GC_allow_register_threads() { expect_threads(); }
void GC_start_mark_threads() { expect_threads(); }
int GC_get_parallel() { return GC_parallel; }

int GC_register_my_thread(const StackBase* base) {
  expect_threads();
  const Locked library;
  if (ms::World::current() != nullptr) return status::duplicate;
  library->register_caller().own_bottom = static_cast<char*>(base->bottom);
  return status::success;
}
int GC_unregister_my_thread() {
  const Locked library;
  unregister_caller(Library::existing());
  return status::success;
}
int GC_thread_is_registered() { return ms::World::current() != nullptr ? 1 : 0; }

/// The thread's usual stack is known already.
void GC_register_altstack(void* /*stack*/, Word /*stack_bytes*/, void* alternate,
                          Word alternate_bytes) {
  const Locked library;
  ms::Thread* const thread = ms::World::current();
  if (thread == nullptr) return;
  thread->alternate = {address_of(alternate), alternate_bytes};
}

int GC_get_stack_base(StackBase* base) try {
  const tessera::os::Range stack = tessera::os::stack_of_this_thread();
  base->bottom = reinterpret_cast<void*>(stack.begin + stack.bytes);
  return status::success;
} catch (const std::system_error&) {
  return status::unimplemented;
}

void* GC_call_with_stack_base(void* (*function)(StackBase* base, void* data), void* data) {
  StackBase base{&base};
  void* const result = function(&base, data);
  asm volatile("" : : "r"(&base) : "memory");  // The frame outlasts the call.
  return result;
}

void* GC_get_my_stackbottom(StackBase* base) {
  const Locked library;
  ms::Thread* const thread = ms::World::current();
  if (thread == nullptr)
    fail("GC_get_my_stackbottom was called by a thread that is not registered");
  base->bottom = *thread->bottom;
  return thread;
}

void GC_set_stackbottom(void* handle, const StackBase* base) {
  ms::Thread* const thread =
      handle != nullptr ? static_cast<ms::Thread*>(handle) : ms::World::current();
  if (thread == nullptr && Library::is_started())
    fail("GC_set_stackbottom was called by a thread that is not registered");
  (thread != nullptr ? *thread->bottom : GC_stackbottom) = static_cast<char*>(base->bottom);
}

void* GC_do_blocking(Function function, void* data) {
  ms::Thread* const thread = ms::World::current();
  if (thread == nullptr || thread->is_blocking) return function(data);
  // The function's argument may be the only pointer to an object.
  struct {
    ms::SavedRegisters registers;
    void* volatile data;
  } kept{{}, data};
  set_blocking(*thread, true, kept.registers.address());
  void* const result = function(data);
  if (ms::World::current() == thread) set_blocking(*thread, false, kept.registers.address());
  return result;
}

void* GC_call_with_gc_active(Function function, void* data) {
  ms::Thread* const thread = ms::World::current();
  if (thread == nullptr) return function(data);
  // The thread may have been registered from a deeper frame than this.
  auto* const frame = static_cast<char*>(__builtin_frame_address(0));
  if (*thread->bottom < frame && thread->stack.contains(address_of(frame)) &&
      thread->stack.contains(address_of(*thread->bottom)))
    *thread->bottom = frame;
  const bool was_blocking = thread->is_blocking;
  const Word blocked_at = thread->top;
  if (was_blocking) set_blocking(*thread, false, blocked_at);
  void* const result = function(data);
  if (was_blocking && ms::World::current() == thread) set_blocking(*thread, true, blocked_at);
  return result;
}

void GC_stop_world_external() {
  GC_init();
  heap_lock.lock();
  Library::existing().collector.notice_fork();
  Library::existing().collector.world.stop([](const ms::Thread& /*thread*/) {});
}
void GC_start_world_external() {
  Library::existing().collector.world.resume([](const ms::Thread& /*thread*/) {});
  heap_lock.unlock();
}

void GC_suspend_thread(pthread_t handle) {
  const ms::SavedRegisters registers;
  ms::Thread* thread = nullptr;
  {
    const Locked library;
    if (Library::Joinable* const known = joinable_thread(handle)) known->is_suspended = true;
    thread = library->collector.world.find(handle);
    if (thread == nullptr) return;
    // A thread that stays stopped must not hold the lock on the list of libraries.
    ms::with_libraries_still([&] { ms::World::suspend(*thread); });
    if (thread != ms::World::current()) return;
    if (!thread->is_blocking) thread->top = registers.address();
    thread->state = ms::Thread::State::stopped;
  }
  ms::World::wait_while_stopped(*thread);
}
void GC_resume_thread(pthread_t handle) {
  const Locked library;
  if (Library::Joinable* const known = joinable_thread(handle)) known->is_suspended = false;
  if (ms::Thread* const thread = library->collector.world.find(handle))
    ms::World::end_suspension(*thread);
}
int GC_is_thread_suspended(pthread_t handle) {
  const Locked library;
  const ms::Thread* const thread = library->collector.world.find(handle);
  const Library::Joinable* const known = joinable_thread(handle);  // It may have ended.
  return (thread != nullptr && thread->is_suspended) || (known != nullptr && known->is_suspended)
             ? 1
             : 0;
}

int GC_pthread_create(pthread_t* handle, const pthread_attr_t* attributes, Function function,
                      void* argument) {
  expect_threads();
  int state = PTHREAD_CREATE_JOINABLE;
  if (attributes != nullptr) ::pthread_attr_getdetachstate(attributes, &state);
  // This frame keeps the argument alive until the new thread can.
  Launch launch{function, argument, state == PTHREAD_CREATE_JOINABLE};
  ::sem_init(&launch.is_registered, 0, 0);
  const int error = ::pthread_create(handle, attributes, run_thread, &launch);
  const tessera::os::HostState host;
  while (error == 0 && ::sem_wait(&launch.is_registered) != 0) {
  }
  ::sem_destroy(&launch.is_registered);
  return error;
}

int GC_pthread_join(pthread_t handle, void** result) {
  const std::uint64_t serial = serial_of(handle);
  const int error = ::pthread_join(handle, result);
  if (error == 0) forget_thread(serial);
  return error;
}
int GC_pthread_detach(pthread_t handle) {
  forget_thread(serial_of(handle));
  return ::pthread_detach(handle);
}
[[noreturn]] void GC_pthread_exit(void* result) {
  keep_result(result);
  ::pthread_exit(result);
}

int GC_pthread_cancel(pthread_t handle) {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  ::pthread_once(&once, prepare_to_cancel);
  return ::pthread_cancel(handle);
}

// These need no care here. The signal that stops a thread cannot be blocked, and a pause never sees
// a library that is half loaded.
int GC_pthread_sigmask(int how, const sigset_t* set, sigset_t* old) {
  return ::pthread_sigmask(how, set, old);
}
void* GC_dlopen(const char* path, int mode) { return ::dlopen(path, mode); }

TESSERA_END_EXPORTS
// NOLINTEND(readability-identifier-naming)
