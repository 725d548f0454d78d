// The time that one thread loses to the heap outside pauses.
#pragma once

#include <cstdint>
#include <utility>

#include "runtime/events/events.hpp"

namespace tessera::runtime {

/// Only its own thread uses it.
class DelayAccount {
 public:
  /// With null, as for a thread of the heap's own, nothing is counted.
  void count_in(Events* events) { events_ = events; }

  /// While one lasts, nothing is counted.
  class Waiver {
   public:
    explicit Waiver(DelayAccount& account)
        : account_(account), events_(std::exchange(account.events_, nullptr)) {}
    Waiver(const Waiver&) = delete;
    Waiver& operator=(const Waiver&) = delete;
    ~Waiver() { account_.events_ = events_; }

   private:
    DelayAccount& account_;
    Events* events_;
  };

  /// At the end of a call into the heap: has what is worth a record written down. It may allocate.
  void record_if_due() {
    if (is_due_) record();
  }
  /// The same, for however little there is.
  void record();

 private:
  friend class DelayScope;
  friend class BarrierSample;

  /// One barrier in so many is timed. It is prime, so as not to keep step with a loop.
  static constexpr std::uint32_t sample_interval = 251;

  void add(Delay cause, os::Duration lost);

  std::uint32_t until_sample_ = sample_interval;
  bool is_due_ = false;
  Events* events_ = nullptr;
  os::Duration counted_{};  ///< In all.
  os::Duration sampled_{};  ///< In barriers, and yet to be counted. Noise can make it negative.
  Delays unrecorded_;
  os::Instant recorded_at_;
};

/// Counts the time for which it lasts, less that of pauses and of the scopes inside it. It is safe
/// in a signal handler.
class DelayScope {
 public:
  DelayScope(DelayAccount& account, Delay cause) noexcept;
  DelayScope(const DelayScope&) = delete;
  DelayScope& operator=(const DelayScope&) = delete;
  ~DelayScope();

 private:
  DelayAccount& account_;
  Delay cause_;
  os::Duration start_{};
};

/// The same for a barrier's slow path, which is too short to be timed every time.
class BarrierSample {
 public:
  [[gnu::always_inline]] explicit BarrierSample(DelayAccount& account) noexcept
      : account_(account) {
    if (--account.until_sample_ == 0) [[unlikely]]
      start_ = begin(account);
  }
  BarrierSample(const BarrierSample&) = delete;
  BarrierSample& operator=(const BarrierSample&) = delete;
  [[gnu::always_inline]] ~BarrierSample() {
    if (start_ != os::Duration()) [[unlikely]]
      end(account_, start_);
  }

 private:
  static os::Duration begin(DelayAccount& account) noexcept;
  static void end(DelayAccount& account, os::Duration start) noexcept;

  DelayAccount& account_;
  os::Duration start_{};  ///< Zero unless this one is timed.
};

}  // namespace tessera::runtime
