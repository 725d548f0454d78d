// Performance events, from their libpfm4 names to what perf_event_open takes.
#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::os {

inline constexpr std::size_t max_events = 16;

struct PerfEvent {
  [[nodiscard]] bool is_software() const { return attributes.type == PERF_TYPE_SOFTWARE; }

  std::string name;
  perf_event_attr attributes{};  ///< Its size is zero if this CPU has no such event.
};

/// Encodes names that are joined by '+', to count user space unless a name says otherwise. The name
/// "on" stands for the default set, and a name that is repeated counts once. Throws
/// std::invalid_argument, or std::system_error if libpfm4 is not installed.
std::vector<PerfEvent> encode_events(std::string_view names);

}  // namespace tessera::os
