#include <fmt/format.h>

#include "tools/cli/output.hpp"
#include "tools/report/findings.hpp"
#include "tools/report/render.hpp"
#include "tools/report/tables.hpp"

namespace tessera::report {
namespace {

std::string render(const Section& section) {
  cli::Table table(section.columns);
  for (const auto& row : section.rows) table.add_row(row);
  return fmt::format("\n{}\n{}", section.title, table.render());
}

}  // namespace

std::string render_text(std::span<const Figures> logs) {
  std::string text;
  for (const Figures& log : logs) {
    if (!text.empty()) text += '\n';
    text += cli::printable(title_of(log)) + '\n';
    for (const std::string& note : log.notes) text += "Note: " + cli::printable(note) + '\n';
    for (const Section& section : sections_of(log)) text += render(section);
    const std::vector<Finding> findings = findings_of(log);
    text += findings.empty() ? "\nNo findings.\n" : "\nFindings\n";
    for (const Finding& finding : findings) {
      text += fmt::format("- {}\n  {}\n", cli::printable(finding.evidence), finding.advice);
    }
  }
  if (logs.size() > 1) text += render(comparison_of(logs));
  return text;
}

}  // namespace tessera::report
