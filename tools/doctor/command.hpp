#pragma once

#include "tools/cli/command.hpp"

namespace tessera::doctor {

cli::Command command();

}  // namespace tessera::doctor
