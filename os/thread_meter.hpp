// Keeping any number of threads counted, with few of the host's descriptors.
#pragma once

#include <ctime>
#include <optional>

#include "os/clock.hpp"
#include "os/counters.hpp"

namespace tessera::os {

/// Finds room for counters' descriptors. The host's table is the quickest to read, but the
/// process's counters take only a small share of it. The rest go in tables of their own, as many as
/// need be. It and its leases are for one thread at a time.
class CounterTables {
  struct Table {
    FileThread thread;
    std::size_t taken = 0;
  };

 public:
  enum class Host : bool { has_room, is_full };

  class Lease {
   public:
    Lease(CounterTables& tables, std::size_t descriptors, Host host);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    /// False if the share is taken, and the kernel makes no other tables.
    explicit operator bool() const { return descriptors_ != 0; }
    /// Null for the host's table.
    [[nodiscard]] const FileThread* files() const {
      return table_ != nullptr ? &table_->thread : nullptr;
    }

   private:
    Table* table_ = nullptr;
    std::size_t descriptors_ = 0;
  };

 private:
  Deque<Table> tables_;
};

/// Counts events on the thread that makes it. Counters that do not open, or that the host closes,
/// are opened again, and the CPU time without them is enabled time in which they did not run.
class ThreadMeter {
 public:
  ThreadMeter(std::span<const PerfEvent> events, CounterTables& tables);

  /// The errno with which the kernel last refused an event, or zero.
  [[nodiscard]] int refusal(std::size_t event) const {
    return counters_ ? counters_->refusal(event) : EMFILE;
  }

  /// What has been counted since the last call. Any thread may make it.
  Tallies take();

 private:
  void open();
  void open(CounterTables::Host host);
  [[nodiscard]] bool was_refused(FunctionRef<bool(int)> is_wanted) const;
  /// None once the thread has ended.
  [[nodiscard]] std::optional<Duration> cpu_time() const;

  const std::span<const PerfEvent> events_;
  CounterTables& tables_;
  const pid_t thread_;
  clockid_t clock_ = 0;

  std::optional<CounterTables::Lease> lease_;
  std::optional<ThreadCounters> counters_;
  Instant next_try_;
  Tallies last_{};
  Duration last_cpu_time_{};
};

}  // namespace tessera::os
