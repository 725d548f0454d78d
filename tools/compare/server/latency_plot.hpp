// Latency by percentile, as the median of the rounds, for each mix that was measured.
#pragma once

#include <span>

#include "tools/compare/server/readings.hpp"
#include "tools/html/page.hpp"

namespace tessera::compare {

/// For a terminal. Empty if no latency was measured.
std::string latency_text(std::span<const Side> sides);
std::string latency_picture(std::span<const Side> sides);
void add_latency_chart(html::Page& page, std::span<const Side> sides);

}  // namespace tessera::compare
