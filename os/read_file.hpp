#pragma once

#include <filesystem>
#include <string>

namespace tessera::os {

/// As much of a small file as can be read. Unlike an ifstream it opens the file close-on-exec, so a
/// program that the host starts meanwhile does not inherit it.
std::string read_file(const std::filesystem::path& path);

}  // namespace tessera::os
