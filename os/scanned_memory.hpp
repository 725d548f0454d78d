#pragma once

#include "os/function_ref.hpp"
#include "os/mapping.hpp"

namespace tessera::os {

/// Memory outside any heap whose words every heap takes for possible pointers.
class ScannedMemory {
 public:
  /// While one is held, no range is added or removed.
  class Lock {};

  static void for_each_range(const Lock& /*lock*/, FunctionRef<void(Range)> /*visit*/) {}
  [[nodiscard]] static bool contains(const void* /*address*/) noexcept { return false; }
};

}  // namespace tessera::os
