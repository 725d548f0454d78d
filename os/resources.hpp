#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "os/read_file.hpp"

namespace tessera::os {

/// The tightest limits on this process's control group and its ancestors, in cgroup v1 or v2.
struct CgroupLimits {
  std::optional<std::size_t> memory_bytes;
  std::optional<double> cpus;
};

/// Reads /proc and the cgroup file systems below `root`. What cannot be read is no limit.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

/// What this process may use: the machine, less what its affinity and its cgroup deny it.
struct Resources {
  std::size_t memory_bytes;
  std::size_t cpus;
  std::size_t file_bytes = SIZE_MAX;     ///< RLIMIT_FSIZE.
  std::size_t address_bytes = SIZE_MAX;  ///< RLIMIT_AS.
};

std::size_t address_space_limit() noexcept;
std::size_t file_size_limit() noexcept;

Resources available_resources(const CgroupLimits& limits = read_cgroup_limits());

/// How near the machine, and this process's control group and its ancestors, are to running out.
class MemoryGauge {
 public:
  struct Reading {
    /// What is left before the fullest is at 95% of its limit. Negative beyond that.
    double spare_bytes = 0x1p62;
    /// A group with a limit has spent a tenth of the last ten seconds waiting for memory.
    bool is_stalling = false;
  };

  explicit MemoryGauge(const std::filesystem::path& root = "/");

  [[nodiscard]] Reading read() const;

 private:
  FileReader files_;
  std::filesystem::path machine_;
  std::vector<std::filesystem::path> v1_groups_;
  std::vector<std::filesystem::path> v2_groups_;
};

}  // namespace tessera::os
