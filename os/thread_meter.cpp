#include "os/thread_meter.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

namespace tessera::os {
namespace {

/// However high the limit, so that the host's own descriptors stay in reach of `select`.
constexpr std::size_t most_in_host_table = 256;

/// Between tries at opening what the kernel has refused.
constexpr Duration retry_time = std::chrono::seconds(1);

constinit std::atomic<std::size_t> in_host_table{0};

/// It holds for each table by itself.
std::size_t descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace

CounterTables::Lease::Lease(CounterTables& tables, std::size_t descriptors, Host host) {
  const std::size_t limit = descriptor_limit();
  if (host == Host::has_room) {
    if ((in_host_table += descriptors) <= std::min(limit / 8, most_in_host_table)) {
      descriptors_ = descriptors;
      return;
    }
    in_host_table -= descriptors;
  }
  const auto found = std::ranges::find_if(tables.tables_, [&](const Table& table) {
    return table.taken == 0 || table.taken + descriptors <= limit / 2;
  });
  Table& table = found != tables.tables_.end() ? *found : tables.tables_.emplace_back();
  if (!table.thread.ask([&] { return table.thread.has_own_table(); })) return;
  table_ = &table;
  table.taken += descriptors_ = descriptors;
}

CounterTables::Lease::~Lease() {
  if (table_ != nullptr) {
    table_->taken -= descriptors_;
  } else {
    in_host_table -= descriptors_;
  }
}

ThreadMeter::ThreadMeter(std::span<const PerfEvent> events, CounterTables& tables)
    : events_(events), tables_(tables), thread_(::gettid()) {
  ::pthread_getcpuclockid(::pthread_self(), &clock_);
  open();
  last_cpu_time_ = cpu_time().value_or(Duration());
}

void ThreadMeter::open() {
  open(CounterTables::Host::has_room);
  if (was_refused([](int error) { return error == EMFILE; })) open(CounterTables::Host::is_full);
  if (was_refused([](int error) { return error != 0; })) next_try_ = Clock::now() + retry_time;
  last_ = {};
}

void ThreadMeter::open(CounterTables::Host host) {
  std::size_t descriptors = 1;  // A Descriptor takes two while it is moved to a higher number.
  for (const PerfEvent& event : events_) descriptors += event.encodings.size();
  counters_.reset();
  if (lease_.emplace(tables_, descriptors, host))
    counters_.emplace(events_, thread_, lease_->files());
}

bool ThreadMeter::was_refused(FunctionRef<bool(int)> is_wanted) const {
  for (std::size_t event = 0; event < events_.size(); ++event) {
    if (is_wanted(refusal(event))) return true;
  }
  return false;
}

std::optional<Duration> ThreadMeter::cpu_time() const {
  timespec time{};
  if (::clock_gettime(clock_, &time) != 0) return std::nullopt;
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

Tallies ThreadMeter::take() {
  const Readings readings = counters_ ? counters_->read() : Readings();
  const std::optional<Duration> now = cpu_time();
  const Duration before =
      std::exchange(last_cpu_time_, std::max(now.value_or(Duration()), last_cpu_time_));
  Tallies gained;
  bool is_whole = true;
  for (std::size_t event = 0; event < events_.size(); ++event) {
    if (const std::optional<Tally>& reading = readings[event]) {
      gained[event] = *reading - std::exchange(last_[event], *reading);
    } else {
      gained[event].enabled = static_cast<std::uint64_t>((last_cpu_time_ - before).count());
      is_whole = is_whole && events_[event].encodings.empty();
    }
  }
  // The number of a thread that has ended may be another process's by now.
  if (!is_whole && now && Clock::now() >= next_try_) open();
  return gained;
}

}  // namespace tessera::os
