// The figures as tables of text, which the terminal and the page both show.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/cli/output.hpp"
#include "tools/report/figures.hpp"

namespace tessera::report {

struct Section {
  std::string title;
  std::vector<cli::Column> columns;
  std::vector<std::vector<std::string>> rows{};
};

/// "-" for a figure that the log does not give.
std::string figure(std::optional<double> value, int decimals, std::string_view unit = "");

/// The log's files and who wrote them.
std::string title_of(const Figures& figures);
/// Leaves out tables that would be empty.
std::vector<Section> sections_of(const Figures& figures);
/// One row for each log.
Section comparison_of(std::span<const Figures> logs);

}  // namespace tessera::report
