// TESSERA_OPTIONS, and the log and the trace that it asks for. These need the lock.
#pragma once

#include <string_view>

#include "runtime/events/events.hpp"

namespace tessera::libgc {

struct StartOptions {
  bool has_huge_pages = true;
};

/// Reads the options into the settings, and opens the files. With no options it does next to
/// nothing.
StartOptions start_telemetry();

/// Null if nothing is being recorded.
runtime::Events* recorded_events();
runtime::Events::WorkObserver recorded_work();
/// Empty for none.
std::string_view oom_snapshot_pattern();

/// In a forked child, which has none of the threads that write.
void leave_telemetry_to_parent();
/// Before such a child's collection: opens the files that it can have without touching its
/// parent's.
void reopen_telemetry();

void finish_telemetry();

}  // namespace tessera::libgc
