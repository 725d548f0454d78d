#pragma once

#include <string>
#include <vector>

#include "tools/cli/output.hpp"

namespace tessera::compare {

/// There must be a value.
double median_of(std::vector<double> values);

/// Of a figure over the rounds.
struct Spread {
  /// There must be a value.
  explicit Spread(const std::vector<double>& values);

  /// Such as "3.1 (2.9-4.0)", or the median alone where the ends look the same.
  [[nodiscard]] std::string text(int decimals) const;
  /// As KEY, KEY_low and KEY_high.
  void add_to(cli::Record& record, const std::string& key) const;

  double median;
  double low;
  double high;
};

}  // namespace tessera::compare
