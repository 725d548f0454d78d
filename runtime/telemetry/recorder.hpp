#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <span>

#include "runtime/telemetry/ledger.hpp"
#include "runtime/telemetry/spool.hpp"

namespace tessera::runtime {

class Runtime;

/// Gathers what the log and the trace say, and hands it to their threads outside pauses. With
/// neither file it does nothing.
class Recorder {
 public:
  /// Throws std::system_error.
  explicit Recorder(const Runtime& runtime);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  [[nodiscard]] bool is_on() const { return log_ || trace_; }
  [[nodiscard]] std::uint64_t dropped_lines() const;

  /// Writes out what has been recorded, and ends the files.
  void finish();

  /// For the pool that works in pauses.
  WorkerPool::Observer pause_observer();
  /// For a pool whose jobs, called `name`, run beside the program.
  WorkerPool::Observer concurrent_observer(std::string_view name);

  // For a pause, in this order. Concurrent work is suspended for all but the first.
  void on_stopping();
  void on_stopped(const std::optional<os::ThreadName>& last_thread);
  void on_evacuated(const EvacuationPlan& plan, const EvacuationResult& result);
  void on_resuming();
  void on_resumed(const Event& pause, std::span<const Event> phases);

  /// Says that a cycle now does `phase`, which is empty while it waits for a pause, or with none
  /// that it is over. A cycle that ends in a pause was aborted. Call it in a pause, or from one
  /// thread that keeps pauses out.
  void on_cycle(std::optional<std::string_view> phase);

  // For a collector with a cycle for each generation, on the thread that makes all its pauses.
  void on_generation_start(Generation generation, std::string_view cause);
  void on_generation_phase(Generation generation, const Event& ended, bool is_last);

  /// The calling thread has lost this long to the collector, outside pauses. What it loses is
  /// recorded as one delay when it next finishes an allocation.
  void on_time_lost(os::Duration lost) const;
  void on_allocation_end();

 private:
  struct Cycle {
    std::uint64_t number;
    os::Instant start;
    std::string_view phase;
    os::Instant phase_start;
  };

  void advance_cycle(std::optional<std::string_view> phase, os::Instant now,
                     CycleRecord::Step ending);
  [[nodiscard]] std::optional<std::uint64_t> cycle_of(const Event& pause) const;
  void push(Record record);
  void log_counters(bool is_total);

  const Runtime& runtime_;
  const os::Instant origin_ = os::Clock::now();
  std::optional<Spool> log_;
  std::optional<Spool> trace_;

  std::optional<PauseRecord> pause_;
  std::mutex shifts_mutex_;  ///< Between a job's workers, which add to `pause_`.
  os::CpuTime cpu_at_stop_;
  os::Instant last_pause_end_ = origin_;
  /// A cycle's steps in a pause are written after it.
  os::Vector<std::optional<std::string_view>> deferred_steps_;
  std::optional<Cycle> cycle_;
  std::array<std::optional<CycleRecord>, 2> generations_;  ///< The starts of running cycles.
  std::int64_t reclaimed_ = 0;  ///< In all, by the last end of a generation's cycle.
  std::uint64_t collections_ = 0;
  Ledger::Accounts logged_accounts_;
};

}  // namespace tessera::runtime
