#include "runtime/threads/mutator/delay_account.hpp"
#include "os/host_state.hpp"

#include <algorithm>

namespace tessera::runtime {

void DelayAccount::add(Delay cause, os::Duration lost) {
  // Every collection costs every thread a little, which would fill the log.
  constexpr os::Duration worth_a_record = std::chrono::milliseconds(1);
  events_->count_delay(cause, lost);
  counted_ += lost;
  if (!events_->wants_detail()) return;
  unrecorded_.*cause += lost;
  is_due_ = held_back_of(unrecorded_) != os::Duration() || total_of(unrecorded_) >= worth_a_record;
}

void DelayAccount::record() {
  if (events_ == nullptr || total_of(unrecorded_) == os::Duration()) return;
  const os::HostState host;
  is_due_ = false;
  events_->on_delayed(std::exchange(unrecorded_, {}), recorded_at_);
  recorded_at_ = os::Clock::now();
}

DelayScope::DelayScope(DelayAccount& account, Delay cause) noexcept
    : account_(account), cause_(cause) {
  if (account.events_ != nullptr) start_ = account.events_->running_clock.now() - account.counted_;
}

DelayScope::~DelayScope() {
  if (account_.events_ == nullptr) return;
  const os::Duration lost = account_.events_->running_clock.now() - account_.counted_ - start_;
  if (lost > os::Duration()) account_.add(cause_, lost);
}

/// Reading the clock takes as long as most slow paths do, so that is measured and left out.
os::Duration BarrierSample::begin(DelayAccount& account) noexcept {
  constexpr os::Duration slowest_reading = std::chrono::microseconds(1);  // Or it was interrupted.
  account.until_sample_ = DelayAccount::sample_interval;
  if (account.events_ == nullptr) return {};
  const os::Duration first = account.events_->running_clock.now();
  const os::Duration second = account.events_->running_clock.now();
  return second + std::min(second - first, slowest_reading) - account.counted_;
}

void BarrierSample::end(DelayAccount& account, os::Duration start) noexcept {
  // The rest of a longer one is a fault or a lost core, and says nothing of those not timed.
  constexpr os::Duration longest_usual = std::chrono::microseconds(10);
  constexpr os::Duration worth_counting = std::chrono::microseconds(20);
  const os::Duration taken = account.events_->running_clock.now() - account.counted_ - start;
  const os::Duration usual = std::clamp(taken, -longest_usual, longest_usual);
  account.sampled_ += taken + (DelayAccount::sample_interval - 1) * usual;
  if (account.sampled_ >= worth_counting)
    account.add(&Delays::barriers, std::exchange(account.sampled_, {}));
}

}  // namespace tessera::runtime
