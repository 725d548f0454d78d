#pragma once

#include "tools/compare/contender.hpp"
#include "tools/files/temporary_folder.hpp"

namespace tessera::compare {

/// The Go port, compiled into a temporary folder by the Go at GOROOT, or else on PATH.
class Go {
 public:
  /// Throws Absent.
  Go();

  /// Usable while this Go lasts.
  [[nodiscard]] Contender contender() const;

 private:
  files::TemporaryFolder folder_;
};

}  // namespace tessera::compare
