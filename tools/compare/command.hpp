#pragma once

#include "tools/cli/command.hpp"

namespace tessera::compare {

cli::Command command();

}  // namespace tessera::compare
