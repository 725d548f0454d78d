// The low-latency collector, which marks and moves both generations while the program runs.
// docs/concurrent.md describes it. This file is the side that mutators see:
//
// 1. Each refill tells the director, whose rules have the driver start cycles (cycles.cpp).
// 2. While a cycle runs, the pacer keeps allocation from outrunning it.
// 3. A thread that finds no memory all the same stalls: it helps with cycles of growing effort
//    until it gets some, or a thorough one has failed to free enough. That never stops the world.
#include "runtime/collectors/concurrent/concurrent_collector.hpp"

#include "runtime/collectors/pause.hpp"

namespace tessera::runtime {

using namespace concurrent;

namespace {

/// A little under 200 µs, since a slice ends only between two strides of work.
constexpr os::Duration slice = std::chrono::microseconds(150);

/// Thorough collections in a row that free no region, before memory counts as run out.
constexpr int most_fruitless_rounds = 2;

}  // namespace

ConcurrentCollector::ConcurrentCollector(const HeapParts& heap)
    : Collector(heap),
      pacer_(*this, slice),
      cycles_(*this),
      director_(heap, pacer_),
      driver_(heap, cycles_, director_, pacer_) {
  // A thread that sleeps through a pause may be woken on a core that a worker is using, and wait
  // there for many times as long.
  constexpr os::Duration spin = std::chrono::microseconds(400);  // Outlasts a usual pause.
  if (heap.options.workers > 1 || !heap.options.gc_cpus.empty()) heap.safepoints.set_spin(spin);
  heap.allocator.lift_budget();
}

/// The threads' records outlive the spaces that their copy buffers are pieces of.
ConcurrentCollector::~ConcurrentCollector() {
  for (MutatorThread* thread : heap_.safepoints.threads()) thread->collector_state.reset();
}

std::size_t ConcurrentCollector::admit(MutatorThread& thread, RegionKind /*kind*/,
                                       std::size_t least, std::size_t wanted) {
  // What is freed goes first to the threads that have none. But they may be waiting for finalizers,
  // which have regions of their own.
  while (driver_.has_stalls() && thread.is_paced && !Cleaner::is_in_cleanup())
    pacer_.take_slice(thread);
  const auto is_racing = [&] {
    return cycles_.step(Generation::young) != Step::idle ||
           cycles_.step(Generation::old) != Step::idle ||
           (director_.is_overdue() && !standstill.is_on());
  };
  if (is_racing()) wanted = pacer_.admit(thread, least, wanted, director_.pace(least), is_racing);
  if (director_.on_allocation(wanted)) driver_.wake();
  return wanted;
}

void ConcurrentCollector::help(MutatorThread& thread, GoOn go_on) {
  driver_.on_help();
  cycles_.work(Generation::young, CopyBuffers::of(thread), go_on);
  cycles_.work(Generation::old, CopyBuffers::of(thread), go_on);
}

bool ConcurrentCollector::make_room(MutatorThread& thread, std::size_t /*regions*/,
                                    os::FunctionRef<bool()> take, Merging /*merging*/) {
  const Driver::Stall stall(driver_);
  std::unique_lock head(stall_queue_, std::defer_lock);
  const DelayScope delay(thread.delays, &Delays::waiting);
  {
    const SafeScope safe(heap_.safepoints, thread);
    const os::Instant start = os::Clock::now();
    head.lock();
    pacer_.charge(os::Clock::now() - start);
  }
  using Request = Driver::Request;
  if (take() || stall_for(thread, Request::young, take)) return true;
  // A round may leave sparse regions, for want of room for their forwarding tables.
  for (int fruitless = 0; fruitless < most_fruitless_rounds;) {
    const std::size_t used = heap_.space.used_regions();
    if (stall_for(thread, Request::thorough, take)) return true;
    fruitless = heap_.space.used_regions() < used ? 0 : fruitless + 1;
  }
  return trim(thread) && take();  // Now, before the next thread in the queue starts a cycle.
}

/// Helps with a collection until `take` succeeds, or that has ended.
bool ConcurrentCollector::stall_for(MutatorThread& thread, Driver::Request request,
                                    os::FunctionRef<bool()> take) {
  const Driver::Ticket ticket = driver_.ask(request, stall_cause);
  while (!driver_.is_fulfilled(ticket)) {
    pacer_.take_slice(thread, os::Clock::now() + slice);  // It is first, however many wait.
    if (take()) return true;
  }
  return take();
}

void ConcurrentCollector::start_collection(MutatorThread& /*thread*/, Generation generation,
                                           std::string_view cause) {
  driver_.ask(cause == idle_cause ? Driver::Request::thorough : request_for(generation), cause);
}

void ConcurrentCollector::observe(MutatorThread& thread, std::string_view cause,
                                  os::FunctionRef<void(Pause&)> look) {
  const SafeScope safe(heap_.safepoints, thread);
  driver_.inspect([&] { Pause::run(*this, heap_.safepoints.take_turn(), cause, look); },
                  Driver::Between::steps);
}

void ConcurrentCollector::stress(MutatorThread& thread) {
  {
    const SafeScope safe(heap_.safepoints, thread);
    heap_.space.frames.prepare(0);
  }
  Collector::stress(thread);
}

void ConcurrentCollector::collect(MutatorThread& thread, Effort effort, std::string_view cause) {
  const Driver::Ticket ticket = driver_.ask(
      effort == Effort::thorough ? Driver::Request::thorough : Driver::Request::young, cause);
  const SafeScope safe(heap_.safepoints, thread);
  driver_.await(ticket);
}

void ConcurrentCollector::on_pause() {
  for (MutatorThread* thread : heap_.safepoints.threads())
    if (thread->collector_state) cycles_.relocator().retire(CopyBuffers::of(*thread));
}

bool ConcurrentCollector::was_missed(Offset object) const {
  const Space& space = heap_.space;
  const RegionIndex at = space.geometry.region(object);
  return cycles_.step(space[at].is_old() ? Generation::old : Generation::young) ==
             Step::selecting &&
         object < space.geometry.start(at) + space[at].mark_top &&
         !space.live_map.is_marked(object);
}

}  // namespace tessera::runtime
