#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/html/page.hpp"

namespace tessera::html {

/// A line chart as a picture with no script, for documents. The y axis is logarithmic, so every y
/// must be positive or a gap.
std::string svg_chart(std::string_view title, std::string_view x_title, std::string_view y_title,
                      const std::vector<Series>& series);

}  // namespace tessera::html
