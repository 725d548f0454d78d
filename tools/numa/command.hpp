#pragma once

#include "tools/cli/command.hpp"

namespace tessera::scaling {

cli::Command command();

}  // namespace tessera::scaling
