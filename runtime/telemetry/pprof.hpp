#pragma once

#include <span>
#include <string>

#include "runtime/telemetry/profile.hpp"

namespace tessera::runtime {

/// A file in pprof's format, with the four kinds of sample that Go's heap profiles have. `live` may
/// have several shares of a site, and has no site that `allocated` lacks.
std::string to_pprof(std::span<const Profile::Share> allocated,
                     std::span<const Profile::Share> live, std::size_t sample_interval);

}  // namespace tessera::runtime
