#pragma once

#include <cstdint>
#include <filesystem>

#include "numa/kernel.hpp"
#include "os/metadata.hpp"

namespace tessera::numa {

/// What the kernel says of the machine, and of the part of it that this process may use. Node
/// numbers are the kernel's, and may have gaps.
struct Machine {
  struct Entry {
    int id = 0;
    bool has_usable_memory = true;  ///< It has some, and neither cpuset nor policy rules it out.
    os::Vector<int> distances{};    ///< To each entry, in order.
  };

  /// The memory policy that the process was started with, as by numactl.
  enum class Inherited : std::uint8_t {
    none,
    bind,        ///< Nothing may spill outside the usable nodes.
    interleave,  ///< Over the usable nodes.
    other,       ///< One that is left to the kernel.
  };

  /// The nodes are those that sysfs lists below `root`.
  static Machine discover(const std::filesystem::path& root = "/");

  os::Vector<Entry> nodes;        ///< Never empty.
  os::Vector<int> node_of_cpu{};  ///< May be empty if there is one node.
  Inherited inherited = Inherited::none;
  bool can_bind = true;
  bool can_move = true;
  const Kernel* kernel = &Kernel::real();
};

}  // namespace tessera::numa
