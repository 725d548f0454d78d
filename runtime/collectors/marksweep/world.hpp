// The program's threads. They do not poll, so each is stopped by a signal, at any instruction.
#pragma once

#include <pthread.h>
#include <ucontext.h>

#include <array>
#include <atomic>

#include "os/function_ref.hpp"
#include "os/futex.hpp"
#include "runtime/collectors/marksweep/cursor.hpp"

namespace tessera::runtime::marksweep {

/// The registers that a function's callers may have left pointers in. They and all the callers'
/// frames lie between one of these, as a local variable, and the bottom of the stack.
struct SavedRegisters {
  [[gnu::always_inline]] SavedRegisters() {
    asm volatile(
        "movq %%rbx, (%0); movq %%rbp, 8(%0); movq %%r12, 16(%0);"
        "movq %%r13, 24(%0); movq %%r14, 32(%0); movq %%r15, 40(%0)"
        :
        : "a"(words.data())
        : "memory");
  }
  SavedRegisters(const SavedRegisters&) = delete;
  SavedRegisters& operator=(const SavedRegisters&) = delete;

  [[nodiscard]] Word address() const { return reinterpret_cast<Word>(this); }

  std::array<Word, 6> words;
};

struct Thread : os::Metadata {
  enum class State : std::uint8_t { running, asked, stopped };

  /// For the calling thread.
  Thread();

  /// Calls `visit` for the frames that it had when it was last stopped, or began to block.
  void for_each_stack(os::FunctionRef<void(os::Range)> visit) const;

  Cursors cursors;
  pthread_t handle;
  pid_t id;
  os::Range stack;      ///< The one that it was started on.
  os::Range alternate;  ///< For signals, as far as it is known.
  char* own_bottom;
  /// The cold end of the frames to scan, which the host moves when it switches to a fiber.
  char** bottom = &own_bottom;
  Word top = 0;
  bool is_blocking = false;   ///< It has promised to leave the heap alone, and is not signalled.
  bool has_ended = false;     ///< Without unregistering. Its id may now be another thread's.
  bool is_suspended = false;  ///< The host has asked for it to stay stopped.
  std::atomic<State> state{State::running};
};

/// Everything here needs the heap's lock. So no stopped thread holds that, or any lock that is
/// taken only under it.
class World {
 public:
  using Observer = os::FunctionRef<void(const Thread&)>;

  /// The calling thread's record, or null. It needs no lock.
  static Thread* current() { return current_; }

  Thread& add_current();
  /// Its cursors have been retired.
  void remove(Thread& thread);
  [[nodiscard]] const os::Vector<Thread*>& threads() const { return threads_; }
  [[nodiscard]] Thread* find(pthread_t handle) const;

  /// Stops every other thread that is not blocking, and shows each to `on_stopped`.
  void stop(Observer on_stopped);
  void resume(Observer on_resumed);

  /// For a thread other than the caller. If it is blocking, it waits when that ends.
  static void suspend(Thread& thread);
  static void end_suspension(Thread& thread);
  /// For a thread that has found itself suspended, and set its state, once it has let go of the
  /// lock.
  static void wait_while_stopped(Thread& thread);

 private:
  static void on_signal(const ucontext_t& context);
  static void ask(Thread& thread);
  static void signal(Thread& thread);
  static void await_stop(Thread& thread);

  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local Thread* current_ =
      nullptr;
  static inline constinit os::Notifier has_stopped_;
  static inline constinit os::Notifier may_run_;

  os::Vector<Thread*> threads_;
};

}  // namespace tessera::runtime::marksweep
