#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "os/file_thread.hpp"

namespace tessera::os {

/// Reads files without taking a descriptor from the host's table.
class FileReader {
 public:
  /// As much of it as can be read.
  [[nodiscard]] std::string read(const std::filesystem::path& path) const;

  /// Several small files, with one wait for the thread.
  [[nodiscard]] std::vector<std::string> read_all(
      std::span<const std::filesystem::path> paths) const;

 private:
  FileThread thread_;
};

/// For a single file, since a FileReader starts a thread.
inline std::string read_file(const std::filesystem::path& path) { return FileReader().read(path); }

}  // namespace tessera::os
