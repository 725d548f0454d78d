#include "tools/compare/spread.hpp"

#include <fmt/core.h>
#include <algorithm>

namespace tessera::compare {

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values.at((values.size() - 1) / 2) + values.at(values.size() / 2)) / 2;
}

Spread::Spread(const std::vector<double>& values)
    : median(median_of(values)), low(std::ranges::min(values)), high(std::ranges::max(values)) {}

std::string Spread::text(int decimals) const {
  const auto shown = [&](double value) { return fmt::format("{:.{}f}", value, decimals); };
  if (shown(low) == shown(high)) return shown(median);
  return fmt::format("{} ({}{}{})", shown(median), shown(low), low < 0 ? " to " : "-", shown(high));
}

void Spread::add_to(cli::Record& record, const std::string& key) const {
  record.emplace_back(key, median);
  record.emplace_back(key + "_low", low);
  record.emplace_back(key + "_high", high);
}

}  // namespace tessera::compare
