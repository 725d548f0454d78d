#pragma once

#include <string_view>

namespace tessera::os {

/// Names a misuse or a broken invariant on standard error and aborts. Safe in a signal handler.
[[noreturn]] void fatal(std::string_view message) noexcept;

}  // namespace tessera::os
