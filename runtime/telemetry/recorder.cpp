#include "runtime/telemetry/recorder.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "runtime/options/table.hpp"
#include "runtime/runtime.hpp"
#include "runtime/telemetry/text.hpp"

namespace tessera::runtime {
namespace {

using Step = CycleRecord::Step;

/// "2025-03-01_12-00-00", as in the JVM's names.
std::string time_for_name() {
  std::string time;
  text::append(time, text::Date{std::chrono::system_clock::now()});
  time.resize(time.find('.'));
  std::ranges::replace(time, 'T', '_');
  std::ranges::replace(time, ':', '-');
  return time;
}

/// The path is made absolute, because the host may change its folder before a rotation.
FileSettings settings_for(std::string_view pattern, const Options& options) {
  if (is_standard_stream(pattern)) return {std::string(pattern), options.log_size, 0};
  std::string path;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char code = pattern[at] == '%' ? pattern[++at] : '\0';
    if (code == 'p') {
      path += std::to_string(::getpid());
    } else if (code == 't') {
      path += time_for_name();
    } else {
      path += pattern[at];
    }
  }
  return {std::filesystem::absolute(path), options.log_size, options.log_files};
}

RegionCounts count_regions(const Space& space) {
  RegionCounts counts;
  space.for_each_region([&](RegionIndex at, const Region& region) {
    const RegionKind kind = region.kind;
    (kind == RegionKind::eden          ? counts.eden
     : kind == RegionKind::survivor    ? counts.survivor
     : kind == RegionKind::old         ? counts.old
     : kind == RegionKind::large_young ? counts.large_young
                                       : counts.large_old) += space.span_of(at);
  });
  return counts;
}

constinit thread_local os::Duration unrecorded_loss{};

}  // namespace

Recorder::Recorder(const Runtime& runtime) : runtime_(runtime) {
  const Options& options = runtime.options;
  if (!options.log.empty()) {
    log_.emplace("tessera-log", settings_for(options.log, options),
                 make_log_format(options, origin_, runtime.ledger.unavailable()));
  }
  if (!options.trace.empty()) {
    trace_.emplace("tessera-trace", settings_for(options.trace, options),
                   make_trace_format(options, origin_));
  }
}

Recorder::~Recorder() { log_counters(true); }

std::uint64_t Recorder::dropped_lines() const {
  return (log_ ? log_->dropped_lines() : 0) + (trace_ ? trace_->dropped_lines() : 0);
}

void Recorder::finish() {
  log_counters(true);
  if (log_) log_->stop();
  if (trace_) trace_->stop();
}

WorkerPool::Observer Recorder::pause_observer() {
  if (!is_on()) return {};
  return [this](const Shift& shift) {
    const std::scoped_lock lock(shifts_mutex_);
    if (!pause_) return;
    pause_->shifts.push_back(shift);
    pause_->cpu += shift.helper_cpu;
  };
}

WorkerPool::Observer Recorder::concurrent_observer(std::string_view name) {
  if (!trace_) return {};
  return [this, name](const Shift& shift) {
    trace_->push(WorkRecord{name, os::ThreadName::of_this_thread(), shift.start, shift.end});
  };
}

void Recorder::on_stopping() {
  if (is_on()) cpu_at_stop_ = os::CpuTime::of_this_thread();
}

void Recorder::on_stopped(const std::optional<os::ThreadName>& last_thread) {
  if (!is_on()) return;
  pause_ = PauseRecord();
  pause_->last_thread = last_thread;
  if (log_) pause_->before = count_regions(runtime_.space);
}

void Recorder::on_evacuated(const EvacuationPlan& plan, const EvacuationResult& result) {
  if (!pause_) return;
  if (!pause_->survival) pause_->survival = {plan.tenuring_threshold, plan.survivor_bytes};
  Survival& sum = *pause_->survival;
  std::ranges::transform(sum.ages, result.ages, sum.ages.begin(), std::plus());
  sum.copied_bytes += result.copied_bytes;
  sum.promoted_bytes += result.promoted_bytes;
  sum.failed |= result.failed;
}

void Recorder::on_resuming() {
  if (!log_) return;
  pause_->after = count_regions(runtime_.space);
  pause_->eden_budget = runtime_.allocator.budget();
}

void Recorder::on_resumed(const Event& pause, std::span<const Event> phases) {
  if (!pause_) return;
  PauseRecord record = *std::exchange(pause_, std::nullopt);
  record.cpu += os::CpuTime::of_this_thread() - cpu_at_stop_;
  record.pause = pause;
  record.phases.assign(phases.begin(), phases.end());
  const auto cycle = cycle_of(pause);
  record.number = cycle ? *cycle : collections_++;
  record.since_last = pause.start - std::exchange(last_pause_end_, record.time());
  push(std::move(record));
  for (const auto& phase : deferred_steps_) advance_cycle(phase, last_pause_end_, Step::is_aborted);
  deferred_steps_.clear();
  log_counters(false);
}

