#pragma once

#include <string_view>

#include "os/clock.hpp"
#include "os/metadata.hpp"
#include "runtime/heap/space.hpp"
#include "runtime/safepoints/safepoints.hpp"
#include "runtime/telemetry/ledger.hpp"
#include "tessera/telemetry.hpp"

namespace tessera::runtime {

/// While one exists the world is stopped and the heap can be walked. It times itself and its
/// phases, and verifies the heap at both ends when the options ask for that.
class Pause {
 public:
  Pause(Runtime& runtime, const Safepoints::Turn& turn, std::string_view cause);
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

  /// Calls `work` in a pause. A half-collected heap cannot go on, so nothing may escape from it.
  static void run(Runtime& runtime, const Safepoints::Turn& turn, std::string_view cause,
                  os::FunctionRef<void(Pause&)> work) noexcept {
    Pause pause(runtime, turn, cause);
    work(pause);
  }

  /// A pause that does several things is known by the last name given.
  void name_as(std::string_view name) { event_.name = name; }

  /// Runs `work` as a phase, and returns how long it took.
  template <class Work>
  os::Duration phase(std::string_view name, Work&& work) {
    const Charge charge(ledger_, name);
    const os::Instant begin = os::Clock::now();
    work();
    const os::Duration duration = os::Clock::now() - begin;
    events_.push_back({Event::Kind::phase, name, event_.cause, event_.id, begin, duration});
    return duration;
  }

  /// Verifies the heap, if the options ask for that, between two collections in one pause.
  void verify();

  [[nodiscard]] os::Instant start() const { return event_.start; }
  /// Leaves out verification, so that policies behave the same with it as without.
  [[nodiscard]] os::Duration elapsed() const {
    return os::Clock::now() - event_.start - verifying_;
  }
  [[nodiscard]] std::uint64_t id() const { return event_.id; }
  [[nodiscard]] std::string_view cause() const { return event_.cause; }

 private:
  Runtime& runtime_;
  const Safepoints::Turn& turn_;
  Ledger& ledger_;
  const Charge charge_{ledger_, "pause"};
  Event event_;
  os::Duration verifying_{};
  os::Vector<Event> events_;
};

}  // namespace tessera::runtime
