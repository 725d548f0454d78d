// Times copies of a workload, one to a thread, for every native port.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "bench/harness/plan.hpp"
#include "bench/harness/workload.hpp"

namespace tessera::bench {

using Seconds = std::chrono::duration<double>;
using Milliseconds = std::chrono::duration<double, std::milli>;

/// One thread's part in a measurement.
class Copy {
 public:
  /// Calls its argument, which sleeps, in such a way that collections go ahead meanwhile.
  using Blocking = std::function<void(const std::function<void()>&)>;

  /// Warms the workload up, waits for the other copies, times it, and waits for them again.
  virtual void run(Workload& workload, const Blocking& blocking) = 0;

 protected:
  ~Copy() = default;
};

struct Port {
  /// Called on each copy's thread. Builds the workload, and passes it to Copy::run.
  std::function<void(Copy&)> run_copy;
  /// These two are called from inside `blocking`, while no copy runs.
  std::function<void()> timing_starts = [] {};
  std::function<void()> timing_ends = [] {};
  /// Whether the last copy runs on the thread that calls `measure`, in place of a new one.
  bool uses_calling_thread = false;
};

struct Measurement {
  std::int64_t checksum;
  Seconds wall;
  /// Of the whole process, so that a collector's threads count.
  Seconds cpu;
  /// The part of that on the workload's own threads, with any collecting that they did.
  Seconds workload_cpu;
  Milliseconds step_p999;
  Milliseconds step_max;
};

/// Throws what a copy threw, or std::runtime_error if the copies' checksums differ.
Measurement measure(const Plan& plan, const Port& port);

/// The value that `permille` thousandths of the others come before, or zero if there is none.
std::chrono::nanoseconds percentile(std::span<const std::chrono::nanoseconds> sorted,
                                    std::size_t permille);

}  // namespace tessera::bench
