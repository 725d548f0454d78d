#pragma once

#include <cstdint>
#include <string>

#include "tools/cli/output.hpp"

namespace tessera::leaks {

/// In the order that they run.
enum class Step { reading, searching, dominators, grouping, paths, done };

/// A bar on standard error, if that is a terminal.
class ProgressBar {
 public:
  /// The steps that follow, up to `Step::done`, cover this part of the bar.
  void begin_part(std::string subject, double from, double to);
  /// `share` is of the step, from 0 to 1.
  void show(Step step, double share);
  /// Cheap enough to call for every object.
  void tick(Step step, std::uint64_t done, std::uint64_t all) {
    constexpr std::uint64_t interval = 1 << 18;
    if (done % interval == 0) show(step, static_cast<double>(done) / static_cast<double>(all));
  }

 private:
  cli::Progress line_;
  std::string subject_;
  double from_ = 0;
  double to_ = 1;
  int shown_percent_ = -1;
  Step shown_step_ = Step::done;
};

}  // namespace tessera::leaks
