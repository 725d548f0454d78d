#include "runtime/workers/worker_pool.hpp"

#include <algorithm>
#include <bit>
#include <exception>
#include <utility>

namespace tessera::runtime {

WorkerPool::WorkerPool(const char* name, std::size_t limit, Sizing sizing,
                       const numa::Topology& topology)
    : name_(name), limit_(limit), sizing_(sizing), topology_(topology), helpers_(limit) {
  if (topology.is_spread()) cpu_numbers_ = topology.machine().kernel->allowed_cpus();
  nodes_ = topology.deal_out(cpu_numbers_);
  if (nodes_.empty()) nodes_.push_back(numa::Node{});
}

WorkerPool::~WorkerPool() {
  stopping_ = true;
  for (os::Notifier& tier : opened_) tier.notify_all();
}

std::size_t WorkerPool::merited(os::Duration work) const {
  // Waking a thread takes some tens of microseconds, and sharing makes every claim atomic.
  constexpr os::Duration worth_a_worker = std::chrono::microseconds(250);
  if (sizing_ == Sizing::always_all) return limit_;
  return std::clamp<std::size_t>(static_cast<std::size_t>(work / worth_a_worker), 1, limit_);
}

std::size_t WorkerPool::callers_seat(std::size_t seats) const {
  const numa::Node node = topology_.current();
  std::size_t seat = 0;
  while (seat + 1 < seats && node_of(seat) != node) ++seat;
  return seat;
}

void WorkerPool::start_helpers(Invitation invitation) {
  try {
    for (std::size_t seat = 0; seat < invitation.seats; ++seat) {
      if (invitation.includes(seat) && !helpers_[seat])
        helpers_[seat]
            .emplace(
                name_, [this, seat] { help(seat); }, os::Thread::Stack::small)
            .run_on(cpus_);
    }
  } catch (const std::exception&) {
    // The process is at a limit of threads or memory. The job is only slower for that.
  }
}

std::size_t WorkerPool::start_all() {
  start_helpers({0, static_cast<std::uint16_t>(limit_), 0});
  std::size_t workers = 1;
  while (workers < limit_ && helpers_[workers]) ++workers;
  return workers;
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
  workers = std::min(workers, limit_);
  if (workers <= 1) return work(job, WorkerId{});
  const Invitation invitation{invitation_.load().job + 1, static_cast<std::uint16_t>(workers),
                              static_cast<std::uint16_t>(callers_seat(workers))};
  start_helpers(invitation);
  job_ = job;
  charge_ = PhaseScope::current();
  invitation_ = invitation;
  for (os::Notifier& tier : std::span(opened_).first(std::bit_width(workers - 1) + 1U))
    tier.notify_all();
  work(job, WorkerId{});
  // A helper makes itself present and then reads the invitation, so one of us sees the other.
  invitation_ = Invitation{invitation.job, 0, 0};
  left_.await([&] { return present_ == 0; });
}

void WorkerPool::help(std::size_t seat) {
  std::optional<std::uint32_t> served;
  const auto is_new = [&](Invitation each) { return each.includes(seat) && each.job != served; };
  for (bool is_bound = cpu_numbers_.empty();;) {
    opened_[std::bit_width(seat)].await([&] { return stopping_ || is_new(invitation_); });
    if (stopping_) return;
    // Not before now, when its starter has finished setting its CPUs.
    if (!std::exchange(is_bound, true)) topology_.run_on(node_of(seat), cpu_numbers_);
    ++present_;
    if (const Invitation invitation = invitation_; is_new(invitation)) {
      served = invitation.job;
      const PhaseScope counted(charge_);
      work(*job_, static_cast<WorkerId>(seat < invitation.callers_seat ? seat + 1 : seat));
    }
    if (--present_ == 0) left_.notify_all();
  }
}

}  // namespace tessera::runtime
