#pragma once

#include "tools/cli/command.hpp"

namespace tessera::report {

cli::Command command();

}  // namespace tessera::report
