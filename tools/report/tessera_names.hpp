// Tessera's log is in the JDK's words, for the sake of other tools. These give back the names that
// its documentation and `Event` use. A word that they do not know is returned as it is.
#pragma once

#include <string_view>

#include "tools/report/events.hpp"

namespace tessera::report::tessera_names {

std::string_view collector(Collector grammar);
/// `operation` is that of the pause's safepoint, which alone tells `concurrent`'s generations
/// apart.
std::string_view pause(std::string_view title, std::string_view operation);
std::string_view cause(std::string_view logged);
std::string_view concurrent_phase(std::string_view logged);

}  // namespace tessera::report::tessera_names
