#include "os/core_sharing.hpp"

#include <algorithm>

#include "os/thread.hpp"

namespace tessera::os {

Duration CoreSharing::time_to_work(Share share, Duration lost) noexcept {
  constexpr Duration piece = std::chrono::microseconds(20);  // An offer takes about 0.3.
  // A thread that answers requests has gone back to sleep by then, and one that computes has not.
  constexpr Duration long_turn = std::chrono::milliseconds(1);
  constexpr Duration longest_turn = std::chrono::milliseconds(10);
  return share == Share::fair && lost > long_turn ? std::min(lost, longest_turn) : piece;
}

void CoreSharing::yield(Share share, Instant now) noexcept {
  ::sched_yield();
  const Instant after = Clock::now();
  next_offer_ = after + time_to_work(share, after - now);
}

void LastCpu::step_aside() noexcept {
  const int cpu = cpu_.exchange(none, std::memory_order_relaxed);
  if (cpu < 0 || cpu != ::sched_getcpu()) return;
  const CpuSet allowed = CpuSet::of_this_thread();
  if (allowed.size() < 2) return;
  [[maybe_unused]] const bool moved =
      allowed.without(static_cast<unsigned>(cpu)).confine_this_thread();
  [[maybe_unused]] const bool restored = allowed.confine_this_thread();
}

}  // namespace tessera::os
