// What a server's rounds gave.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::compare {

/// A kind of traffic. Its name is also that of the measure of its latency.
struct Mix {
  const char* name;
  const char* title;
  double write_share;
};

inline constexpr std::array mixes{Mix{"mixed", "10% writes", 0.1}, Mix{"writes", "all writes", 1}};

struct Reading {
  /// The part of the round that it is from.
  std::string measure;
  std::string key;
  double value;
  /// Empty for the server's own account, from INFO.
  std::string title{};
  int decimals = 0;
  /// The most that Tessera aims for, as a ratio to Redis.
  std::optional<double> target{};
};

using Round = std::vector<Reading>;

struct Side {
  std::string name;
  std::vector<Round> rounds{};

  /// One for each round that has it.
  [[nodiscard]] std::vector<double> values(std::string_view measure, std::string_view key) const {
    std::vector<double> found;
    for (const Round& round : rounds) {
      for (const Reading& reading : round) {
        if (reading.measure == measure && reading.key == key) found.push_back(reading.value);
      }
    }
    return found;
  }
};

}  // namespace tessera::compare
