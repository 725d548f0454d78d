#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace tessera::os {

/// As much as decides what performance events there are.
struct Processor {
  static Processor of_this_machine(const std::filesystem::path& root = "/");

  /// Such as "AuthenticAMD family 25 model 1", in the numbers of /proc/cpuinfo.
  [[nodiscard]] std::string description() const;

  std::string vendor;
  unsigned family = 0;
  unsigned model = 0;
  /// The kernel's number for the PMU of each kind of core. Empty if there is only one kind.
  std::vector<std::uint32_t> hybrid_pmus{};
};

/// Unlike `__builtin_cpu_supports`, this has no constructor, whose `cpuid`s a hypervisor traps.
bool has_avx();

}  // namespace tessera::os
