#pragma once

#include "tools/cli/command.hpp"

namespace tessera::leaks {

cli::Command command();

}  // namespace tessera::leaks
