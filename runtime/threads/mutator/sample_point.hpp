#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "tessera/barriers/pointer.hpp"

namespace tessera::runtime {

/// Chooses which of one thread's allocations are sampled. Points fall among the bytes at random, so
/// that no pattern of the program's can avoid them, and an object that covers one is a sample. The
/// buffer's limit is lowered to the next point, which sends that object to the slow path.
class SamplePoint {
 public:
  explicit SamplePoint(std::uint64_t seed = 0) : random_(seed) {}

  /// How far the fast path may go in the buffer [top, end).
  barriers::Word limit_in(barriers::Word top, barriers::Word end) {
    counted_to_ = top;
    return top + std::min(end - top, distance_.value_or(0));
  }

  /// Counts what the fast path has taken since `limit_in`, if that was called.
  void catch_up(barriers::Word top) {
    if (const auto from = std::exchange(counted_to_, 0); from != 0 && distance_)
      *distance_ -= top - from;
  }

  /// Counts an object from the slow path. If it is a sample, returns the bytes that it stands for:
  /// its size over its chance of being one.
  std::optional<double> count(std::size_t bytes, std::size_t mean_distance) {
    const auto mean = static_cast<double>(mean_distance);
    if (!distance_) distance_ = draw(mean);
    if (bytes <= *distance_) {
      *distance_ -= bytes;
      return std::nullopt;
    }
    distance_ = draw(mean);
    const auto size = static_cast<double>(bytes);
    return size / -std::expm1(-size / mean);
  }

 private:
  /// Exponentially distributed, by SplitMix64, whose streams are unrelated even for close seeds.
  std::size_t draw(double mean) {
    std::uint64_t bits = random_ += 0x9E37'79B9'7F4A'7C15;
    bits = (bits ^ bits >> 30) * 0xBF58'476D'1CE4'E5B9;
    bits = (bits ^ bits >> 27) * 0x94D0'49BB'1331'11EB;
    const double uniform = static_cast<double>((bits >> 11) + 1) * 0x1p-53;
    return static_cast<std::size_t>(-std::log(uniform) * mean);
  }

  std::uint64_t random_;
  std::optional<std::size_t> distance_;  ///< To the next point.
  barriers::Word counted_to_ = 0;
};

}  // namespace tessera::runtime
