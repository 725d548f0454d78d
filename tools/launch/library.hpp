// Where Tessera's libgc is, and how a program is made to load it.
#pragma once

#include <filesystem>

#include "tools/cli/process.hpp"

namespace tessera::launch {

/// The one that was built or installed with this program. Throws if it is missing.
std::filesystem::path find_libgc();

/// The variables that make a program and its descendants take `library` for libgc.so.1. Throws if
/// the dynamic loader cannot be given that path.
cli::Environment selecting(const std::filesystem::path& library);

}  // namespace tessera::launch
