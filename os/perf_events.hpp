// Performance events, from their libpfm4 names to what perf_event_open takes.
#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "os/processor.hpp"

namespace tessera::os {

inline constexpr std::size_t max_events = 16;

/// The kernel maps a generic event to the processor's own. Its `config` may name a PMU, up here.
inline constexpr unsigned pmu_shift = 32;
inline bool is_generic(const perf_event_attr& attributes) {
  return attributes.type == PERF_TYPE_HARDWARE || attributes.type == PERF_TYPE_HW_CACHE;
}

struct PerfEvent {
  std::string name;
  /// One for each kind of core that needs its own. None if this processor has no such event.
  std::vector<perf_event_attr> encodings{};
};

/// Encodes names that are joined by '+', to count user space unless a name says otherwise. The name
/// "on" stands for the default set, and a name that is repeated counts once. Throws
/// std::invalid_argument, or std::system_error if libpfm4 is not installed.
std::vector<PerfEvent> encode_events(std::string_view names,
                                     const Processor& processor = Processor::of_this_machine());

}  // namespace tessera::os
