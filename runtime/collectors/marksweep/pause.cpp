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
      // A handler's store could fall between the reading of the written pages and their protection.
      std::optional<os::BlockedSignals> blocked;
      if (!is_full_) blocked.emplace();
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
  void give_roots_to_cycle(Entries which);
  void begin_cycle();
  void advance_cycle();
  void end_cycle();
  void protect_and_sweep();
  void resume();
  void conclude(bool has_collected);

  bool finish(Trace& trace, GoOn go_on) {
    collector_.marking_ = &trace;
    return trace.finish(crew_.markers(), go_on, [&](Word object, Word descriptor) {
      ++procedure_calls_;
      host_.call_procedure(object, descriptor);
    });
  }
  [[nodiscard]] bool is_asked_for_cycle() const { return request_.depth == Request::Depth::cycle; }
  [[nodiscard]] bool wants_major(Amount old) const {
    return is_asked_for_cycle() ||
           planner_.is_major_due(old, finalization_.finalizers.size(), wishes_);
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
  bool may_begin_cycle_ = false;
  bool has_begun_cycle_ = false;
  bool has_ended_cycle_ = false;
  std::size_t procedure_calls_ = 0;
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
  collector_.take_back_idle_spans();
  if (wishes_.tracks_writes && !space_.on_leak &&
      (collector_.collections >= untracked_collections || is_asked_for_cycle()))
    tracker_ = crew_.track_writes();

  is_full_ =
      request_.depth == Request::Depth::full || tracker_ == nullptr || !collector_.is_tracked_;
  if (!is_full_ && !cycle_) {
    const bool is_long = is_asked_for_cycle() || !planner_.is_full_short(old, wishes_);
    // Whether one is due will be known when the survivors have been counted.
    const Amount at_most{old.scanned + space_.counts.young, old.atomic};
    may_begin_cycle_ = is_long && wants_major(at_most) && crew_.start_marker();
    is_full_ = !may_begin_cycle_ && wants_major(old);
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
  name_as(is_full_ ? "full" : "young");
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
  if (is_full_ && due_before_ == 0) collector_.has_revived_procedures_ = false;
  host_.on(Step::mark_end);
  phase("references", [&] { process(trace_); });
  if (request_.inspect) (*request_.inspect)();

  report_.promoted = trace_.marked().total();
  report_.scanned += trace_.marked().scanned;
  if (is_full_) space_.counts.old = {};
  if (!is_full_) add({.promoted_bytes = report_.promoted});
  space_.counts.old += trace_.marked();
  if (cycle_) {
    cycle_time_ = phase("cycle", [&] {
      cycle_->written.grow_to(space_.pages.extent().end);
      for (const PageRun run : written_) cycle_->written.assign(run, true);
      give_roots_to_cycle(Entries::recent);
      if (crew_.has_run_dry() || planner_.is_behind(space_.counts.old)) advance_cycle();
    });
  } else if (may_begin_cycle_ && wants_major(space_.counts.old)) {
    cycle_time_ = phase("cycle", [&] { begin_cycle(); });
  }
  collector_.marking_ = nullptr;
  report_.protecting = phase("protect", [&] { protect_and_sweep(); });
  return true;
}

void Collector::Pause::gather_roots() {
  RootWords& roots = collector_.roots_;
  roots.clear();
  roots.begin_group(RootWords::Source::statics);
  const auto scan = [&](os::Range range) { roots.scan(range); };
  const auto for_each_static = [&](WrittenPages::Visit visit) {
    collector_.statics.for_each(wishes_.scans_libraries, [&](os::Range range) {
      report_.root_bytes += range.bytes;
      visit(range);
    });
  };
  // What an unwritten root points at is old already, and has been given to any cycle.
  is_full_ ? for_each_static(scan) : tracker_->read_roots(for_each_static, scan);
  const std::size_t static_bytes = roots.scanned_bytes();
  roots.begin_group(RootWords::Source::host);
  collector_.is_gathering_ = true;
  collector_.has_pushed_stacks_ = false;
  host_.push_roots();
  if (!collector_.has_pushed_stacks_) collector_.push_stacks();
  collector_.is_gathering_ = false;
  roots.begin_group(RootWords::Source::finalizers);
  finalization_.for_each_root(is_full_ ? Entries::all : Entries::recent,
                              [&](Word value) { roots.add(value); });
  report_.root_bytes += roots.scanned_bytes() - static_bytes;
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

/// An object that is kept only for a finalizer becomes old too. Its procedure may not survive being
/// called once that has run, as a young collection would do.
void Collector::Pause::process(Trace& trace) {
  const std::size_t calls = procedure_calls_;
  finalization_.process(trace, [&] { finish(trace, [] { return true; }); });
  collector_.has_revived_procedures_ |= procedure_calls_ != calls;
}

/// The entries are read again for the finalizers that this pause has made due.
void Collector::Pause::give_roots_to_cycle(Entries which) {
  crew_.cycle.shade_roots(collector_.roots_.words());
  finalization_.for_each_root(which, [&](Word value) { crew_.cycle.shade_root(value); });
}

void Collector::Pause::begin_cycle() {
  name_as("concurrent start");
  has_begun_cycle_ = true;
  cycle_ = Cycle();
  crew_.cycle.begin(Aim::cycle);
  crew_.cycle.add_special_kinds();
  RootWords& roots = collector_.roots_;
  collector_.statics.for_each(wishes_.scans_libraries, [&](os::Range range) { roots.scan(range); });
  give_roots_to_cycle(Entries::all);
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
  const bool was_intact =
      (is_full_ || collector_.is_tracked_) && !collector_.has_revived_procedures_;
  collector_.is_tracked_ = tracker_ != nullptr && was_intact &&
                           (cycle_ || planner_.prefers_young(space_.counts.old, wishes_));
  if (collector_.is_tracked_) {
    if (is_full_) tracker_->read();
    report_.protected_pages =
        tracker_->protect(is_major ? &Bits::traced : &Bits::old, cycle_.has_value());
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
    if (has_begun_cycle_) planner_.begin_cycle(report_.old);
    if (is_full_ || has_ended_cycle_) {
      planner_.learn_major(report_, has_ended_cycle_, wishes_);
      collector_.needs_release_ = true;
      collector_.needs_opening_ = std::exchange(collector_.has_protected_, false);
    }
    collector_.has_protected_ |= report_.protected_pages != 0;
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
