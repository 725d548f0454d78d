// A collection. Each is one pause, and to the host each looks like a whole one of libgc's.
//
//  1. Finish sweeping, and start any thread of the collector's that the pause will need.
//  2. Suspend the marker, stop the program, and gather the roots.
//  3. Mark. A full collection traces everything. A young one makes old whatever the roots and the
//     old objects on written pages lead to.
//  4. Clear links, and make finalizers due.
//  5. If a cycle is under way or due, give it the roots and the written pages, and try to end it.
//  6. Protect the pages that hold old objects, and sweep the spans that threads own.
//  7. Resume the program. Sweep what was young, or leave a major sweep to the allocator.
#include <csignal>
#include <cstring>

#include "os/host_state.hpp"
#include "runtime/collectors/marksweep/collector.hpp"

namespace tessera::runtime::marksweep {

class Collector::Pause : PauseAccount {
 public:
  Pause(Collector& collector, const Request& request)
      : PauseAccount(collector.host_.events()), collector_(collector), request_(request) {}

  bool run() {
    prepare();
    bool has_collected = false;
    with_libraries_still([&] {
      stop();
      has_collected = work();
      resume();
    });
    conclude(has_collected);
    return has_collected;
  }

 private:
  void prepare();
  void stop();
  bool work();
  void gather_roots();
  bool mark();
  void process(Trace& trace);
  void begin_cycle();
  void advance_cycle();
  void end_cycle();
  void protect_and_sweep();
  void resume();
  void conclude(bool has_collected);

  bool finish(Trace& trace, GoOn go_on) {
    collector_.marking_ = &trace;
    return trace.finish(crew_.markers(), go_on, [&](Word object, Word descriptor) {
      host_.call_procedure(object, descriptor);
    });
  }
  [[nodiscard]] RegionCounts regions() const;

  Collector& collector_;
  const Request& request_;
  Host& host_ = collector_.host_;
  Space& space_ = collector_.space;
  Planner& planner_ = collector_.planner;
  Finalization& finalization_ = collector_.finalization;
  Trace& trace_ = collector_.trace_;
  std::optional<Cycle>& cycle_ = collector_.cycle_;
  Crew& crew_ = collector_.crew();
  const Wishes wishes_ = host_.wishes();
  const std::size_t due_before_ = finalization_.due.size();

