// Follows the heap's sizes through a log: allocation, promotion and the live set. All in MiB.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/report/events.hpp"
#include "tools/report/live_estimates.hpp"
#include "tools/report/statistics.hpp"

namespace tessera::report {

struct LiveSet {
  double first = 0;
  double last = 0;
  double peak = 0;
  /// The least-squares slope for each unit of x, given three estimates.
  std::optional<double> slope;
  /// The lowest estimate rose from each third of the estimates to the next.
  bool growing = false;
  /// The collector logged what it marked, so these are not worked out from the heap in use.
  bool measured = false;
};

/// `x` is the place on the timeline.
class HeapAccount {
 public:
  void on(const Pause& pause, double x);
  void on(const Cycle& cycle, double x);
  /// For Tessera's cycles, which do not all cover the old generation.
  void on(const Cycle& cycle, std::int64_t gc_id, double x);
  void on(const CycleGeneration& generation, std::int64_t gc_id);
  void on(const Cleanup& cleanup, double x);
  void on(const HeapRow& row, double x);
  void on(const Regions& regions);
  void on(const OldSpace& old) { pending_.old_growth = old.growth; }
  void on(const Promotion& promotion) { pending_.promoted = promotion.size; }
  void on(const Pretenured& born_old);
  void on(const RegionSize& region) { region_size_ = region.size; }
  void on(const MaxCapacity& capacity) { capacity_ = capacity.size; }
  /// Nothing is known of what happened between the last line and the next.
  void end_stretch();

  /// For each unit of x, from the end of the first collection to the end of the last.
  [[nodiscard]] std::optional<double> allocation_rate() const;
  [[nodiscard]] std::optional<double> promoted() const { return promoted_; }
  [[nodiscard]] std::optional<double> capacity() const { return capacity_; }
  /// Over the ended stretch with the most estimates, since a restart empties the heap.
  [[nodiscard]] std::optional<LiveSet> live_set() const;

  [[nodiscard]] const Series& used_series() const { return used_; }
  [[nodiscard]] const Series& live_series() const { return live_; }
  [[nodiscard]] const Series& capacity_series() const { return capacities_; }

 private:
  /// What the lines before a collection's summary said.
  struct Pending {
    std::optional<double> promoted;
    std::optional<double> old_growth;
    std::optional<double> old_regions;
    std::optional<double> reclaimed;
    double regions_before = 0;
  };

  void record(const HeapChange& change, double reclaimed, double x);
  void record(const Cycle& cycle, double x);
  void estimate_live(std::optional<Point> estimate);
  void add_live(Point point);
  void promote(double size);

  Pending pending_;
  std::optional<Point> previous_;
  std::optional<double> region_size_;
  std::optional<double> capacity_;
  std::optional<double> promoted_;
  double allocated_ = 0;
  double allocating_span_ = 0;
  double young_live_ = 0;
  bool has_live_rows_ = false;
  LiveEstimates estimates_;
  Series used_;
  Series live_;
  Series capacities_;
  Series stretch_live_;
  std::vector<Point> longest_live_;
};

}  // namespace tessera::report
