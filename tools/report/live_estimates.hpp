// Estimates the live set, in MiB, from a log that gives only the heap in use.
//
// Marking frees little by itself. Its garbage goes over the collections that follow, and until the
// last of them the heap in use says nothing of what is live. So each marking gives one estimate:
// the lowest that the heap is seen to be between its end and the start of the next.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "tools/report/events.hpp"
#include "tools/report/statistics.hpp"

namespace tessera::report {

/// A call returns the estimate that it settles, if any. `x` is the place on the timeline.
class LiveEstimates {
 public:
  /// `old_freed` is what the pause freed of the old generation, where the log says exactly.
  std::optional<Point> on(const Pause& pause, std::optional<double> old_freed, double x);
  std::optional<Point> on(const CycleGeneration& generation, std::int64_t gc_id);
  void on_end(const Cycle& cycle, std::int64_t gc_id, std::optional<double> reclaimed, double x);
  /// For the end of the log. Empty while mixed pauses are still bringing the heap down.
  [[nodiscard]] std::optional<Point> last() const { return is_falling_ ? std::nullopt : lowest_; }

 private:
  void observe(double size, double x);
  std::optional<Point> settle();

  std::optional<Point> lowest_;
  bool marked_ = false;
  bool is_falling_ = false;
  std::optional<double> after_mixed_;
  /// Since the last mixed pause that left less than the one before it.
  int quiet_pauses_ = 0;
  /// What was in use when marking began, less what has been freed of it. Unlike the heap in use,
  /// this leaves out what the program has allocated since.
  std::optional<double> remainder_;

  // For Tessera's `concurrent`.
  /// Whether each running cycle is of the old generation.
  std::map<std::int64_t, bool> running_;
  /// Since the running cycles began, if they began together.
  std::optional<double> reclaimed_;
};

}  // namespace tessera::report
