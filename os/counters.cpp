#include "os/counters.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>

#include "os/system_call.hpp"

namespace tessera::os {
namespace {

/// A group that needs more counters than are free opens, and then never runs. Every x86-64 PMU has
/// four, and the NMI watchdog may keep one.
constexpr std::size_t most_in_hardware_group = 3;

/// The words before the counts in a group's reading: their number, and the two times.
constexpr std::size_t reading_header = 3;

/// A group cannot span two. Raw events have the number of the only PMU, or of the big cores'.
std::uint32_t pmu_of(const perf_event_attr& attributes) {
  if (!is_generic(attributes)) return attributes.type;
  const auto named = static_cast<std::uint32_t>(attributes.config >> pmu_shift);
  return named != 0 ? named : std::uint32_t{PERF_TYPE_RAW};
}

/// With no `leader` it begins a group, which is disabled until it is complete.
Descriptor open_counter(perf_event_attr attributes, pid_t thread, const Descriptor* leader) {
  attributes.read_format =
      PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  attributes.disabled = leader == nullptr ? 1 : 0;
  return Descriptor(system_call(SYS_perf_event_open, &attributes, thread, -1,
                                leader != nullptr ? leader->get() : -1, PERF_FLAG_FD_CLOEXEC));
}

}  // namespace

std::optional<std::uint64_t> Tally::estimate() const {
  if (running >= enabled) return count;
  if (running == 0) return std::nullopt;
  return static_cast<std::uint64_t>(
      std::round(static_cast<long double>(count) * enabled / running));
}

Vector<Counter> plan_counters(std::span<const PerfEvent> events) {
  const auto pmu = [](const Counter& counter) { return pmu_of(*counter.attributes); };
  Vector<Counter> plan;
  for (std::size_t event = 0; event < events.size(); ++event) {
    for (const perf_event_attr& attributes : events[event].encodings)
      plan.insert(std::ranges::upper_bound(plan, pmu_of(attributes), {}, pmu),
                  {event, &attributes});
  }
  for (std::size_t i = 0, leader = 0; i < plan.size(); ++i) {
    const bool is_full = pmu(plan[i]) != PERF_TYPE_SOFTWARE && i - leader == most_in_hardware_group;
    if (is_full || pmu(plan[i]) != pmu(plan[leader])) leader = i;
    plan[i].leads = i == leader;
  }
  return plan;
}

bool add_reading(std::span<const Counter> group, std::span<const std::uint64_t> words,
                 Readings& readings) {
  if (words.size() != reading_header + group.size() || words[0] != group.size()) return false;
  for (std::size_t i = 0; i < group.size(); ++i) {
    // On a hybrid processor an event's counters are all enabled throughout, and each runs only
    // while the thread is on its kind of core.
    std::optional<Tally>& sum = readings[group[i].event];
    const Tally others = sum.value_or(Tally{.enabled = words[1]});
    sum = {others.count + words[reading_header + i], std::min(others.enabled, words[1]),
           others.running + words[2]};
  }
  return true;
}

ThreadCounters::ThreadCounters(std::span<const PerfEvent> events, pid_t thread,
                               const FileThread* files)
    : files_(files) {
  const Vector<Counter> plan = plan_counters(events);
  counters_.reserve(plan.size());  // A job allocates nothing.
  descriptors_.reserve(plan.size());
  run([&] {
    const Descriptor* leader = nullptr;
    for (Counter counter : plan) {
      if (counter.leads) leader = nullptr;
      // The kernel refuses to add what could never run beside the rest of the group.
      Descriptor opened;
      if (leader != nullptr) opened = open_counter(*counter.attributes, thread, leader);
      counter.leads = !opened;
      if (counter.leads) opened = open_counter(*counter.attributes, thread, nullptr);
      if (!opened) {
        refusals_[counter.event] = errno;
        continue;
      }
      counters_.push_back(counter);
      descriptors_.push_back(std::move(opened));
      if (counter.leads) leader = &descriptors_.back();
    }
    for (std::size_t i = 0; i < counters_.size(); ++i) {
      if (counters_[i].leads)
        system_call(SYS_ioctl, descriptors_[i].get(), PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
    }
  });
}

ThreadCounters::~ThreadCounters() {
  run([&] { descriptors_.clear(); });
}

Readings ThreadCounters::read() const {
  Readings readings;
  bool is_whole = true;
  run([&] {
    for (auto leader = counters_.begin(), end = leader; leader != counters_.end(); leader = end) {
      end = std::ranges::find_if(leader + 1, counters_.end(), &Counter::leads);
      const Descriptor& descriptor =
          descriptors_[static_cast<std::size_t>(leader - counters_.begin())];
      std::array<std::uint64_t, reading_header + max_events> words{};
      const long bytes = system_call(SYS_read, descriptor.get(), words.data(), sizeof words);
      const std::size_t count = static_cast<std::size_t>(std::max(bytes, 0L)) / sizeof words[0];
      is_whole = add_reading({leader, end}, {words.data(), count}, readings) && is_whole;
    }
  });
  return is_whole ? readings : Readings();
}

}  // namespace tessera::os
