#pragma once

#include <string>
#include <vector>

#include "tools/report/figures.hpp"

namespace tessera::report {

struct Finding {
  /// Stable, for programs that read the JSON.
  std::string id;
  std::string evidence;
  /// Names JDK flags for a JDK's log and Tessera's options for Tessera's.
  std::string advice;
};

/// The gravest come first.
std::vector<Finding> findings_of(const Figures& figures);

}  // namespace tessera::report
