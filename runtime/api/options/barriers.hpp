#pragma once

#include "tessera/barriers/build.hpp"
#include "tessera/options.hpp"

namespace tessera::runtime {

/// Throws OptionError if code that was `compiled` so lacks a barrier that `options` need.
void check_barriers(const Options& options, barriers::Build compiled);

}  // namespace tessera::runtime
