// The three forms of a report.
#pragma once

#include <span>
#include <string>

#include "tools/report/figures.hpp"

namespace tessera::report {

std::string render_text(std::span<const Figures> logs);
/// One line for each log.
std::string render_json(std::span<const Figures> logs);
std::string render_html(std::span<const Figures> logs);

}  // namespace tessera::report
