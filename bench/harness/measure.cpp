#include "bench/harness/measure.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

#include "bench/harness/cpu_time.hpp"

namespace tessera::bench {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

struct Clocks {
  Clock::time_point wall;
  nanoseconds cpu{};

  static Clocks now() { return {Clock::now(), process_cpu()}; }
};

/// A barrier that a failure opens for good.
class Gate {
 public:
  explicit Gate(int parties) : parties_(parties) {}

  /// The last thread to arrive calls `on_open`.
  void pass(const std::function<void()>& on_open) {
    std::unique_lock lock(mutex_);
    const int all_here = (arrivals_ / parties_ + 1) * parties_;
    if (++arrivals_ == all_here) {
      on_open();
      opened_.notify_all();
    }
    opened_.wait(lock, [&] { return arrivals_ >= all_here || failed(); });
  }

  void fail(const std::exception_ptr& error) {
    const std::lock_guard lock(mutex_);
    if (!failed_.exchange(true)) first_error_ = error;
    opened_.notify_all();
  }

  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] std::exception_ptr first_error() const { return first_error_; }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  int parties_;
  int arrivals_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr first_error_;
};

/// Spins for the last part, because a sleep overruns.
void wait_until(Clock::time_point due) {
  std::this_thread::sleep_until(due - std::chrono::microseconds(500));
  while (Clock::now() < due) __builtin_ia32_pause();
}

struct Run {
  const Plan& plan;
  const Port& port;
  Gate gate{plan.threads};
  Clocks start{};
  Clocks end{};
};

class TimedCopy final : public Copy {
 public:
  TimedCopy(Run& run, std::span<nanoseconds> steps) : run_(run), steps_(steps) {}

  void run(Workload& workload, const Blocking& blocking) override {
    const int warm_up = run_.plan.warm_up_steps();
    int index = 0;
    while (index < warm_up && !run_.gate.failed()) workload.step(index++);

    blocking([&] {
      run_.gate.pass([&] {
        run_.port.timing_starts();
        run_.start = Clocks::now();
      });
    });
    const nanoseconds cpu_before = thread_cpu() + workload.other_threads_cpu();
    const Clock::time_point first = Clock::now();
    Clock::time_point last = first;
    for (nanoseconds& step : steps_) {
      if (run_.gate.failed()) break;
      if (run_.plan.rate != 0) {
        // A step that starts late has been kept waiting, so its time counts from when it was due.
        const auto due =
            first + std::chrono::duration_cast<nanoseconds>(
                        std::chrono::duration<double>((index - warm_up) / run_.plan.rate));
        if (last < due) blocking([due] { wait_until(due); });
        last = due;
      }
      workload.step(index++);
      const Clock::time_point now = Clock::now();
      step = now - last;
      last = now;
    }
    workload.finish();
    cpu_ = thread_cpu() + workload.other_threads_cpu() - cpu_before;
    checksum_ = workload.checksum();
    blocking([&] {
      run_.gate.pass([&] {
        run_.end = Clocks::now();
        run_.port.timing_ends();
      });
    });
  }

  [[nodiscard]] std::int64_t checksum() const { return checksum_; }
  [[nodiscard]] nanoseconds cpu() const { return cpu_; }

 private:
  Run& run_;
  std::span<nanoseconds> steps_;
  std::int64_t checksum_ = 0;
  nanoseconds cpu_{};
};

void run_on_threads(Run& run, std::span<TimedCopy> copies) {
  const auto guarded = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      run.gate.fail(std::current_exception());
    }
  };
  std::vector<std::jthread> threads;
  guarded([&] {
    for (TimedCopy& copy : copies) {
      if (run.port.uses_calling_thread && &copy == &copies.back()) return run.port.run_copy(copy);
      threads.emplace_back([&] { guarded([&] { run.port.run_copy(copy); }); });
    }
  });
}

}  // namespace

Measurement measure(const Plan& plan, const Port& port) {
  const auto steps_each = static_cast<std::size_t>(plan.timed_steps());
  std::vector<nanoseconds> steps(steps_each * static_cast<std::size_t>(plan.threads));
  Run run{plan, port};
  std::vector<TimedCopy> copies;
  for (std::size_t first = 0; first < steps.size(); first += steps_each) {
    copies.emplace_back(run, std::span(steps).subspan(first, steps_each));
  }

  run_on_threads(run, copies);
  if (run.gate.failed()) std::rethrow_exception(run.gate.first_error());
  nanoseconds workload_cpu{};
  for (const TimedCopy& copy : copies) {
    workload_cpu += copy.cpu();
    if (copy.checksum() != copies[0].checksum()) {
      throw std::runtime_error("the copies' checksums differ");
    }
  }
  std::ranges::sort(steps);
  const nanoseconds cpu = run.end.cpu - run.start.cpu;
  // The process's clock lags by up to a tick for each thread that is running.
  return {copies[0].checksum(),        run.end.wall - run.start.wall, cpu,
          std::min(workload_cpu, cpu), percentile(steps, 999),        steps.back()};
}

nanoseconds percentile(std::span<const nanoseconds> sorted, std::size_t permille) {
  if (sorted.empty()) return {};
  return sorted[std::min(sorted.size() * permille / 1000, sorted.size() - 1)];
}

}  // namespace tessera::bench
