#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "runtime/events/events.hpp"
#include "runtime/telemetry/listeners.hpp"
#include "runtime/telemetry/phase_counters.hpp"
#include "runtime/telemetry/record_queue.hpp"
#include "tessera/options.hpp"

namespace tessera::runtime {

/// Receives a heap's events, and hands them to its listeners, its counters, its log and its trace.
class Recorder final : public Events {
 public:
  /// Throws std::system_error. `collector` names one that no option does, and lasts for good.
  Recorder(const Options& options, PhaseCounters& counters, Listeners& listeners,
           std::string_view collector = {});
  ~Recorder() override;

  [[nodiscard]] bool wants_detail() const override { return log_ || trace_; }
  [[nodiscard]] std::uint64_t dropped_lines() const;

  /// Writes out what has been recorded, and ends the files.
  void finish();

  /// For the pool that works in pauses.
  WorkObserver pause_observer();
  void on_delayed(const Delays& lost, os::Instant since) override;

 private:
  WorkObserver work_observer(std::string_view name) override;
  void on_stopped() override;
  void on_resumed(PauseRecord&& record) override;
  void on_live_set(std::size_t bytes) override;
  void on_judged(const JudgedRegion& region) override;
  void on_concurrent_phase(const Event& ended) override { listeners_.publish({&ended, 1}); }
  void on_cycle(std::optional<std::string_view> phase) override;
  void on_generation_start(Generation generation, std::string_view cause, Usage usage) override;
  void on_generation_phase(Generation generation, const Event& ended,
                           std::optional<Usage> at_end) override;
  void on_generations_marked(std::size_t live_bytes) override;
  std::string_view enter_phase(std::string_view phase) noexcept override {
    return counters_.enter(phase);
  }

  struct Cycle {
    std::uint64_t number;
    os::Instant start;
    std::string_view phase;
    os::Instant phase_start;
  };

  struct GenerationCycle {
    CycleRecord start;
    os::Vector<CyclePart> parts{};
    bool needs_recap = false;
  };

  void advance_cycle(std::optional<std::string_view> phase, os::Instant now,
                     CycleRecord::Step ending);
  std::uint64_t file_under_cycle(const Event& pause);
  void add_part(Generation generation, CyclePart part);
  void end_generation(Generation generation, os::Instant now, Usage usage);
  void end_unfinished_cycles();
  void push(Record record);
  void log_counters(bool is_total);

  PhaseCounters& counters_;
  Listeners& listeners_;
  const os::Instant origin_ = os::Clock::now();
  std::optional<RecordQueue> log_;
  std::optional<RecordQueue> trace_;

  bool is_in_pause_ = false;
  std::mutex spans_mutex_;  ///< Between a job's workers, which add to the next.
  os::Vector<WorkerSpan> worker_spans_;
  std::optional<std::size_t> live_bytes_;
  os::Vector<JudgedRegion> judged_;
  Usage last_usage_;  ///< After the last pause, without `allocated`.
  os::Instant last_pause_end_ = origin_;
  /// A cycle's steps in a pause are written after it.
  os::Vector<std::optional<std::string_view>> deferred_steps_;
  std::optional<Cycle> cycle_;
  std::array<std::optional<GenerationCycle>, 2> generations_;
  std::int64_t reclaimed_ = 0;  ///< In all, by the last end of a generation's cycle.
  std::uint64_t collections_ = 0;
  PhaseCounters::Accounts logged_accounts_;
};

}  // namespace tessera::runtime
