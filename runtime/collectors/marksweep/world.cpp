#include "runtime/collectors/marksweep/world.hpp"

#include <unistd.h>

#include <system_error>

#include "os/fatal.hpp"
#include "os/stacks.hpp"
#include "os/waits/allocator_locks.hpp"
#include "os/waits/interruption.hpp"

// A thread is stopped here wherever it is, so the allocator's locks need no care. These stand in
// for os/waits/allocator_locks.cpp, whose searches at load time would slow every program's start.
bool tessera::os::is_allocators_call(const BlockedCall& /*call*/) noexcept { return false; }
bool tessera::os::is_allocators_mutex(const BlockedCall& /*call*/) noexcept { return false; }

namespace tessera::runtime::marksweep {
namespace {

Word end_of(os::Range range) { return range.begin + range.bytes; }

os::Range own_stack() try {
  return os::stack_of_this_thread();
} catch (const std::system_error& error) {
  os::fatal(error.what());
}

}  // namespace

Thread::Thread()
    : handle(::pthread_self()),
      id(::gettid()),
      stack(own_stack()),
      own_bottom(reinterpret_cast<char*>(end_of(stack))) {}

void Thread::for_each_stack(os::FunctionRef<void(os::Range)> visit) const {
  if (has_ended) return;
  const auto cold_end = reinterpret_cast<Word>(*bottom);
  const auto visit_from = [&](Word begin, Word end) { visit({begin, end - begin}); };
  const bool is_in_handler = alternate.contains(top);
  if (is_in_handler) visit_from(top, end_of(alternate));
  if (!is_in_handler && stack.contains(top)) {
    const bool has_bottom = top < cold_end && stack.contains(cold_end - 1);
    return visit_from(top, has_bottom ? cold_end : end_of(stack));
  }
  // The main thread's stack may have outgrown the limit that it had at first.
  const os::Range whole = os::readable_part(stack);
  if (!is_in_handler && whole.contains(top)) return visit_from(top, end_of(whole));
  if (cold_end != 0 && !whole.contains(cold_end - 1)) {
    if (!is_in_handler && top < cold_end) return visit_from(top, cold_end);  // A fiber's.
  }
  // It is on a stack that nobody has described. The pages at its top hold its registers.
  constexpr std::size_t signal_frame_bytes = 16 * kib;
  Word end = top;
  while (!is_in_handler && end < top + signal_frame_bytes && os::is_readable(end))
    end = (end / os::page_bytes + 1) * os::page_bytes;
  visit_from(top, end);
  visit(whole);
}

Thread& World::add_current() {
  os::handle_stops(on_signal);
  return *(current_ = threads_.emplace_back(new Thread));
}

void World::remove(Thread& thread) {
  if (current_ == &thread) current_ = nullptr;
  signal_fence();
  std::erase(threads_, &thread);
  thread.cursors.clear();
  delete &thread;
}

Thread* World::find(pthread_t handle) const {
  const auto found = std::ranges::find(threads_, handle, &Thread::handle);
  return found != threads_.end() ? *found : nullptr;
}

/// The kernel has put the thread's registers, and left its red zone, between here and its frames.
void World::on_signal(const ucontext_t& context) {
  Thread* const thread = current_;
  if (thread == nullptr || thread->state != Thread::State::asked) return;  // A second signal.
  thread->top = reinterpret_cast<Word>(&context);
  if (context.uc_stack.ss_size != 0)
    thread->alternate = {reinterpret_cast<Word>(context.uc_stack.ss_sp), context.uc_stack.ss_size};
  thread->state = Thread::State::stopped;
  has_stopped_.notify_all();
  wait_while_stopped(*thread);
}

void World::wait_while_stopped(Thread& thread) {
  may_run_.await([&] { return thread.state != Thread::State::stopped; }, os::Duration::zero());
}

void World::signal(Thread& thread) {
  const int error = os::interrupt_anywhere(thread.id);
  if (error == EBUSY)
    os::fatal("libgc cannot stop threads: another copy of Tessera in this process has the signal");
  if (error != ESRCH) return;
  thread.has_ended = true;
  thread.state = Thread::State::stopped;
}

void World::ask(Thread& thread) {
  if (&thread == current_ || thread.is_blocking || thread.has_ended ||
      thread.state == Thread::State::stopped)
    return;
  thread.state = Thread::State::asked;
  signal(thread);
}

/// The kernel's queue of signals may have been full. The C library also takes one for its own if
/// it comes just as the first thread is cancelled.
void World::await_stop(Thread& thread) {
  constexpr os::Duration longest_patience = std::chrono::seconds(1);
  os::Duration patience = std::chrono::milliseconds(20);
  while (!has_stopped_.await_until([&] { return thread.state != Thread::State::asked; },
                                   os::Clock::now() + patience, os::Notifier::default_spin)) {
    signal(thread);
    patience = std::min(2 * patience, longest_patience);
  }
}

void World::stop(Observer on_stopped) {
  for (Thread* const thread : threads_) ask(*thread);
  for (Thread* const thread : threads_) {
    await_stop(*thread);
    if (thread->state == Thread::State::stopped && !thread->is_suspended) on_stopped(*thread);
  }
}

void World::resume(Observer on_resumed) {
  for (Thread* const thread : threads_) {
    if (thread->state != Thread::State::stopped || thread->is_suspended) continue;
    on_resumed(*thread);
    thread->state = Thread::State::running;
  }
  may_run_.notify_all();
}

void World::suspend(Thread& thread) {
  thread.is_suspended = true;
  ask(thread);
  await_stop(thread);
}

void World::end_suspension(Thread& thread) {
  thread.is_suspended = false;
  thread.state = Thread::State::running;
  may_run_.notify_all();
}

}  // namespace tessera::runtime::marksweep
