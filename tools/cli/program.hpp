#pragma once

#include <span>

#include "tools/cli/command.hpp"

namespace tessera::cli {

/// The release, such as "1.2.0".
const char* version();

/// Runs the command that `argv` names. An error becomes one line on standard error.
ExitStatus run_program(std::span<const Command> commands, std::span<const char* const> argv);

/// The same for a program that is one command, and has its name.
ExitStatus run_program(const Command& command, std::span<const char* const> argv);

}  // namespace tessera::cli
