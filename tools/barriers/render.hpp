#pragma once

#include <string>

#include "tools/barriers/results.hpp"

namespace tessera::costs {

std::string render_tables(const Results& results);
std::string render_json_lines(const Results& results);
std::string render_page(const Results& results);

}  // namespace tessera::costs
