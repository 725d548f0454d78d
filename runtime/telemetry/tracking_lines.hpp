#pragma once

#include <span>

#include "runtime/events/records.hpp"
#include "runtime/telemetry/log_lines.hpp"

namespace tessera::runtime {

/// Adds a line for each verdict that a pause has passed on remembered sets, with its regions.
void list_tracking(LogLines& lines, std::span<const JudgedRegion> judged, std::size_t region_bytes);

}  // namespace tessera::runtime
