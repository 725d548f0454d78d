// For the peers whose ports are compiled when `compare` starts.
#pragma once

#include <filesystem>
#include <string>

namespace tessera::compare {

/// The program `name` in bin/ under the folder that `home_variable` names, or else on PATH. Throws
/// Absent.
std::filesystem::path find_program(const std::string& name, const std::string& home_variable);

/// Is removed with its contents.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace tessera::compare