void Recorder::on_cycle(std::optional<std::string_view> phase) {
  if (pause_) {
    deferred_steps_.push_back(phase);
  } else if (is_on()) {
    advance_cycle(phase, os::Clock::now(), Step::ends);
  }
}

void Recorder::advance_cycle(std::optional<std::string_view> phase, os::Instant now, Step ending) {
  if (!cycle_ && !phase) return;
  const auto note = [&](Step step, os::Instant start) {
    push(CycleRecord{step, cycle_->number, cycle_->phase, start, now});
  };
  if (!cycle_) {
    cycle_ = {collections_++, now, {}, now};
    note(Step::begins, now);
  }
  if (!cycle_->phase.empty()) note(Step::phase_ends, cycle_->phase_start);
  cycle_->phase = phase.value_or("");
  cycle_->phase_start = now;
  if (!cycle_->phase.empty()) note(Step::phase_begins, now);
  if (!phase) {
    note(ending, cycle_->start);
    cycle_.reset();
  }
}

void Recorder::on_generation_start(Generation generation, std::string_view cause) {
  if (!is_on()) return;
  const os::Instant now = os::Clock::now();
  const Collected collected{generation, cause, runtime_.space.used_bytes()};
  push(generations_[index(generation)].emplace(
      CycleRecord{Step::begins, collections_++, {}, now, now, collected}));
}

void Recorder::on_generation_phase(Generation generation, const Event& ended, bool is_last) {
  std::optional<CycleRecord>& cycle = generations_[index(generation)];
  if (!cycle) return;
  const os::Instant now = ended.start + ended.duration;
  Collected& collected = *cycle->collected;
  push(CycleRecord{Step::phase_ends, cycle->number, ended.name, ended.start, now, collected});
  if (!is_last) return;
  const Space& space = runtime_.space;
  collected.used_after = space.used_bytes();
  collected.committed = space.geometry.bytes_of(space.frames.committed());
  const std::int64_t reclaimed = std::max(
      reclaimed_,
      static_cast<std::int64_t>(runtime_.allocator.allocated_bytes() - collected.used_after));
  collected.reclaimed = static_cast<std::size_t>(reclaimed - std::exchange(reclaimed_, reclaimed));
  push(CycleRecord{Step::ends, cycle->number, {}, cycle->start, now, collected});
  cycle.reset();
}

/// The JVM gives a pause inside a cycle that cycle's number, and readers rely on that.
std::optional<std::uint64_t> Recorder::cycle_of(const Event& pause) const {
  if (cycle_ && (pause.name == "remark" || pause.name == "cleanup")) return cycle_->number;
  const Generation generation =
      pause.name.starts_with("young") ? Generation::young : Generation::old;
  const auto& cycle = generations_[index(generation)];
  return cycle && pause.name != "census" ? std::optional(cycle->number) : std::nullopt;
}

void Recorder::on_time_lost(os::Duration lost) const {
  if (is_on()) unrecorded_loss += lost;
}

void Recorder::on_allocation_end() {
  if (!is_on() || unrecorded_loss == os::Duration()) return;
  const DelayRecord delay{os::ThreadName::of_this_thread(), os::Clock::now(),
                          std::exchange(unrecorded_loss, {})};
  if (log_) log_->push_merged(delay);
  if (trace_) trace_->push(delay);
}

void Recorder::log_counters(bool is_total) {
  const Ledger& ledger = runtime_.ledger;
  if (!log_ || !ledger.is_on()) return;
  Ledger::Accounts accounts = ledger.accounts();
  Ledger::Accounts none;  // At exit a pause may be under way, and using the member.
  Ledger::Accounts& logged = is_total ? none : logged_accounts_;
  logged.resize(accounts.size());
  CountersRecord record{os::Clock::now(), is_total, {}};
  for (std::size_t i = 0; i < accounts.size(); ++i) {
    os::Tallies gained;
    std::ranges::transform(accounts[i].tallies, logged[i].tallies, gained.begin(), std::minus());
    if (is_total || std::ranges::any_of(gained, std::identity(), &os::Tally::enabled)) {
      record.phases.push_back({accounts[i].phase, ledger.counts_of(gained)});
    }
  }
  logged = std::move(accounts);
  log_->push(std::move(record));
}

void Recorder::push(Record record) {
  if (log_ && trace_) trace_->push(record);
  (log_ ? log_ : trace_)->push(std::move(record));
}

}  // namespace tessera::runtime
