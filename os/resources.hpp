#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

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
};

Resources available_resources(const CgroupLimits& limits = read_cgroup_limits());

}  // namespace tessera::os
