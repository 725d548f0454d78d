#pragma once

#include "os/function_ref.hpp"
#include "os/mapping.hpp"

namespace tessera::os {

/// While one exists, every heap takes the words of some memory of the host's for possible pointers.
class ScannedRange {
 public:
  explicit ScannedRange(Range range);
  ScannedRange(const ScannedRange&) = delete;
  ScannedRange& operator=(const ScannedRange&) = delete;
  /// Returns when no other thread is reading the memory.
  ~ScannedRange();

  /// Each stays readable until this returns.
  static void for_each(FunctionRef<void(Range)> visit);
  [[nodiscard]] static bool contains(const void* address);

 private:
  const Range range_;
};

}  // namespace tessera::os