  WrittenPages* tracker_ = nullptr;
  std::span<const PageRun> written_;
  bool is_full_ = false;
  bool begins_cycle_ = false;
  bool has_ended_cycle_ = false;
  os::Duration cycle_time_{};
  os::CpuTime cpu_before_;
  Planner::Report report_;
};

void Collector::Pause::prepare() {
  // A heap that is smaller than this is marked before another thread would be of use.
  constexpr std::size_t parallel_bytes = 4 * mib;
  // The program's first collections tell whether there will be enough of them to repay tracking.
  constexpr std::uint64_t untracked_collections = 1;
  const Amount old = space_.counts.old;
  space_.finish_sweeping();
  collector_.central_.for_each([&](Cursor& cursor) { space_.retire(cursor); });
  if (wishes_.tracks_writes && !space_.on_leak &&
      (collector_.collections >= untracked_collections || request_.depth == Request::Depth::cycle))
    tracker_ = crew_.track_writes();

  is_full_ =
      request_.depth == Request::Depth::full || tracker_ == nullptr || !collector_.is_tracked_;
  if (!is_full_ && !cycle_) {
    const bool is_asked = request_.depth == Request::Depth::cycle;
    if (is_asked || planner_.is_major_due(old, finalization_.finalizers.size(), wishes_)) {
      begins_cycle_ = (is_asked || !planner_.is_full_short(old, wishes_)) && crew_.start_marker();
      is_full_ = !begins_cycle_;
    }
  }
  crew_.suspension.begin();
  if (old.scanned + space_.counts.young >= parallel_bytes) crew_.start_workers();
  if (is_full_) collector_.drop_cycle();
}

/// In the units of the log, which knows heaps by their regions.
RegionCounts Collector::Pause::regions() const {
  return {.eden = space_.counts.young / logged_region_bytes,
          .old = space_.counts.old.total() / logged_region_bytes};
}

void Collector::Pause::stop() {
  Event& event = record_.pause;
  name_as(is_full_ ? "full" : begins_cycle_ ? "concurrent start" : "young");
  event.cause = request_.cause;
  event.id = collector_.collections;
  event.used_before = space_.counts.old.total() + space_.counts.young;
  record_.before = regions();
  if (events_.wants_detail()) cpu_before_ = os::CpuTime::of_this_thread();
  host_.on(Step::stopping);
  event.start = os::Clock::now();
  collector_.world.stop([&](const Thread& thread) { host_.on(Step::thread_stopped, thread); });
  event.time_to_stop = os::Clock::now() - event.start;
  events_.on_stopped();
  host_.on(Step::stopped);
}

bool Collector::Pause::work() {
  host_.on(Step::mark_start);
  trace_.begin(is_full_ ? Aim::full : Aim::young);
  collector_.marking_ = &trace_;
  const bool was_dry = crew_.has_run_dry();
  phase("roots", [&] { gather_roots(); });
  if (!is_full_) phase("written pages", [&] { written_ = tracker_->read(); });
  bool is_marked = false;
  report_.marking = phase("mark", [&] { is_marked = mark(); });
  if (!is_marked) {
    collector_.marking_ = nullptr;
    space_.clear_traced();
    return false;
  }
  ++collector_.collections;
  host_.on(Step::mark_end);
  phase("references", [&] { process(trace_); });
  if (request_.inspect) (*request_.inspect)();

  report_.promoted = trace_.marked().total();
  report_.scanned += trace_.marked().scanned;
  if (is_full_) space_.counts.old = {};
  space_.counts.old += trace_.marked();
  if (begins_cycle_) begin_cycle();
  if (cycle_) {
    cycle_time_ = phase("cycle", [&] {
      cycle_->written.grow_to(space_.pages.extent().end);
      for (const PageRun run : begins_cycle_ ? std::span<const PageRun>() : written_)
        cycle_->written.assign(run, true);
      crew_.cycle.shade_roots(collector_.roots_.words());
      for (std::size_t i = due_before_; i < finalization_.due.size(); ++i)
        crew_.cycle.shade_root(finalization_.due[i].key);
      if (!begins_cycle_ && (was_dry || planner_.is_behind(space_.counts.old))) advance_cycle();
    });
  }
  collector_.marking_ = nullptr;
  phase("protect", [&] { protect_and_sweep(); });
  return true;
}

void Collector::Pause::gather_roots() {
  RootWords& roots = collector_.roots_;
  roots.clear();
  roots.begin_group(RootWords::Source::statics);
  collector_.statics.for_each(wishes_.scans_libraries, [&](os::Range range) { roots.scan(range); });
  roots.begin_group(RootWords::Source::host);
  collector_.is_gathering_ = true;
  collector_.has_pushed_stacks_ = false;
  host_.push_roots();
  if (!collector_.has_pushed_stacks_) collector_.push_stacks();
  collector_.is_gathering_ = false;
  roots.begin_group(RootWords::Source::finalizers);
  finalization_.for_each_root(is_full_ || begins_cycle_ ? Entries::all : Entries::recent,
                              [&](Word value) { roots.add(value); });
  report_.root_bytes = roots.scanned_bytes();
}

bool Collector::Pause::mark() {
  for (const PageRun run : written_) report_.scanned += trace_.rescan(run);
  trace_.add_special_kinds();
  trace_.shade_roots(collector_.roots_.words());
  // A young marking that was given up would leave old objects that point to young ones.
  const auto gives_up = is_full_ ? request_.gives_up : nullptr;
  const pthread_t caller = ::pthread_self();
  return finish(
      trace_, [&] { return gives_up == nullptr || ::pthread_self() != caller || gives_up() == 0; });
}

void Collector::Pause::process(Trace& trace) {
  finalization_.process(trace, [&] { finish(trace, [] { return true; }); });
}

void Collector::Pause::begin_cycle() {
  cycle_.emplace();
  crew_.cycle.begin(Aim::cycle);
  crew_.cycle.add_special_kinds();
  events_.on_cycle("mark");
}

/// Every live object is old now, so the cycle is over if it can run dry before the program resumes.
void Collector::Pause::advance_cycle() {
  Trace& trace = crew_.cycle;
  // A marker that has work left would only be given the same pages again.
  if (!crew_.has_run_dry()) {
    const os::Instant deadline = os::Clock::now() + wishes_.pause / 2;
    if (!trace.drain(crew_.markers(), [&] { return os::Clock::now() < deadline; })) return;
  }
  cycle_->written.for_each_run(space_.pages.extent(), [&](PageRun run) { trace.rescan(run); });
  cycle_->written.clear();
  trace.add_special_kinds();

  // Each attempt leaves the marker less than the last, unless the program outruns it. Then they
  // grow longer, and in the end pass the goal.
  constexpr std::size_t patient_attempts = 8;
  constexpr std::size_t most_doublings = 20;
  const std::size_t attempt = cycle_->attempts++;
  const os::Duration limit =
      attempt < patient_attempts
          ? wishes_.pause * static_cast<int>(attempt + 1) / static_cast<int>(2 * patient_attempts)
          : wishes_.pause * (1 << std::min(attempt - patient_attempts, most_doublings));
  const os::Instant deadline =
      attempt >= wishes_.most_attempts ? os::Instant::max() : os::Clock::now() + limit;
  if (finish(trace, [&] { return os::Clock::now() < deadline; })) end_cycle();
}

void Collector::Pause::end_cycle() {
  process(crew_.cycle);
  space_.counts.old = crew_.cycle.marked();
  for (const Word address : cycle_->freed) {
    const Object object = space_.layout().find(address);
    if (!object) continue;
    if (!object.is(&Bits::traced)) space_.counts.old.of(object.page.scan) += object.bytes;
    space_.free(object);
  }
  cycle_.reset();
  crew_.rest_marker();
  has_ended_cycle_ = true;
  name_as("remark");
  events_.on_cycle("");
}

void Collector::Pause::protect_and_sweep() {
  const bool is_major = is_full_ || has_ended_cycle_;
  const bool was_intact = is_full_ || collector_.is_tracked_;
  collector_.is_tracked_ = tracker_ != nullptr && was_intact &&
                           (cycle_ || planner_.prefers_young(space_.counts.old, wishes_));
  if (collector_.is_tracked_) {
    if (is_full_) tracker_->read();
    report_.protected_pages = tracker_->protect(is_major ? &Bits::traced : &Bits::old);
  }
  if (is_major) {
    space_.pages.blacklist((is_full_ ? trace_ : crew_.cycle).suspects());
    space_.begin_major_sweep();
    events_.on_live_set(space_.counts.old.total());
  }
  for (const Thread* const thread : collector_.world.threads())
    thread->cursors.for_each([&](const Cursor& cursor) { space_.sweep_owned(cursor); });

  Space::Counts& counts = space_.counts;
  report_.allocated = counts.since_collection;
  counts.before_collection += counts.since_collection;
  counts.young = counts.since_collection = counts.freed = 0;
}

void Collector::Pause::resume() {
  host_.on(Step::resuming);
  collector_.world.resume([&](const Thread& thread) { host_.on(Step::thread_resumed, thread); });
  record_.pause.duration = os::Clock::now() - start();
  host_.on(Step::resumed);
}

void Collector::Pause::conclude(bool has_collected) {
  Event& event = record_.pause;
  report_.old = space_.counts.old;
  report_.finalizers = finalization_.finalizers.size();
  report_.running = start() - collector_.last_pause_end_;
  report_.pause = event.duration - cycle_time_;
  collector_.last_pause_end_ = start() + event.duration;
  if (has_collected) {
    host_.on(Step::reclaim_start);
    space_.sweep_recent();
    finalization_.age();
    if (!is_full_) planner_.learn_young(report_, wishes_);
    if (is_full_ || has_ended_cycle_) {
      planner_.learn_major(report_, has_ended_cycle_, wishes_);
      collector_.needs_release_ = true;
    }
    collector_.put_off_ = 0;
  }
  if (is_full_) collector_.full_time += event.duration;

  event.used_after = space_.counts.old.total() + space_.counts.young;
  event.committed = std::max(space_.pages.committed_bytes(), event.used_before);
  record_.after = regions();
  record_.eden_budget =
      planner_.budget(space_.counts.old, collector_.is_tracked_, wishes_) / logged_region_bytes;
  if (events_.wants_detail()) record_.cpu = os::CpuTime::of_this_thread() - cpu_before_;
  events_.on_resumed(std::move(record_));
  if (has_ended_cycle_) events_.on_cycle(std::nullopt);
  crew_.suspension.end();
  if (cycle_) crew_.wake_marker();

  if (!has_collected) return;
  for (std::size_t i = due_before_; i < finalization_.due.size(); ++i)
    host_.on_due(finalization_.due[i].key);
  host_.on(Step::reclaim_end);
  host_.on(Step::end);
}

namespace {

/// The collector's frames are full of addresses, which would show through the unused parts of the
/// program's next frames.
[[gnu::noinline]] void wipe_dead_frames() {
  std::array<std::byte, 4 * kib> dead;
  ::explicit_bzero(dead.data(), dead.size());
}

}  // namespace

bool Collector::collect_from(Word top, const Request& request) {
  const os::HostState host;
  notice_fork();
  // A thread that the host has not registered has its stack scanned when it collects.
  const std::unique_ptr<Thread> stranger(World::current() == nullptr ? new Thread : nullptr);
  Thread& caller = stranger ? *stranger : *World::current();
  if (stack_t alternate; ::sigaltstack(nullptr, &alternate) == 0 && alternate.ss_size != 0)
    caller.alternate = {reinterpret_cast<Word>(alternate.ss_sp), alternate.ss_size};
  const Word blocked_at = std::exchange(caller.top, top);
  caller_ = &caller;
  host_.on(Step::start);
  const bool has_collected = Pause(*this, request).run();
  caller.top = blocked_at;
  return has_collected;
}

bool Collector::collect(const Request& request) {
  if (!host_.wishes().collects || (request.gives_up != nullptr && request.gives_up() != 0))
    return false;
  const SavedRegisters registers;
  const bool has_collected = collect_from(registers.address(), request);
  wipe_dead_frames();
  return has_collected;
}

}  // namespace tessera::runtime::marksweep
