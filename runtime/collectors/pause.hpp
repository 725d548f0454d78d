#pragma once

#include "runtime/collectors/collector.hpp"

namespace tessera::runtime {

/// While one exists the world is stopped and the heap can be walked. It verifies the heap at both
/// ends when the options ask for that.
class Pause : public PauseAccount {
 public:
  Pause(Collector& collector, const Safepoints::Turn& turn, std::string_view cause);
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

  /// Calls `work` in a pause. A half-collected heap cannot go on, so nothing may escape from it.
  static void run(Collector& collector, const Safepoints::Turn& turn, std::string_view cause,
                  os::FunctionRef<void(Pause&)> work) noexcept {
    Pause pause(collector, turn, cause);
    work(pause);
  }

  /// Verifies the heap, if the options ask for that, between two collections in one pause.
  void verify();
  /// Leaves out verification, so that policies behave the same with it as without.
  [[nodiscard]] os::Duration elapsed() const { return os::Clock::now() - start() - verifying_; }

 private:
  Collector& collector_;
  const HeapParts& heap_;
  const Safepoints::Turn& turn_;
  const PhaseScope counted_{events_, "pause"};
  os::CpuTime cpu_before_;
  os::Duration verifying_{};
};

}  // namespace tessera::runtime
