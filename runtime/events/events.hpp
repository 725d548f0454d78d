#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
#include <string_view>
#include <utility>

#include "runtime/events/delays.hpp"
#include "runtime/events/records.hpp"
#include "runtime/events/running_clock.hpp"

namespace tessera::runtime {

/// What a heap's parts report to. It keeps the running totals itself, and ignores the rest unless a
/// subclass has a use for them.
class Events {
 public:
  using WorkObserver = std::function<void(const WorkerSpan&)>;

  virtual ~Events() = default;

  template <class Change>
  void update(Change&& change) {
    const std::scoped_lock lock(mutex_);
    change(totals_);
  }
  [[nodiscard]] Statistics totals() const {
    std::unique_lock lock(mutex_);
    Statistics totals = totals_;
    lock.unlock();
    for (const DelayCause& cause : delay_causes)
      totals.delays.*cause.member = std::atomic_ref(lost_.*cause.member).load();
    totals.paced = total_of(totals.delays);
    return totals;
  }
  /// Takes no lock, so it is safe in a signal handler.
  void count_delay(Delay cause, os::Duration lost) {
    const std::atomic_ref total(lost_.*cause);
    for (os::Duration before = total; !total.compare_exchange_weak(before, before + lost);) {
    }
  }
  /// The calling thread has lost this, which has been counted, since `since`.
  virtual void on_delayed(const Delays& /*lost*/, os::Instant /*since*/) {}

  RunningClock running_clock;

  /// Whether the parts of a PauseRecord that take time to gather are wanted.
  [[nodiscard]] virtual bool wants_detail() const { return false; }
  /// When the world has stopped, and when it runs again. Concurrent work is suspended for both.
  virtual void on_stopped() {}
  virtual void on_resumed(PauseRecord&& /*pause*/) {}
  // In a pause.
  virtual void on_live_set(std::size_t /*bytes*/) {}
  virtual void on_judged(const JudgedRegion& /*region*/) {}

  /// A phase that ran beside the program has ended.
  virtual void on_concurrent_phase(const Event& /*ended*/) {}
  /// Says that a marking cycle now does `phase`, which is empty while it waits for a pause, or with
  /// none that it is over. A cycle that ends in a pause was aborted. Call it in a pause, or from
  /// one thread that keeps pauses out.
  virtual void on_cycle(std::optional<std::string_view> /*phase*/) {}
  // For a collector with a cycle for each generation, on the thread that makes all its pauses.
  virtual void on_generation_start(Generation /*which*/, std::string_view /*cause*/,
                                   Usage /*now*/) {}
  /// `at_end` is given with its last phase.
  virtual void on_generation_phase(Generation /*which*/, const Event& /*ended*/,
                                   std::optional<Usage> /*at_end*/) {}
  /// Both generations have been marked from one snapshot, and one's cycle at least goes on.
  virtual void on_generations_marked(std::size_t /*live_bytes*/) {}
  /// For a pool whose jobs, called `name`, run beside the program. May be empty.
  virtual WorkObserver work_observer(std::string_view /*name*/) { return {}; }

 protected:
  /// Says what the calling thread does from now on, and returns what it did.
  virtual std::string_view enter_phase(std::string_view phase) noexcept { return phase; }

  bool counts_phases_ = false;  ///< Set once, before any other thread is started.

 private:
  friend class PhaseScope;

  mutable std::mutex mutex_;
  Statistics totals_;
  mutable Delays lost_;  ///< Only by atomic operations.
};

/// While one lasts, its thread's performance counts go to `phase`. Scopes nest.
class PhaseScope {
 public:
  PhaseScope(Events& events, std::string_view phase) noexcept {
    if (events.counts_phases_) begin(events, phase);
  }
  /// For a thread that helps with the work of `other`'s, if there is one.
  explicit PhaseScope(const PhaseScope* other) noexcept {
    if (other != nullptr) begin(*other->events_, other->phase_);
  }
  PhaseScope(const PhaseScope&) = delete;
  PhaseScope& operator=(const PhaseScope&) = delete;
  ~PhaseScope() {
    if (events_ == nullptr) return;
    events_->enter_phase(interrupted_);
    innermost_ = outer_;
  }

  /// The calling thread's innermost, if phases are being counted.
  static const PhaseScope* current() noexcept { return innermost_; }

 private:
  void begin(Events& events, std::string_view phase) noexcept {
    events_ = &events;
    phase_ = phase;
    outer_ = std::exchange(innermost_, this);
    interrupted_ = events.enter_phase(phase);
  }

  static inline constinit thread_local const PhaseScope* innermost_ = nullptr;

  Events* events_ = nullptr;
  std::string_view phase_;
  std::string_view interrupted_;
  const PhaseScope* outer_ = nullptr;
};

/// The record of a pause while it is being made.
class PauseAccount {
 public:
  /// Runs `work` as a phase, and returns how long it took.
  template <class Work>
  os::Duration phase(std::string_view name, Work&& work) {
    const PhaseScope counted(events_, name);
    const os::Instant begin = os::Clock::now();
    work();
    const os::Duration duration = os::Clock::now() - begin;
    record_.phases.push_back({Event::Kind::phase, name, cause(), id(), begin, duration});
    return duration;
  }
  /// A pause that does several things is known by the last name given.
  void name_as(std::string_view name) { record_.pause.name = name; }
  void add(const Survival& evacuation) {
    if (!record_.survival) record_.survival = {evacuation.threshold, evacuation.room};
    Survival& sum = *record_.survival;
    std::ranges::transform(sum.ages, evacuation.ages, sum.ages.begin(), std::plus());
    sum.copied_bytes += evacuation.copied_bytes;
    sum.promoted_bytes += evacuation.promoted_bytes;
    sum.pretenured_bytes += evacuation.pretenured_bytes;
    sum.failed |= evacuation.failed;
  }

  [[nodiscard]] os::Instant start() const { return record_.pause.start; }
  [[nodiscard]] std::uint64_t id() const { return record_.pause.id; }
  [[nodiscard]] std::string_view cause() const { return record_.pause.cause; }

 protected:
  explicit PauseAccount(Events& events) : events_(events) {}

  Events& events_;
  PauseRecord record_;
};

}  // namespace tessera::runtime
