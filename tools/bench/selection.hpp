// The arguments that `bench` and `compare` share: which work to do, and in what heap.
#pragma once

#include <string>
#include <string_view>
#include <tessera/options.hpp>
#include <vector>

#include "bench/harness/plan.hpp"
#include "tools/cli/command.hpp"

namespace tessera::bench {

struct Selection {
  std::vector<std::string> names;
  std::string collector;
  std::string heap;
  std::string options;
  int threads = 1;
  double scale = 1;
  int live = 1;
  bool json = false;

  /// The arguments that fill this in.
  std::vector<cli::Argument> arguments(const std::string& heap_help);

  [[nodiscard]] std::vector<Plan> plans() const;

  /// The heap for a plan. `size` is "tight", "roomy", "auto", a size, or empty for the default.
  /// Later sources win: the defaults, --options, --collector and `size`, then TESSERA_OPTIONS.
  /// Throws UsageError.
  [[nodiscard]] Options heap_options(const Plan& plan, std::string_view size) const;
};

}  // namespace tessera::bench
