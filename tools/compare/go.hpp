#pragma once

#include "tools/compare/contender.hpp"
#include "tools/compare/toolchain.hpp"

namespace tessera::compare {

/// The Go port, compiled into a temporary folder by the Go at GOROOT, or else on PATH.
class Go {
 public:
  /// Throws Absent.
  Go();

  /// Usable while this Go lasts.
  [[nodiscard]] Contender contender() const;

 private:
  TemporaryFolder folder_;
};

}  // namespace tessera::compare
