#pragma once

#include "tools/cli/command.hpp"

namespace tessera::stress {

cli::Command command();

}  // namespace tessera::stress
