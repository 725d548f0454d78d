// Attributes performance counts to the kinds of work that threads do for a heap.
#pragma once

#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "os/thread_meter.hpp"
#include "tessera/telemetry.hpp"

namespace tessera::runtime {

/// An account for each phase, and counters for each thread that has worked in one. A thread's
/// counts go to the phase that it is in when they are read, so it reads them whenever that changes.
class PhaseCounters {
 public:
  static constexpr std::string_view mutator = "mutator";

  struct Account {
    std::string_view phase;
    os::Tallies tallies{};
  };
  using Accounts = os::Vector<Account>;

  /// With no events it is off, and does nothing.
  explicit PhaseCounters(std::vector<os::PerfEvent> events);

  [[nodiscard]] bool is_on() const { return !events_.empty(); }
  [[nodiscard]] const std::vector<os::PerfEvent>& events() const { return events_; }
  /// Which events cannot be counted here, and why. Empty if all can.
  [[nodiscard]] const std::string& unavailable() const { return unavailable_; }

  // For a thread of the program's, about itself.
  void on_attach() noexcept {
    if (is_on()) enter(mutator);
  }
  void on_detach() noexcept;
  /// Returns the phase that the thread was in.
  std::string_view enter(std::string_view phase) noexcept;

  /// The sums so far, with the mutators' first. An account keeps its place.
  [[nodiscard]] Accounts accounts() const;
  [[nodiscard]] std::vector<Count> counts_of(const os::Tallies& tallies) const;
  /// The counts of `accounts`, except that an estimate never falls below one that was given before.
  [[nodiscard]] std::vector<PhaseCounts> totals() const;

 private:
  struct Meter {
    Meter(std::span<const os::PerfEvent> events, os::CounterTables& tables)
        : counts(events, tables) {}
    os::ThreadMeter counts;
    std::string_view phase{};  ///< Empty while one of the collector's threads has no work.
  };

  void settle(Meter& meter) const;
  void settle_all() const;

  std::vector<os::PerfEvent> events_;
  std::string unavailable_;

  mutable std::mutex mutex_;
  os::CounterTables tables_;
  mutable std::map<pid_t, Meter, std::less<>, os::MetadataAllocator<std::pair<const pid_t, Meter>>>
      meters_;
  mutable Accounts accounts_;
  mutable os::Vector<std::array<std::uint64_t, os::max_events>> given_;  ///< By account.
};

}  // namespace tessera::runtime
