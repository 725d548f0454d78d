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

}  // namespace

Recorder::Recorder(const Options& options, PhaseCounters& counters, Listeners& listeners,
                   std::string_view collector)
    : counters_(counters), listeners_(listeners) {
  counts_phases_ = counters.is_on();
  if (!options.log.empty()) {
    log_.emplace("tessera-log", settings_for(options.log, options),
                 make_log_format(options, origin_, counters.unavailable(), collector));
  }
  if (!options.trace.empty()) {
    trace_.emplace("tessera-trace", settings_for(options.trace, options),
                   make_trace_format(options, origin_, collector));
  }
}

Recorder::~Recorder() {
  end_unfinished_cycles();
  log_counters(true);
}

/// Other tools count a cycle's pauses only once they have seen its end.
void Recorder::end_unfinished_cycles() {
  const os::Instant now = os::Clock::now();
  advance_cycle(std::nullopt, now, Step::is_aborted);
  for (const Generation generation : {Generation::young, Generation::old}) {
    std::optional<GenerationCycle>& cycle = generations_[index(generation)];
    if (!cycle) continue;
    cycle->start.collected->is_unfinished = true;
    end_generation(generation, now, last_usage_);
  }
}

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
  record.live_bytes = std::exchange(live_bytes_, std::nullopt);
  record.judged = std::exchange(judged_, {});
  record.number = file_under_cycle(record.pause);
  last_usage_ = {record.pause.used_after, record.pause.committed};
  record.since_last = record.pause.start - std::exchange(last_pause_end_, record.end);
  push(std::move(record));
  for (const auto& phase : deferred_steps_) advance_cycle(phase, last_pause_end_, Step::is_aborted);
  deferred_steps_.clear();
  log_counters(false);
}

void Recorder::on_live_set(std::size_t bytes) {
  if (is_in_pause_) live_bytes_ = bytes;
}

void Recorder::on_judged(const JudgedRegion& region) {
  if (is_in_pause_) judged_.push_back(region);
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
  for (std::optional<GenerationCycle>& other : generations_) {
    if (other) other->needs_recap = true;
  }
  const CycleRecord start{Step::begins, collections_++, {}, now, now, collected};
  generations_[index(generation)] = GenerationCycle{start};
  push(start);
}

void Recorder::on_generation_phase(Generation generation, const Event& ended,
                                   std::optional<Usage> at_end) {
  const std::optional<GenerationCycle>& cycle = generations_[index(generation)];
  if (!cycle) return;
  const os::Instant now = ended.start + ended.duration;
  add_part(generation, {ended.name, ended.duration, false});
  push(CycleRecord{Step::phase_ends, cycle->start.number, ended.name, ended.start, now,
                   cycle->start.collected});
  if (at_end) end_generation(generation, now, *at_end);
}

void Recorder::on_generations_marked(std::size_t live_bytes) {
  auto& [young, old] = generations_;
  if (auto& cycle = old ? old : young) cycle->start.collected->live_bytes = live_bytes;
}

void Recorder::add_part(Generation generation, CyclePart part) {
  GenerationCycle& cycle = *generations_[index(generation)];
  if (auto& other = generations_[1 - index(generation)]) other->needs_recap = true;
  const auto earlier = std::ranges::find(cycle.parts, part.name, &CyclePart::name);
  const bool is_repeated = earlier != cycle.parts.end();
  cycle.needs_recap |= is_repeated;
  if (is_repeated && !part.is_pause) {
    earlier->duration += part.duration;
  } else {
    cycle.parts.push_back(part);
  }
}

void Recorder::end_generation(Generation generation, os::Instant now, Usage usage) {
  GenerationCycle cycle = *std::exchange(generations_[index(generation)], std::nullopt);
  if (auto& other = generations_[1 - index(generation)]) other->needs_recap = true;
  Collected collected = *cycle.start.collected;
  collected.used_after = usage.used;
  collected.committed = usage.committed;
  const std::int64_t reclaimed =
      std::max(reclaimed_, static_cast<std::int64_t>(usage.allocated - usage.used));
  collected.reclaimed = static_cast<std::size_t>(reclaimed - std::exchange(reclaimed_, reclaimed));
  CycleRecord end{Step::ends, cycle.start.number, {}, cycle.start.start, now, collected};
  if (cycle.needs_recap) end.recap = std::move(cycle.parts);
  push(std::move(end));
}

/// Returns its number. The JVM gives a pause inside a cycle that cycle's, and readers rely on that.
std::uint64_t Recorder::file_under_cycle(const Event& pause) {
  if (cycle_ && (pause.name == "remark" || pause.name == "cleanup")) return cycle_->number;
  const Generation generation =
      pause.name.starts_with("young") ? Generation::young : Generation::old;
  const auto& cycle = generations_[index(generation)];
  const bool is_step = pause.name.ends_with("mark start") || pause.name.ends_with("mark end") ||
                       pause.name.ends_with("relocate start");
  if (!cycle || !is_step) return collections_++;
  add_part(generation, {pause.name, pause.duration, true});
  return cycle->start.number;
}

void Recorder::on_delayed(const Delays& lost, os::Instant since) {
  const DelayRecord delay{os::ThreadName::of_this_thread(), since, os::Clock::now(), lost};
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
