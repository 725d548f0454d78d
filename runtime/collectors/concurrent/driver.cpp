#include "runtime/collectors/concurrent/driver.hpp"

namespace tessera::runtime::concurrent {
namespace {

constexpr std::array generations{Generation::young, Generation::old};
/// A worker changes generation this often, so that one core is enough to run both cycles.
constexpr os::Duration quantum = std::chrono::microseconds(500);

}  // namespace

Driver::Driver(const HeapParts& heap, Cycles& cycles, Director& director, Pacer& pacer)
    : heap_(heap),
      cycles_(cycles),
      director_(director),
      pacer_(pacer),
      shared_cpus_(heap.options.gc_cpus.empty() ? os::CpuSet::of_this_thread().size() : SIZE_MAX),
      pool_("tessera-cycle", heap.gang.limit(), WorkerPool::Sizing::always_all,
            heap.space.topology),
      thread_("tessera-cycle", [this] { return step(); }) {
  pool_.observe(heap.events.work_observer("cycle work"));
}

Driver::Ticket Driver::ask(Request request, std::string_view cause) {
  std::unique_lock lock(mutex_);
  RequestCounts& counts = of(request);
  const std::uint64_t number = counts.asked = counts.started + 1;
  counts.cause = cause;
  if (request == Request::thorough && cause != idle_cause) last_urgent_ = number;
  lock.unlock();
  wake();
  return {request, number};
}

void Driver::inspect(os::FunctionRef<void()> look, Between when) {
  const std::scoped_lock lock(inspectors_);
  inspection_time_ = when;
  inspection_ = &look;
  wake();
  ended_.await([&] { return inspection_ == nullptr; });
}

void Driver::wake() {
  woken_ = true;
  heap_.suspension.changed.notify_all();
  thread_.wake();
}

void Driver::stop() {
  stopping_ = true;
  wake();
  thread_.stop();
}

bool Driver::step() {
  const PhaseScope counted(heap_.events, "cycle");
  woken_ = false;
  const auto is_idle = [&](Generation each) { return cycles_.step(each) == Step::idle; };
  if (const auto* look = inspection_.load();
      look != nullptr &&
      (inspection_time_ == Between::steps || std::ranges::all_of(generations, is_idle))) {
    (*look)();
    inspection_ = nullptr;
    ended_.notify_all();
  }
  if (is_idle(Generation::young)) start_what_is_due();
  std::array<bool, 2> running{};
  for (const Generation generation : generations) {
    const Step next = cycles_.step(generation);
    if (next == Step::idle || breakpoints[index(generation)].holds_at(next)) continue;
    running[index(generation)] = true;
    if (!cycles_.advance(generation)) continue;
    if (cycles_.step(generation) == Step::idle) on_end(generation);
    return true;
  }
  if (running[0] || running[1]) {
    work(running);
  } else {
    thread_.sleep_until(os::Instant::max());
  }
  return true;
}

void Driver::start_what_is_due() {
  const bool old_is_idle = cycles_.step(Generation::old) == Step::idle;
  std::unique_lock lock(mutex_);
  if (thorough_ == Thorough::no && of(Request::thorough).are_waiting()) {
    ++of(Request::thorough).started;
    thorough_cause_ = of(Request::thorough).cause;
    thorough_ = Thorough::promoting;
    lock.unlock();
    return start(thorough_cause_, false, true);
  }
  if (thorough_ == Thorough::waiting && old_is_idle) {
    thorough_ = Thorough::major;
    thorough_young_ = of(Request::young).started + 1;
    lock.unlock();
    return start(thorough_cause_, true, true);
  }
  const bool wants_major = old_is_idle && of(Request::major).are_waiting();
  const bool is_requested = wants_major || of(Request::young).are_waiting();
  if (!is_requested && has_stalls()) return;
  const auto cause =
      is_requested ? of(wants_major ? Request::major : Request::young).cause : director_.due();
  lock.unlock();
  if (cause) start(*cause, old_is_idle && (wants_major || director_.old_is_due()), false);
}

void Driver::start(std::string_view cause, bool major, bool thorough) {
  {
    const std::scoped_lock lock(mutex_);
    ++of(Request::young).started;
    if (major) ++of(Request::major).started;
  }
  using Aim = Selector::Aim;
  director_.on_start(major);
  cycles_.start(cause, major,
                thorough && !major       ? Aim::promoting
                : thorough               ? (cause == stall_cause ? Aim::desperate : Aim::thorough)
                : director_.is_crowded() ? Aim::crowded
                                         : Aim::usual);
}

void Driver::on_end(Generation generation) {
  const bool is_young = generation == Generation::young;
  if (!is_young) director_.on_old_marked(cycles_.live_bytes(generation));
  director_.on_end(generation, os::Duration(worked_[index(generation)].exchange(0)));
  if (is_young && thorough_ == Thorough::promoting) thorough_ = Thorough::waiting;
  // Either half of a major cycle may end first.
  const bool ends_thorough = thorough_ == Thorough::major &&
                             cycles_.step(Generation::old) == Step::idle &&
                             (cycles_.step(Generation::young) == Step::idle ||
                              of(Request::young).started > thorough_young_);
  heap_.events.update([&](Statistics& statistics) {
    ++(is_young ? statistics.young_collections : statistics.marking_cycles);
    if (!is_young) statistics.live_bytes = cycles_.live_bytes(generation);
    if (!ends_thorough) return;
    ++statistics.full_collections;
    statistics.live_bytes = cycles_.live_at_major();  // Pins may have kept a region young.
  });
  ++of(is_young ? Request::young : Request::major).ended;
  if (ends_thorough) {
    thorough_ = Thorough::no;
    ++of(Request::thorough).ended;
  }
  pacer_.release();
  ended_.notify_all();
}

/// Whether some thread may be waiting for a cycle.
bool Driver::is_hurried() const {
  return is_awaited(Request::young) || of(Request::thorough).ended < last_urgent_;
}

/// With no core to spare, workers leave them all to a program that will do the work in short
/// slices. It will if its allocation has started the cycle, since it is paced, or if it is helping.
os::CoreSharing::Share Driver::share_of_core(os::Instant now) {
  constexpr os::Duration lately = std::chrono::milliseconds(20);  // Some turns of the scheduler.
  if (is_helped_ && is_helped_.exchange(false)) last_helped_ = now;
  const bool was_asked_for = is_awaited(Request::major) || is_awaited(Request::thorough);
  return heap_.safepoints.attached() >= shared_cpus_ &&
                 (!was_asked_for || now - last_helped_.load() < lately)
             ? os::CoreSharing::Share::none
             : os::CoreSharing::Share::fair;
}

void Driver::work(std::array<bool, 2> running) {
  Suspension& suspension = heap_.suspension;
  const Suspension::Member member(suspension);
  const auto any = [&](auto&& holds) {
    return std::ranges::any_of(
        generations, [&](Generation each) { return running[index(each)] && holds(each); });
  };
  const auto may_go_on = [&] { return !suspension.is_requested() && !woken_ && !stopping_; };
  const auto is_over = [&] {
    return !may_go_on() || any([&](Generation each) { return cycles_.can_advance(each); });
  };
  const bool hurried = is_hurried();
  pool_.run(director_.workers(hurried), [&](WorkerId worker) {
    CopyBuffers buffers;
    os::CoreSharing sharing;
    for (std::size_t turn = index(worker); !is_over(); ++turn) {
      const Generation generation = generations[turn % 2];
      if (running[index(generation)] && cycles_.has_work(generation)) {
        const os::Instant start = os::Clock::now();
        const os::CpuTime cpu = os::CpuTime::of_this_thread();
        const os::CoreSharing::Share share = share_of_core(start);
        cycles_.work(generation, buffers, [&] {
          const os::Instant now = os::Clock::now();
          if (!hurried && may_go_on()) sharing.offer_core(share, now);
          return may_go_on() && now < start + quantum;
        });
        worked_[index(generation)] += (os::CpuTime::of_this_thread() - cpu).total.count();
      } else {
        suspension.changed.await([&] {
          return is_over() || any([&](Generation each) { return cycles_.has_work(each); });
        });
      }
    }
    // What let this worker leave may no longer hold, and the others must not wait for it.
    woken_ = true;
    suspension.changed.notify_all();
    cycles_.relocator().retire(buffers);
  });
}

}  // namespace tessera::runtime::concurrent
