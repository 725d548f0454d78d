#include "os/counters.hpp"

#include <sys/syscall.h>

#include <sys/ioctl.h>
#include <unistd.h>
#include <cerrno>
#include <cmath>

namespace tessera::os {
namespace {

/// A group that needs more counters than are free never runs at all. Every x86-64 PMU has four.
constexpr std::size_t most_in_hardware_group = 4;

/// The words before the counts in a group's reading: their number, and the two times.
constexpr std::size_t reading_header = 3;

/// Returns an errno, or zero.
int join_group(CounterGroup& group, const PerfEvent& event, std::size_t index) {
  perf_event_attr attributes = event.attributes;
  attributes.read_format =
      PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  attributes.disabled = group.events.empty() ? 1 : 0;  // Until the group is complete.
  const int leader = group.events.empty() ? -1 : group.descriptors.front().get();
  Descriptor opened(static_cast<int>(
      ::syscall(SYS_perf_event_open, &attributes, 0, -1, leader, PERF_FLAG_FD_CLOEXEC)));
  if (!opened) return errno;
  group.descriptors.push_back(std::move(opened));
  group.events.push_back(index);
  return 0;
}

}  // namespace

std::optional<std::uint64_t> Tally::estimate() const {
  if (failures != 0 || (running == 0 && enabled != 0)) return std::nullopt;
  if (running >= enabled) return count;
  return static_cast<std::uint64_t>(
      std::round(static_cast<long double>(count) * enabled / running));
}

void CounterGroup::decode(std::span<const std::uint64_t> reading, Tallies& tallies) const {
  if (reading.size() != reading_header + events.size() || reading[0] != events.size()) return;
  for (std::size_t i = 0; i < events.size(); ++i) {
    tallies[events[i]] = {reading[reading_header + i], reading[1], reading[2]};
  }
}

ThreadCounters::ThreadCounters(std::span<const PerfEvent> events) {
  // Software events have their own group, so that they are never multiplexed.
  for (const bool software : {true, false}) {
    CounterGroup* open = nullptr;
    for (std::size_t i = 0; i < events.size(); ++i) {
      if (events[i].is_software() != software) continue;
      const bool has_room =
          open != nullptr && (software || open->events.size() < most_in_hardware_group);
      if (events[i].attributes.size == 0) {
        refusals_[i] = ENOENT;
      } else if (!has_room || join_group(*open, events[i], i) != 0) {
        CounterGroup fresh;
        refusals_[i] = join_group(fresh, events[i], i);
        if (refusals_[i] == 0) open = &groups_.emplace_back(std::move(fresh));
      }
    }
  }
  for (const CounterGroup& group : groups_) {
    ::ioctl(group.descriptors.front().get(), PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
  }
}

Tallies ThreadCounters::read() const {
  Tallies tallies;
  tallies.fill({.failures = 1});
  for (const CounterGroup& group : groups_) {
    std::array<std::uint64_t, reading_header + max_events> words{};
    // Not libc's read, at which a thread can be cancelled.
    const long bytes =
        ::syscall(SYS_read, group.descriptors.front().get(), words.data(), sizeof words);
    if (bytes < 0) continue;
    group.decode({words.data(), static_cast<std::size_t>(bytes) / sizeof words[0]}, tallies);
  }
  return tallies;
}

}  // namespace tessera::os
