// `tessera compare --libgc`: unchanged programs on Tessera's libgc and on the system's.
#pragma once

#include <span>
#include <string>

#include "tools/cli/command.hpp"

namespace tessera::compare::libgc {

cli::ExitStatus compare(std::span<const std::string> names, std::size_t rounds, bool json);

}  // namespace tessera::compare::libgc
