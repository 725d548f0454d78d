#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "os/file_thread.hpp"

namespace tessera::os {

/// For one of `jobs`. Returns how much of `room` the file has filled.
std::size_t fill_from(const BriefFileJobs& jobs, const char* path, std::span<char> room) noexcept;

/// Reads files through descriptors that the host cannot touch.
class FileReader {
 public:
  /// As much of it as can be read.
  [[nodiscard]] std::string read(const std::filesystem::path& path) const;

  /// Several files, with one job for all that are small.
  [[nodiscard]] std::vector<std::string> read_all(
      std::span<const std::filesystem::path> paths) const;

 private:
  BriefFileJobs jobs_;
};

/// For a single file, since a FileReader may start a thread.
inline std::string read_file(const std::filesystem::path& path) { return FileReader().read(path); }

}  // namespace tessera::os
