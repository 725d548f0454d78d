#pragma once

#include <span>
#include <string>

#include "tools/numa/sweep.hpp"

namespace tessera::scaling {

std::string render_host(const Host& host);
std::string render_table(std::span<const Result> results);
/// One line, which holds the samples and the machine too.
std::string render_json(const Host& host, const Result& result);
std::string render_html(const Host& host, std::span<const Result> results);

}  // namespace tessera::scaling
