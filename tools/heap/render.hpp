// The three forms of an answer.
#pragma once

#include <string>

#include "tools/heap/answer.hpp"

namespace tessera::leaks {

std::string render_text(const Answer& answer);
/// One line for each row, and then one for the totals.
std::string render_json(const Answer& answer);
std::string render_html(const Answer& answer);

}  // namespace tessera::leaks
