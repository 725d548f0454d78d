#include "runtime/workers/worker_pool.hpp"

#include <algorithm>
#include <system_error>

#include "runtime/telemetry/ledger.hpp"

namespace tessera::runtime {

WorkerPool::~WorkerPool() {
  stopping_ = true;
  opened_.notify_all();
}

std::size_t WorkerPool::merited(os::Duration work) const {
  // Waking a thread takes some tens of microseconds, and sharing makes every claim atomic.
  constexpr os::Duration worth_a_worker = std::chrono::microseconds(250);
  if (sizing_ == Sizing::always_all) return limit_;
  return std::clamp<std::size_t>(static_cast<std::size_t>(work / worth_a_worker), 1, limit_);
}

/// Applies `change` unless it returns false, and returns the new state.
template <class Change>
std::optional<WorkerPool::State> WorkerPool::update(Change change) {
  State before = state_;
  for (;;) {
    State after = before;
    if (!change(after)) return std::nullopt;
    if (state_.compare_exchange_weak(before, after)) return after;
  }
}

void WorkerPool::start_helpers(std::size_t count) {
  try {
    while (helpers_.size() < count) helpers_.emplace_back(name_, [this] { help(); }).run_on(cpus_);
  } catch (const std::system_error&) {
    // The process is at its limit of threads. The job is only slower for that.
  }
}

void WorkerPool::work(Job job, WorkerId worker) const {
  if (!observer_) return job(worker);
  const auto cpu = [&] {
    return worker == WorkerId{} ? os::CpuTime() : os::CpuTime::of_this_thread();
  };
  const os::CpuTime cpu_before = cpu();
  const os::Instant start = os::Clock::now();
  job(worker);
  observer_({worker, start, os::Clock::now(), cpu() - cpu_before});
}

void WorkerPool::run(std::size_t workers, Job job) {
  if (workers <= 1) return work(job, WorkerId{});
  start_helpers(workers - 1);
  job_ = job;
  charge_ = Charge::current();
  state_ = State{static_cast<std::uint16_t>(state_.load().generation + 1),
                 static_cast<std::uint16_t>(workers - 1), 0, 0};
  opened_.notify_all();
  work(job, WorkerId{});
  update([](State& state) {
    state.seats = 0;
    return true;
  });
  left_.await([&] { return state_.load().present == 0; });
}

void WorkerPool::help() {
  std::optional<std::uint16_t> served;
  const auto is_open = [&](State state) { return state.seats != 0 && state.generation != served; };
  for (;;) {
    opened_.await([&] { return stopping_ || is_open(state_); });
    if (stopping_) return;
    const auto joined = update([&](State& state) {
      if (!is_open(state)) return false;
      --state.seats;
      ++state.joined;
      ++state.present;
      return true;
    });
    if (!joined) continue;
    served = joined->generation;
    {
      const Charge charge(charge_);
      work(*job_, static_cast<WorkerId>(joined->joined));
    }
    update([](State& state) {
      --state.present;
      return true;
    });
    left_.notify_all();
  }
}

}  // namespace tessera::runtime
