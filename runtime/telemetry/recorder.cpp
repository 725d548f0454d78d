#include "runtime/telemetry/recorder.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "os/standard_stream.hpp"
#include "runtime/telemetry/text.hpp"

namespace tessera::runtime {
namespace {

using Step = CycleRecord::Step;

/// The path is made absolute, because the host may change its folder before a rotation.
FileSettings settings_for(std::string_view pattern, const Options& options) {
  if (os::is_standard_stream(pattern)) return {std::string(pattern), options.log_size, 0};
  return {std::filesystem::absolute(text::file_name(pattern)), options.log_size, options.log_files};
}

constinit thread_local os::Duration unrecorded_loss{};

}  // namespace

Recorder::Recorder(const Options& options, PhaseCounters& counters, Listeners& listeners)
    : counters_(counters), listeners_(listeners) {
  counts_phases_ = counters.is_on();
  if (!options.log.empty()) {
    log_.emplace("tessera-log", settings_for(options.log, options),
                 make_log_format(options, origin_, counters.unavailable()));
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

Events::WorkObserver Recorder::pause_observer() {
  if (!wants_detail()) return {};
  return [this](const WorkerSpan& span) {
    const std::scoped_lock lock(spans_mutex_);
    if (is_in_pause_) worker_spans_.push_back(span);
  };
}

Events::WorkObserver Recorder::work_observer(std::string_view name) {
  if (!trace_) return {};
  return [this, name](const WorkerSpan& span) {
    trace_->push(WorkRecord{name, os::ThreadName::of_this_thread(), span.start, span.end});
  };
}

void Recorder::on_stopped() { is_in_pause_ = wants_detail(); }

void Recorder::on_resumed(PauseRecord&& record) {
  listeners_.publish(record.phases);
  listeners_.publish({&record.pause, 1});
  if (!std::exchange(is_in_pause_, false)) return;
  record.end = record.pause.start + record.pause.duration;
  record.worker_spans = std::exchange(worker_spans_, {});
  for (const WorkerSpan& span : record.worker_spans) record.cpu += span.helper_cpu;
  const auto cycle = cycle_of(record.pause);
  record.number = cycle ? *cycle : collections_++;
  record.since_last = record.pause.start - std::exchange(last_pause_end_, record.end);
  push(std::move(record));
  for (const auto& phase : deferred_steps_) advance_cycle(phase, last_pause_end_, Step::is_aborted);
  deferred_steps_.clear();
  log_counters(false);
}

void Recorder::on_cycle(std::optional<std::string_view> phase) {
  if (is_in_pause_) {
    deferred_steps_.push_back(phase);
  } else if (wants_detail()) {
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

void Recorder::on_generation_start(Generation generation, std::string_view cause, Usage usage) {
  if (!wants_detail()) return;
  const os::Instant now = os::Clock::now();
  const Collected collected{generation, cause, usage.used};
  push(generations_[index(generation)].emplace(
      CycleRecord{Step::begins, collections_++, {}, now, now, collected}));
}

void Recorder::on_generation_phase(Generation generation, const Event& ended,
                                   std::optional<Usage> at_end) {
  std::optional<CycleRecord>& cycle = generations_[index(generation)];
  if (!cycle) return;
  const os::Instant now = ended.start + ended.duration;
  Collected& collected = *cycle->collected;
  push(CycleRecord{Step::phase_ends, cycle->number, ended.name, ended.start, now, collected});
  if (!at_end) return;
  collected.used_after = at_end->used;
  collected.committed = at_end->committed;
  const std::int64_t reclaimed =
      std::max(reclaimed_, static_cast<std::int64_t>(at_end->allocated - collected.used_after));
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

void Recorder::on_time_lost(os::Duration lost) {
  if (wants_detail()) unrecorded_loss += lost;
}

void Recorder::on_allocation_end() {
  if (!wants_detail() || unrecorded_loss == os::Duration()) return;
  const DelayRecord delay{os::ThreadName::of_this_thread(), os::Clock::now(),
                          std::exchange(unrecorded_loss, {})};
  if (log_) log_->push_merged(delay);
  if (trace_) trace_->push(delay);
}

void Recorder::log_counters(bool is_total) {
  if (!log_ || !counters_.is_on()) return;
  PhaseCounters::Accounts accounts = counters_.accounts();
  PhaseCounters::Accounts none;  // At exit a pause may be under way, and using the member.
  PhaseCounters::Accounts& logged = is_total ? none : logged_accounts_;
  logged.resize(accounts.size());
  CountersRecord record{os::Clock::now(), is_total, {}};
  for (std::size_t i = 0; i < accounts.size(); ++i) {
    os::Tallies gained;
    std::ranges::transform(accounts[i].tallies, logged[i].tallies, gained.begin(), std::minus());
    if (is_total || std::ranges::any_of(gained, std::identity(), &os::Tally::enabled)) {
      record.phases.push_back({accounts[i].phase, counters_.counts_of(gained)});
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
