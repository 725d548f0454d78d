// What `tessera barriers` finds. A figure that could not be had is empty.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/barriers/variants.hpp"
#include "tessera/barriers/build.hpp"
#include "tools/barriers/estimate.hpp"

namespace tessera::costs {

/// An event's count for one operation.
struct Rate {
  std::optional<double> value;
  bool scaled = false;
};

/// What was seen of one variant of one program, for one operation.
struct Observed {
  std::map<int, double> nanoseconds;  ///< By round.
  std::vector<Rate> rates;            ///< In the order of the events.
  std::optional<double> page_faults;
  std::array<double, barriers::path_count> paths{};  ///< By the variant's counting build.
  std::optional<double> instructions;
};

/// By the variant's name.
using Observations = std::map<std::string, Observed, std::less<>>;

struct BarrierCost {
  std::string variant;
  std::string workload;
  Estimate log_ratio{};  ///< Of its time to that of `none`.
  std::optional<double> instruction_log_ratio{};

  // A geometric mean has none of these.
  std::optional<std::size_t> rounds{};
  std::optional<double> nanoseconds{};
  std::optional<double> instructions{};
  std::optional<double> fast_paths{};
  std::optional<double> medium_paths{};
  std::optional<double> slow_paths{};
  std::optional<double> card_marks{};
  std::vector<Rate> rates{};
};

inline constexpr std::string_view geometric_mean = "geomean";

struct CopyCost {
  std::string collector;
  std::size_t object_bytes;
  double nanoseconds;  ///< For one object, as are the rates.
  std::vector<Rate> rates;
};

struct StopTimes {
  static constexpr std::array<std::string_view, 5> names{"min", "p50", "p90", "p99", "max"};
  static constexpr std::array<std::size_t, 5> permilles{0, 500, 900, 990, 1000};

  std::string variant;
  int threads;
  std::size_t samples;
  std::array<double, permilles.size()> microseconds;
};

struct Results {
  std::vector<std::string> events;
  std::vector<std::string> notes{};  ///< What could not be measured, and why.
  std::vector<BarrierCost> barriers{};
  std::vector<CopyCost> copies{};
  std::vector<StopTimes> stops{};
};

/// Compares the variants that were observed with `none`, round by round.
std::vector<BarrierCost> costs_of(const std::string& workload, const Observations& observations);

/// One for each variant, over its workloads.
std::vector<BarrierCost> geometric_means(const std::vector<BarrierCost>& costs);

}  // namespace tessera::costs
