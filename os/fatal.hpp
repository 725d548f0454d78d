#pragma once

#include <string_view>

namespace tessera::os {

/// Writes a line to standard error, unless that is a pipe that is closed or stays full.
void notice(std::string_view message) noexcept;

/// Names a misuse or a broken invariant on standard error and aborts. Safe in a signal handler.
[[noreturn]] void fatal(std::string_view message) noexcept;

}  // namespace tessera::os
