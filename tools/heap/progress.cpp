#include "tools/heap/progress.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

namespace tessera::leaks {

void ProgressBar::begin_part(std::string subject, double from, double to) {
  subject_ = std::move(subject);
  from_ = from;
  to_ = to;
}

void ProgressBar::show(Step step, double share) {
  // The share of the time, on large snapshots, at which each step begins.
  constexpr std::array starts{0.0, 0.4, 0.6, 0.75, 0.9, 1.0};
  constexpr std::array names{"reading", "searching", "finding dominators", "grouping",
                             "finding paths"};
  constexpr int width = 30;
  const auto index = static_cast<std::size_t>(step);
  const double done =
      starts.at(index) + std::min(share, 1.0) * (starts.at(index + 1) - starts[index]);
  const int percent =
      std::max(shown_percent_, static_cast<int>(100 * (from_ + done * (to_ - from_))));
  if (percent == shown_percent_ && step == shown_step_) return;
  shown_percent_ = percent;
  shown_step_ = step;
  std::string bar(static_cast<std::size_t>(percent * width / 100), '#');
  bar.resize(width, ' ');
  line_.show("[" + bar + "] " + std::to_string(percent) + "% " + subject_ + names[index]);
}

}  // namespace tessera::leaks
