#pragma once

#include "tools/cli/command.hpp"

namespace tessera::costs {

cli::Command command();

}  // namespace tessera::costs
