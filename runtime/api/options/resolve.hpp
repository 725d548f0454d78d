#pragma once

#include "os/perf_events.hpp"
#include "os/resources.hpp"
#include "tessera/barriers/build.hpp"
#include "tessera/options.hpp"

namespace tessera::runtime {

/// Checks `options`, and makes the heap's own choices for `heap`, `soft_heap`, `region` and
/// `workers`. Sizes become whole numbers of regions. Throws OptionError.
Options resolve(Options options, os::Resources resources);

/// Throws OptionError if code that was `compiled` so lacks a barrier that `options` need.
void check_barriers(const Options& options, barriers::Build compiled);

/// Throws OptionError. `names` is a value of the option `counters`.
std::vector<os::PerfEvent> events_named(std::string_view names);

}  // namespace tessera::runtime
