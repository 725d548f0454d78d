// For the peers whose ports are compiled when `compare` starts.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tessera::compare {

std::optional<std::filesystem::path> find_on_path(const std::string& name);

/// The program `name` in bin/ under the folder that `home_variable` names, or else on PATH. Throws
/// Absent.
std::filesystem::path find_program(const std::string& name, const std::string& home_variable);

}  // namespace tessera::compare
