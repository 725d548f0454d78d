#include "tools/report/live_estimates.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "tools/report/scanner.hpp"

namespace tessera::report {

void LiveEstimates::observe(double size, double x) {
  if (marked_ && (!lowest_ || size < lowest_->y)) lowest_ = {x, std::max(0.0, size)};
}

std::optional<Point> LiveEstimates::settle() {
  marked_ = is_falling_ = false;
  remainder_.reset();
  after_mixed_.reset();
  return std::exchange(lowest_, std::nullopt);
}

std::optional<Point> LiveEstimates::on(const Pause& pause, std::optional<double> old_freed,
                                       double x) {
  // Tessera lets a young pause or two in among its mixed ones, and before them.
  const int pauses_that_end_mixing = old_freed ? 3 : 1;
  const HeapChange& heap = *pause.heap;
  if (pause.kind == Pause::Kind::full || pause.kind == Pause::Kind::degenerated) {
    if (contains(pause.name, "(Young)")) return {};
    settle();
    return Point{x, heap.after};
  }
  if (contains(pause.name, "(Concurrent Start)") || contains(pause.name, "Initial Mark")) {
    const std::optional<Point> estimate = settle();
    remainder_ = heap.after;
    return estimate;
  }
  if (pause.kind == Pause::Kind::phase) old_freed = heap.before - heap.after;
  remainder_ = remainder_ && old_freed ? std::optional(*remainder_ - *old_freed) : std::nullopt;

  const bool fell = pause.kind == Pause::Kind::mixed &&
                    heap.after < std::exchange(after_mixed_, heap.after).value_or(heap.before);
  if (fell || pause.name == "Cleanup" || contains(pause.name, "(Prepare Mixed)")) {
    marked_ = is_falling_ = true;
    quiet_pauses_ = 0;
  } else if (pause.kind != Pause::Kind::phase && ++quiet_pauses_ >= pauses_that_end_mixing) {
    is_falling_ = false;
  }
  // Cleanup leaves eden full.
  if (pause.kind != Pause::Kind::phase) observe(heap.after, x);
  if (remainder_ && pause.kind != Pause::Kind::young) observe(*remainder_, x);
  return {};
}

std::optional<Point> LiveEstimates::on(const CycleGeneration& generation, std::int64_t gc_id) {
  constexpr std::size_t generations = 2;
  // An old cycle begins in the pause that begins a young one.
  if (running_.empty()) {
    reclaimed_ = 0;
  } else if (!generation.old) {
    reclaimed_.reset();
  }
  running_[gc_id] = generation.old;
  if (running_.size() > generations) running_.erase(running_.begin());
  return generation.old ? settle() : std::nullopt;
}

void LiveEstimates::on_end(const Cycle& cycle, std::int64_t gc_id, std::optional<double> reclaimed,
                           double x) {
  const auto running = running_.find(gc_id);
  if (running == running_.end()) {
    reclaimed_.reset();
    return;
  }
  marked_ |= running->second;
  running_.erase(running);
  reclaimed_ = reclaimed_ && reclaimed ? std::optional(*reclaimed_ + *reclaimed) : std::nullopt;
  observe(cycle.heap->after, x);
  if (reclaimed_) observe(cycle.heap->before - *reclaimed_, x);
}

}  // namespace tessera::report
