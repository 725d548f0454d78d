#include "tools/report/continuity.hpp"

#include <algorithm>
#include <utility>

#include "tools/report/timeline.hpp"

namespace tessera::report {

bool Continuity::Run::admits(std::int64_t number, std::optional<double> at) const {
  // Cycles that have begun and not ended hold the numbers in between.
  constexpr std::int64_t longest_step = 3;
  if (at && seconds && *at < *seconds - Timeline::most_disorder_seconds) return false;
  if (number > highest) return number <= highest + longest_step;
  return number >= highest - most_overlap && !seen[static_cast<std::size_t>(highest - number)];
}

void Continuity::add_header() {
  if (std::exchange(after_header_, true)) ++breaks_;
}

void Continuity::add_collection(std::int64_t number, std::optional<double> seconds) {
  constexpr std::size_t most_runs_remembered = 64;
  const bool announced = std::exchange(after_header_, false);
  if (run_ && run_->admits(number, seconds)) {
    if (number > run_->highest) run_->seen <<= static_cast<std::size_t>(number - run_->highest);
    run_->highest = std::max(run_->highest, number);
    run_->seen.set(static_cast<std::size_t>(run_->highest - number));
    run_->seconds = seconds;
    return;
  }
  if (run_) {
    ++breaks_;
    const auto resumed = std::ranges::find_if(
        left_, [&](const Run& run) { return number > run.highest && run.admits(number, seconds); });
    if (resumed != left_.end() && !announced) {
      ++returns_;
      left_.erase(resumed);
    }
    left_.push_front(*run_);
    if (left_.size() > most_runs_remembered) left_.pop_back();
  }
  run_ = Run{number, seconds};
}

}  // namespace tessera::report
