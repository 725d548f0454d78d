// The heap sizes that `compare` runs each workload in.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/plan.hpp"

namespace tessera::compare {

struct HeapSize {
  /// "auto", "tight", "roomy", a size, a multiple such as "1.5x", or empty for what the options
  /// say.
  std::string name;
  /// Of the live set.
  std::optional<double> multiple{};
};

/// The values of --heap. Throws UsageError.
std::vector<HeapSize> parse_heap_sizes(const std::vector<std::string>& names);

/// What --sweep stands for.
std::vector<HeapSize> swept_heap_sizes();

/// Measures each workload's live set in Tessera, once. Every plan must have the same `live`.
class LiveSets {
 public:
  /// `multiple` times what all the plan's copies keep alive, rounded up to whole huge pages.
  std::size_t heap_bytes(const bench::Plan& plan, double multiple);

 private:
  std::map<std::size_t, std::size_t> bytes_by_workload_;
};

}  // namespace tessera::compare
