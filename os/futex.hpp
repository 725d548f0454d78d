#pragma once

#include <array>
#include <atomic>
#include <climits>
#include <cstdint>

#include "os/clock.hpp"

namespace tessera::os {

/// Has the kernel find memory for a page of a shared mapping, by looking up a futex there. Returns
/// false where a store would have raised SIGBUS.
[[nodiscard]] bool fault_in(void* page) noexcept;

/// Returns false if `spin` passed first.
template <class Condition>
bool spin_until(Condition ready, Duration spin) noexcept {
  if (ready()) return true;
  for (const Instant end = Clock::now() + spin; Clock::now() < end;) {
    for (int i = 0; i < 8; ++i) __builtin_ia32_pause();
    if (ready()) return true;
  }
  return false;
}

/// Lets threads wait for a condition on sequentially consistent atomics. Whoever may have made the
/// condition true then calls `notify_all`, which is one load when nobody sleeps.
class Notifier {
 public:
  /// The spin is short because the awaited thread may need this very core.
  static constexpr Duration default_spin = std::chrono::microseconds(20);

  template <class Condition>
  void await(Condition ready, Duration spin = default_spin) noexcept {
    await_until(ready, Instant::max(), spin);
  }

  /// Returns false if `deadline` came first.
  template <class Condition>
  bool await_until(Condition ready, Instant deadline, Duration spin = Duration::zero()) noexcept {
    if (spin_until(ready, spin)) return true;
    ++sleepers_;
    bool met = false;
    for (;;) {
      const std::uint32_t epoch = epoch_;
      met = ready();
      if (met || !sleep(epoch, deadline)) break;
    }
    --sleepers_;
    return met;
  }

  void notify_all() noexcept {
    if (sleepers_ != 0) wake(INT_MAX);
  }
  /// Wakes one sleeper, whatever its condition. The others sleep on even if theirs has come true.
  void notify_one() noexcept {
    if (sleepers_ != 0) wake(1);
  }

 private:
  bool sleep(std::uint32_t epoch, Instant deadline) noexcept;
  void wake(int sleepers) noexcept;

  std::atomic<std::uint32_t> epoch_{0};
  std::atomic<std::uint32_t> sleepers_{0};
};

/// A lock that serves its waiters in the order of their arrival.
class FairLock {
 public:
  void lock() noexcept {
    const std::uint32_t ticket = next_++;
    turn_of(ticket).await([&] { return serving_ == ticket; });
  }
  void unlock() noexcept { turn_of(++serving_).notify_all(); }

 private:
  /// Thousands of threads may be waiting, and waking them all each time would take minutes.
  Notifier& turn_of(std::uint32_t ticket) { return turns_[ticket % turns_.size()]; }

  std::atomic<std::uint32_t> next_{0};
  std::atomic<std::uint32_t> serving_{0};
  std::array<Notifier, 256> turns_;
};

}  // namespace tessera::os
