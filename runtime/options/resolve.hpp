#pragma once

#include "os/resources.hpp"
#include "tessera/options.hpp"

namespace tessera::runtime {

/// Checks `options`, and makes the heap's own choices for `heap`, `soft_heap`, `region` and
/// `workers`. Sizes become whole numbers of regions. Throws OptionError.
Options resolve(Options options, os::Resources resources);

}  // namespace tessera::runtime
