// The workloads' sizes, and what one run is asked to do.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tessera::bench {

struct WorkloadSpec {
  std::string_view name;
  int steps;
  /// About three times the live set, and at least 32. The roomy heap is twice this.
  std::size_t tight_heap_mib;
};

/// Each port lists its workloads in this order.
inline constexpr std::array<WorkloadSpec, 12> workloads{{
    {"trees", 120'000, 192},
    {"window", 40'000, 640},
    {"lru", 60'000, 640},
    {"splay", 50'000, 256},
    {"graph", 30'000, 256},
    {"requests", 40'000, 256},
    {"handoff", 40'000, 256},
    {"bytecode", 30'000, 32},
    {"ast", 80'000, 32},
    {"maps", 50'000, 192},
    {"document", 20'000, 192},
    {"service", 20'000, 384},
}};

inline std::size_t workload_index(std::string_view name) {
  const auto* found = std::ranges::find(workloads, name, &WorkloadSpec::name);
  if (found == workloads.end())
    throw std::invalid_argument("unknown workload " + std::string(name));
  return static_cast<std::size_t>(found - workloads.begin());
}

struct Plan {
  // Within these limits every count fits the 32 bits that the Java gives it.
  static constexpr double min_scale = 0.0001;
  static constexpr double max_scale = 100;
  static constexpr int max_live = 100;
  static constexpr int max_threads = 1024;
  static constexpr double min_rate = 1;
  static constexpr double max_rate = 1e9;

  std::size_t workload = 0;
  double scale = 1;
  int live = 1;
  int threads = 1;
  /// Steps a second for each copy, or zero for as fast as they go.
  double rate = 0;

  [[nodiscard]] bool within_limits() const {
    return scale >= min_scale && scale <= max_scale && live >= 1 && live <= max_live &&
           threads >= 1 && threads <= max_threads;
  }
  [[nodiscard]] const WorkloadSpec& spec() const { return workloads.at(workload); }
  [[nodiscard]] int timed_steps() const {
    return std::max(1, static_cast<int>(spec().steps * scale * live));
  }
  [[nodiscard]] int warm_up_steps() const { return timed_steps() / 4; }
  [[nodiscard]] std::size_t tight_heap_bytes() const {
    return (spec().tight_heap_mib << 20) * static_cast<std::size_t>(live * threads);
  }
  [[nodiscard]] std::size_t roomy_heap_bytes() const { return 2 * tight_heap_bytes(); }
};

}  // namespace tessera::bench
