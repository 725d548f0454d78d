#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

namespace tessera::report {

/// Judges whether a series of collections could be one process's, by their numbers and times.
/// To judge a series that runs newest first, negate both.
class Continuity {
 public:
  /// A concurrent cycle keeps its number while young collections take later ones.
  static constexpr std::int64_t most_overlap = 16;

  void add_header();
  void add_collection(std::int64_t number, std::optional<double> seconds);

  /// Restarts, gaps, repeats and steps back.
  [[nodiscard]] std::uint64_t breaks() const { return breaks_; }
  /// The breaks that took up a run which an earlier break had left. No one process does that.
  [[nodiscard]] std::uint64_t returns() const { return returns_; }

 private:
  struct Run {
    std::int64_t highest;
    std::optional<double> seconds;
    /// Bit i is set if collection `highest - i` was seen.
    std::bitset<most_overlap + 1> seen = 1;

    [[nodiscard]] bool admits(std::int64_t number, std::optional<double> at) const;
  };

  std::optional<Run> run_;
  std::deque<Run> left_;
  bool after_header_ = false;
  std::uint64_t breaks_ = 0;
  std::uint64_t returns_ = 0;
};

}  // namespace tessera::report
