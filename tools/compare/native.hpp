// The peers that are built with Tessera, from bench/native/.
#pragma once

#include <string>
#include <vector>

#include "tools/compare/contender.hpp"

namespace tessera::compare {

std::vector<std::string> native_peer_names();

/// Throws Absent.
Contender native_contender(const std::string& name);

}  // namespace tessera::compare
