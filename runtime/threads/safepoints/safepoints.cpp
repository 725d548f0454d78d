#include "runtime/threads/safepoints/safepoints.hpp"

#include <unistd.h>

#include <algorithm>
#include <memory>
#include <thread>

#include "os/assert.hpp"
#include "os/error.hpp"
#include "os/fatal.hpp"
#include "os/faults.hpp"
#include "os/in_library.hpp"
#include "os/leak_checker.hpp"
#include "os/valgrind.hpp"
#include "runtime/threads/safepoints/valgrind_polls.hpp"

namespace tessera::runtime {
namespace {

static_assert(sizeof(MutatorThread) <= os::page_bytes);

/// Threads that allocate answer a request within this time, which spares two calls to mprotect.
constexpr os::Duration grace = std::chrono::microseconds(2);

bool is_safe(const MutatorThread* thread) { return thread->is_safe(); }

/// Valgrind makes the program's calls for it, and has signals of its own.
bool sends_signals(const Options& options) {
  return options.stacks == Stacks::scanned && !os::is_under_valgrind();
}

/// The load barrier heals references, springs the tripwire, and names stale ones under stress.
bool needs_load_barrier(const Options& options) {
  return options.collector == CollectorKind::concurrent ||
         options.barrier == Barrier::scan_flipping || options.preempt != os::Duration::zero() ||
         options.verify == Verify::stress;
}

}  // namespace

Safepoints::Safepoints(HeapOwner* owner, Events& events, const barriers::BarrierMasks& masks,
                       const Options& options, const numa::Topology& topology)
    : owner_(owner),
      events_(events),
      topology_(topology),
      stress_(options.verify == Verify::stress),
      scans_stacks_(options.stacks == Stacks::scanned),
      loads_plainly_(!needs_load_barrier(options)),
      watchdog_(options.watchdog),
      sleepers_(sends_signals(options)),
      // ThreadSanitizer's own code runs at every access, and cannot be entered again from a
      // handler.
      preemptor_(sends_signals(options) && !barriers::single_view ? options.preempt
                                                                  : os::Duration::zero()),
      memory_(2 * barriers::poll_distance, os::Access::none),
      masks_(masks) {
  os::advise(memory_.range(), os::Advice::no_huge_pages);  // One thread would cost 2 MiB.
  os::advise(memory_.range(), os::Advice::no_dump);
  os::show_to_leak_checker(memory_.range());
}

Safepoints::~Safepoints() {
  for (MutatorThread* thread : threads_) std::destroy_at(thread);
  os::hide_from_leak_checker(memory_.range());
}

MutatorThread& Safepoints::attach() {
  MutatorThread* thread = nullptr;
  if (const std::scoped_lock lock(spare_mutex_); !spare_.empty()) {
    thread = spare_.back();
    spare_.pop_back();
  }
  if (thread == nullptr) thread = &create_record();
  thread->owner = ::pthread_self();
  thread->owner_id = ::gettid();
  thread->delays.count_in(&events_);
  ++attached_;
  return *thread;
}

MutatorThread& Safepoints::create_record() {
  const Turn turn = take_turn();
  if (threads_.size() == max_threads) {
    os::throw_error("tessera: a heap takes at most 16,384 threads at a time", EAGAIN);
  }
  // With room for every record made beforehand, neither this nor `detach` can fail halfway.
  if (threads_.size() == threads_.capacity()) threads_.reserve(2 * threads_.size() + 8);
  if (const std::scoped_lock lock(spare_mutex_); spare_.capacity() < threads_.capacity()) {
    spare_.reserve(threads_.capacity());
  }
  const os::Range page = memory_.range().part(threads_.size() * os::page_bytes, os::page_bytes);
  const os::Range polled{page.begin + barriers::poll_distance, os::page_bytes};
  os::advise(page, os::Advice::dump);
  // The advice keeps the polling pages that are in use a mapping of their own, armed or not.
  if (!os::protect(page, os::Access::read_write) || !os::advise(polled, os::Advice::dump) ||
      (!stress_ && !os::protect(polled, os::Access::read))) {
    os::throw_error("tessera: mapping a thread's record (see ulimit -d and vm.max_map_count)");
  }
  auto stack = scans_stacks_ ? std::make_unique<ThreadStack>() : nullptr;
  auto* const thread = new (page.data()) MutatorThread(owner_, topology_);
  thread->stack = std::move(stack);
  thread->masks = masks_;
  thread->loads_plainly = loads_plainly_;
  if (stress_) thread->flags |= MutatorThread::stress;
  threads_.push_back(thread);
  ++records_;
  return *thread;
}

bool Safepoints::any_record(os::FunctionRef<bool(const MutatorThread&)> test) const {
  for (std::size_t i = 0; i < records_; ++i) {
    if (test(*static_cast<MutatorThread*>(memory_.range().part(i * os::page_bytes, 0).data())))
      return true;
  }
  return false;
}

void Safepoints::detach(MutatorThread& thread) {
  if (thread.stack) thread.stack->close();
  thread.stays_attached = false;
  TESSERA_ASSERT("detached-threads-are-safe", (thread.flags & MutatorThread::safe) != 0);
  thread.is_paced = true;
  thread.blocks_faults = false;
  thread.large_node.reset();
  const std::scoped_lock lock(spare_mutex_);
  spare_.push_back(&thread);
  --attached_;
}

void Safepoints::use_polling_pages(MutatorThread& thread) {
  pages_polled_ = true;
  if (stress_) rewrite_polls_for_valgrind();
  // A request made before now may have left the pages unarmed, with this thread running.
  const std::uint32_t flags = thread.flags;
  if ((flags & MutatorThread::safe) == 0 && (flags & MutatorThread::requests) != 0) {
    if (!os::protect(thread.polling_page(), os::Access::none)) serve(thread);
  }
}

void Safepoints::become_safe(MutatorThread& thread) {
  const os::InLibrary inside;
  if (thread.no_move.depth != 0)
    os::fatal("a thread blocked, collected or left its heap inside a NoMove scope");
  TESSERA_ASSERT("safe-and-running-alternate", (thread.flags & MutatorThread::safe) == 0);
  ++thread.calls;
  if (thread.stack) thread.stack->save();
  publish_safe(thread);
}

void Safepoints::publish_safe(MutatorThread& thread) {
  MutatorThread::clear_context();
  thread.parked_limit = __atomic_load_n(&thread.limit, __ATOMIC_RELAXED);  // See set_limit.
  thread.set_limit(0);
  thread.note_cpu();
  // Written while the thread still owns its record. One that misses the flag here is not late.
  if (notes_arrivals_ && (thread.flags & MutatorThread::stop) != 0) {
    thread.stopped_as = os::ThreadName::of_this_thread();
    thread.stopped_at = os::Clock::now();
  }
  if ((thread.flags.fetch_or(MutatorThread::safe) & MutatorThread::requests) != 0) {
    arrived_.notify_all();
  }
}

void Safepoints::become_running(MutatorThread& thread) {
  const os::InLibrary inside;
  std::uint32_t flags = thread.flags;
  TESSERA_ASSERT("safe-and-running-alternate", (flags & MutatorThread::safe) != 0);
  bool held = false;
  do {
    held = (flags & MutatorThread::requests) != 0;
  } while (!thread.flags.compare_exchange_weak(
      flags, held ? flags | MutatorThread::waiting : flags & ~MutatorThread::safe));
  if (held) await_release(thread);
  thread.set_limit(thread.parked_limit);
  thread.install_context();
  if (held) serve_handshake(thread);  // A pause may have left one that must come before any work.
}

void Safepoints::await_release(MutatorThread& thread) {
  const DelayScope delay(thread.delays, &Delays::safepoints);
  const PhaseScope counted(events_, "safepoint");
  // To spin on a core that the requester needs, or a thread that has yet to stop, is to wait
  // longer.
  const bool has_own_core = !is_crowded_ && !requester_.is_here();
  released_.await([&] { return (thread.flags & MutatorThread::safe) == 0; },
                  has_own_core ? spin_ : os::Duration::zero());
}

void Safepoints::serve_handshake(MutatorThread& thread) {
  if ((thread.flags & MutatorThread::handshake) == 0) return;
  TESSERA_ASSERT("handshakes-have-operations", handshake_.has_value());
  const DelayScope delay(thread.delays, &Delays::safepoints);
  (*handshake_)(thread);
  thread.install_context();
  thread.flags &= ~MutatorThread::handshake;
  arrived_.notify_all();
}

void Safepoints::serve_requests(MutatorThread& thread) {
  const os::InLibrary inside;
  if ((thread.flags & MutatorThread::roll_call) != 0) thread.flags &= ~MutatorThread::roll_call;
  serve_handshake(thread);
  if ((thread.flags & MutatorThread::stop) != 0) {
    become_safe(thread);
    become_running(thread);
  }
}

void Safepoints::serve_trap(MutatorThread& thread) {
  const os::InLibrary inside;
  // After a pause the pages are disarmed for it. After a handshake it must not go on trapping until
  // the slowest thread is done. A request sets its flag before it arms the page, so `serve` sees
  // any request whose arming this undoes.
  if ((thread.flags & (MutatorThread::stop | MutatorThread::stress)) == 0) {
    const DelayScope delay(thread.delays, &Delays::safepoints);
    [[maybe_unused]] const bool disarmed = os::protect(thread.polling_page(), os::Access::read);
  }
  serve(thread);
}

void Safepoints::request(MutatorThread::Flag flag) {
  // Flags first: mprotect can wait behind the host's mmap or fork, and slow paths read the flag.
  requester_.note();
  std::size_t running = 0;
  for (MutatorThread* thread : threads_) {
    if ((thread->flags.fetch_or(flag) & MutatorThread::safe) != 0) continue;
    if (++running == cpus_) is_crowded_ = true;
    thread->set_limit(0);  // A program allocates far more often than it polls.
  }
  if (running < cpus_) is_crowded_ = false;
  watchdog_.reset();
  sleepers_.reset();
  preemptor_.reset();
  if (running != 0) rewrite_polls_for_valgrind();
  if (running == 0 || !pages_polled_ || stress_) return;
  const auto has_answered = [flag](const MutatorThread* thread) {
    return (thread->flags & (flag | MutatorThread::safe)) != flag;
  };
  if (os::spin_until([&] { return std::ranges::all_of(threads_, has_answered); }, grace)) return;
  must_arm_ = true;
  arm();
}

/// The pages are a mapping of their own, so protecting them all splits none, and works in a process
/// that can have no more. A thread that traps with nothing asked of it disarms its own page.
void Safepoints::arm() {
  if (!os::keep_handling_faults()) return;
  armed_ = true;  // A call that fails may have done some.
  must_arm_ = !os::protect(pages_in_use(), os::Access::none);
}

void Safepoints::disarm() {
  must_arm_ = false;
  if (armed_) armed_ = !os::protect(pages_in_use(), os::Access::read);
}

template <class Condition>
void Safepoints::await_arrival(Condition ready) {
  while (!ready()) {
    const os::Duration wait =
        std::min({must_arm_ ? std::chrono::milliseconds(1) : watchdog_.period(),
                  sleepers_.time_to_next_look(), preemptor_.time_to_next_look()});
    if (arrived_.await_until(ready, os::Clock::now() + wait, os::Notifier::default_spin)) return;
    if (must_arm_) arm();
    if (sleepers_.look(threads_)) release_sleepers();
    preemptor_.look(threads_);
    watchdog_.on_waited(wait, threads_, must_arm_);
  }
}

/// Making a waiting thread running here, and not when it wakes, means that it gets to its next poll
/// however closely one pause follows another.
void Safepoints::end_request(MutatorThread& thread, MutatorThread::Flag flag) {
  std::uint32_t flags = thread.flags;
  std::uint32_t cleared = 0;
  do {
    const bool waits = (flags & MutatorThread::waiting) != 0;
    cleared = waits ? flag | MutatorThread::waiting | MutatorThread::safe : flag;
  } while (!thread.flags.compare_exchange_weak(flags, flags & ~cleared));
}

/// A thread that a signal has stopped may hold a lock, for which one that cannot be stopped is
/// waiting. So unless it is still in its wait, it is not held for long before the pause begins.
void Safepoints::release_sleepers() {
  constexpr std::uint32_t asleep = MutatorThread::safe | MutatorThread::waiting;
  constexpr std::uint32_t held = asleep | MutatorThread::signalled | MutatorThread::stop;
  for (MutatorThread* thread : threads_) {
    if ((thread->flags & held) == held) thread->flags &= ~asleep;
  }
  released_.notify_all();
}

void Safepoints::stop_all(const Turn& turn) {
  TESSERA_ASSERT("requests-hold-the-turn", turn.owns_lock());
  request(MutatorThread::stop);
  do {
    for (const MutatorThread* thread : threads_) await_arrival([&] { return is_safe(thread); });
  } while (!std::ranges::all_of(threads_, is_safe));  // Some may have been released meanwhile.
}

bool Safepoints::call_roll(const Turn& /*turn*/, os::Duration time) {
  constexpr os::Duration look_interval = std::chrono::microseconds(200);  // Nobody notifies.
  request(MutatorThread::roll_call);
  const os::Instant deadline = os::Clock::now() + time;
  bool all_answer = true;
  for (MutatorThread* thread : threads_) {
    const auto is_silent = [&] {
      return (thread->flags & (MutatorThread::roll_call | MutatorThread::safe)) ==
             MutatorThread::roll_call;
    };
    while (is_silent() && os::Clock::now() < deadline) {
      std::this_thread::sleep_for(look_interval);
      sleepers_.look(threads_);
      preemptor_.look(threads_);
    }
    all_answer &= !is_silent();
    thread->flags &= ~MutatorThread::roll_call;
  }
  disarm();
  return all_answer;
}

std::optional<os::ThreadName> Safepoints::last_to_stop(os::Instant since) const {
  if (!notes_arrivals_ || threads_.empty()) return std::nullopt;
  const MutatorThread* last = std::ranges::max(threads_, {}, &MutatorThread::stopped_at);
  return last->stopped_at >= since ? std::optional(last->stopped_as) : std::nullopt;
}

os::Instant Safepoints::resume_all(const Turn& turn) {
  TESSERA_ASSERT("requests-hold-the-turn", turn.owns_lock());
  TESSERA_ASSERT("no-thread-runs-in-a-pause", std::ranges::all_of(threads_, is_safe));
  disarm();
  for (MutatorThread* thread : threads_) end_request(*thread, MutatorThread::stop);
  const os::Instant released = os::Clock::now();  // A thread that we wake may take our core.
  events_.running_clock.start(released);
  released_.notify_all();
  return released;
}

void Safepoints::handshake_all(const Turn& turn, Handshake operation) {
  handshake_ = operation;
  request(MutatorThread::handshake);
  await_handshake(turn);
}

void Safepoints::post_handshake(const Turn& /*turn*/, Handshake operation) {
  handshake_ = operation;
  for (MutatorThread* thread : threads_) thread->flags |= MutatorThread::handshake;
  sleepers_.reset();
  preemptor_.reset();
}

void Safepoints::await_handshake(const Turn& /*turn*/) {
  // A safe thread cannot start running while its flag is set, and a running one clears the flag
  // before it next becomes safe, so exactly one side runs the operation.
  constexpr std::uint32_t ours = MutatorThread::handshake | MutatorThread::safe;
  const auto is_ours = [](const MutatorThread* thread) { return (thread->flags & ours) == ours; };
  const auto is_done = [](const MutatorThread* thread) {
    return (thread->flags & MutatorThread::handshake) == 0;
  };
  while (!std::ranges::all_of(threads_, is_done)) {
    await_arrival([&] {
      return std::ranges::any_of(threads_, is_ours) || std::ranges::all_of(threads_, is_done);
    });
    for (MutatorThread* thread : threads_) {
      if (!is_ours(thread)) continue;
      (*handshake_)(*thread);
      end_request(*thread, MutatorThread::handshake);
      released_.notify_all();
    }
  }
  disarm();
}

void Safepoints::set_masks(const barriers::BarrierMasks& masks) {
  masks_ = masks;
  for (MutatorThread* thread : threads_) thread->masks = masks;
}

void Safepoints::set_masks(const Turn& turn, const barriers::BarrierMasks& masks) {
  masks_ = masks;
  handshake_all(turn, [&](MutatorThread& thread) { thread.masks = masks; });
}

}  // namespace tessera::runtime
