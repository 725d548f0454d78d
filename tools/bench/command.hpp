#pragma once

#include "tools/cli/command.hpp"

namespace tessera::bench {

cli::Command command();

}  // namespace tessera::bench
