// 1. The collector comes to a point from which it can wait (Collector::stand_still).
// 2. A pause notes where each region's objects end, copies the roots, and has the store barrier log
//    what each slot held.
// 3. The program runs on, and allocates in free regions, at a pace that lets them outlast the walk.
//    Whoever needs a collection all the same waits for the end.
// 4. A handshake takes the barrier away.
#include "runtime/collectors/standstill.hpp"

#include <cmath>
#include <exception>
#include <thread>

#include "os/in_library.hpp"
#include "runtime/collectors/pause.hpp"
#include "runtime/trace/walk/heap_walk.hpp"

namespace tessera::runtime {
namespace {

/// The share of the allowance that may be taken before the walk has made any progress.
constexpr double head_start = 1.0 / 4;
/// A thread that is ahead waits for at most this share of the pause goal, and at most this long. It
/// then gets a little memory, whatever the walk has done.
constexpr double delay_share = 1.0 / 8;
constexpr os::Duration longest_delay = std::chrono::milliseconds(2);
constexpr std::size_t bytes_per_delay = 4 * kib;
constexpr os::Duration progress_look_interval = std::chrono::microseconds(200);

}  // namespace

void Standstill::run(HeapWalk& walk, os::FunctionRef<void()> look) {
  std::exception_ptr failure;
  collector_.stand_still([&] {
    try {
      walk_alone(walk, look);
    } catch (...) {
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void Standstill::walk_alone(HeapWalk& walk, os::FunctionRef<void()> look) {
  const HeapParts& heap = collector_.parts();
  const auto finish = [&] {
    walk.trace();
    if (is_on()) breakpoint.reach(Point::traced);
    const os::MayFail may_fail;
    look();
  };
  const std::scoped_lock alone(queue_);
  // Either this sees `lacks_barrier_`, or `do_without_barrier` sees this and waits.
  counts_on_barrier_ = true;
  if (lacks_barrier_ || heap.options.barrier != Barrier::code) counts_on_barrier_ = false;
  {
    const Safepoints::Turn turn = heap.safepoints.take_turn();
    Pause pause(collector_, turn, walk_cause);
    pause.name_as("census");
    walk.begin(progress_);
    if (!counts_on_barrier_) return finish();
    begin(walk);
  }
  const std::unique_ptr<Standstill, void (*)(Standstill*)> ending(
      this, [](Standstill* ended) { ended->end(); });
  breakpoint.reach(Point::begun);
  finish();
  if (!walk.frozen.is_whole()) throw std::bad_alloc();
}

void Standstill::begin(HeapWalk& walk) {
  const HeapParts& heap = collector_.parts();
  // The other half is for the next collection to copy into.
  const std::size_t half = heap.space.frames.unused() / 2;
  lent_regions_ = static_cast<std::ptrdiff_t>(half - std::min(half, heap.allocator.budget()));
  heap.allocator.add_to_budget(lent_regions_);
  allowance_ = collector_.standstill_allowance();
  taken_ = 0;
  ++begun_;
  heap.references.cleaner.excuse_finalizers();
  frozen_ = &walk.frozen;
  heap.space.is_frozen = true;
  heap.safepoints.set_masks(heap.space.barrier_masks());
}

/// After the handshake no thread is still in `log_store`, which has no safepoint.
void Standstill::end() {
  const HeapParts& heap = collector_.parts();
  const Safepoints::Turn turn = heap.safepoints.take_turn();
  heap.allocator.add_to_budget(-lent_regions_);
  frozen_ = nullptr;
  heap.space.is_frozen = false;
  heap.safepoints.set_masks(turn, heap.space.barrier_masks());
  counts_on_barrier_ = false;
  heap.references.cleaner.expect_finalizers();
}

void Standstill::pass(Safepoints::Turn& turn) {
  if (!is_on()) return;
  turn.unlock();
  const std::scoped_lock after_the_walk(queue_);
  turn.lock();
}

void Standstill::log_store(Address slot) noexcept {
  if (FrozenHeap* const frozen = frozen_) frozen->before_store(slot);
}

std::size_t Standstill::admit(MutatorThread& thread, std::size_t least, std::size_t wanted) {
  if (!is_on()) return wanted;
  const auto is_ahead = [&] {
    return is_on() && real(taken_.load()) >
                          real(allowance_.load()) * std::lerp(head_start, 1.0, progress_.load());
  };
  if (thread.is_paced && is_ahead()) {
    const HeapParts& heap = collector_.parts();
    const os::Instant end =
        os::Clock::now() +
        std::min<os::Duration>(share_of(heap.options.pause, delay_share), longest_delay);
    {
      const DelayScope delay(thread.delays, &Delays::pacing);
      const SafeScope safe(heap.safepoints, thread);
      while (is_ahead() && os::Clock::now() < end)
        std::this_thread::sleep_for(progress_look_interval);
    }
    if (is_ahead()) wanted = std::max(least, std::min(wanted, bytes_per_delay));
  }
  taken_ += wanted;
  return wanted;
}

/// Such code would mark a card for each slot that a standstill watches, and young slots have none.
void Standstill::do_without_barrier() {
  if (!lacks_barrier_) lacks_barrier_ = true;
  if (!counts_on_barrier_) return;
  const os::InLibrary inside;
  MutatorThread* const thread = MutatorThread::current();
  Safepoints& safepoints = collector_.parts().safepoints;
  std::optional<SafeScope> safe;
  if (safepoints.any_record([&](const MutatorThread& each) { return &each == thread; }))
    safe.emplace(safepoints, *thread);
  const std::scoped_lock after_the_walk(queue_);
}

}  // namespace tessera::runtime
