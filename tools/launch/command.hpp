// `tessera run`: runs a program that was built for Boehm's collector on Tessera's libgc.
#pragma once

#include "tools/cli/command.hpp"

namespace tessera::launch {

cli::Command command();

}  // namespace tessera::launch
