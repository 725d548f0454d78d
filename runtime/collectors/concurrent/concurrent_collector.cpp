// The low-latency collector, which marks and moves both generations while the program runs.
// docs/concurrent.md describes it. This file is the side that mutators see:
//
// 1. Each refill tells the director, whose rules have the driver start cycles (cycles.cpp).
// 2. While a cycle runs, the pacer keeps allocation from outrunning it.
// 3. A thread that finds no memory all the same stalls: it helps with cycles of growing effort
//    until it gets some, or a thorough one has failed to free enough. That never stops the world.
#include "runtime/collectors/concurrent/concurrent_collector.hpp"

#include "runtime/runtime.hpp"

namespace tessera::runtime {

using namespace concurrent;

namespace {

/// A little under 200 µs, since a slice ends only between two strides of work.
constexpr os::Duration slice = std::chrono::microseconds(150);

class Counted {
 public:
  explicit Counted(std::atomic<std::size_t>& count) : count_(count) { ++count_; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

 private:
  std::atomic<std::size_t>& count_;
};

}  // namespace

ConcurrentCollector::ConcurrentCollector(Runtime& runtime)
    : runtime_(runtime),
      pacer_(runtime, slice),
      cycles_(runtime, pacer_),
      director_(runtime, pacer_),
      driver_(runtime, cycles_, director_) {
  // A thread that sleeps through a pause may be woken on a core that a worker is using, and wait
  // there for many times as long.
  if (runtime.options.workers > 1 || !runtime.options.gc_cpus.empty())
    runtime.safepoints.set_spin(std::chrono::microseconds(400));
  runtime.allocator.set_budget(std::numeric_limits<std::ptrdiff_t>::max() / 2);
}

std::size_t ConcurrentCollector::admit(MutatorThread& thread, RegionKind /*kind*/,
                                       std::size_t least, std::size_t wanted) {
  // What is freed goes first to the threads that have none.
  while (stalled_ != 0 && thread.is_paced) pacer_.take_slice(thread);
  const auto is_racing = [&] {
    return cycles_.step(Generation::young) != Step::idle ||
           cycles_.step(Generation::old) != Step::idle;
  };
  if (is_racing()) wanted = pacer_.admit(thread, least, wanted, director_.pace(least), is_racing);
  if (director_.on_allocation(wanted)) driver_.wake();
  return wanted;
}

void ConcurrentCollector::help(MutatorThread& thread, GoOn go_on) {
  cycles_.work(Generation::young, thread.copy_rooms, go_on);
  cycles_.work(Generation::old, thread.copy_rooms, go_on);
}

bool ConcurrentCollector::stall(MutatorThread& thread, os::FunctionRef<bool()> take) {
  const Counted counted(stalled_);
  std::unique_lock head(stall_queue_, std::defer_lock);
  {
    const SafeScope safe(runtime_.safepoints, thread);
    const os::Instant start = os::Clock::now();
    head.lock();
    pacer_.charge(os::Clock::now() - start);
  }
  using Wish = Driver::Wish;
  bool taken = take();
  // One thorough round may leave sparse regions, for want of room for their forwarding tables.
  for (const Wish wish : {Wish::young, Wish::thorough, Wish::thorough}) {
    if (taken) break;
    const Driver::Ticket ticket = driver_.ask(wish, "allocation stall");
    for (bool is_last_try = false; !taken && !is_last_try; taken = take()) {
      is_last_try = driver_.is_fulfilled(ticket);
      if (!is_last_try) pacer_.take_slice(thread);
    }
  }

  return taken;
}

void ConcurrentCollector::await_collection(MutatorThread& thread, Effort effort,
                                           std::string_view cause) {
  const Driver::Ticket ticket =
      driver_.ask(effort == Effort::thorough ? Driver::Wish::thorough : Driver::Wish::young, cause);
  const SafeScope safe(runtime_.safepoints, thread);
  driver_.await(ticket);
}

void ConcurrentCollector::on_pause() {
  for (MutatorThread* thread : runtime_.safepoints.threads())
    cycles_.relocator().retire(thread->copy_rooms);
}

bool ConcurrentCollector::was_missed(Offset object) const {
  const Space& space = runtime_.space;
  const RegionIndex at = space.geometry.region(object);
  return cycles_.step(space[at].is_old() ? Generation::old : Generation::young) ==
             Step::selecting &&
         object < space.geometry.start(at) + space[at].mark_top &&
         !space.live_map.is_marked(object);
}

}  // namespace tessera::runtime
