// The words in which every layer measures a heap.
#pragma once

#include <cstddef>

#include "os/clock.hpp"

namespace tessera::runtime {

inline constexpr std::size_t kib = std::size_t{1} << 10;
inline constexpr std::size_t mib = std::size_t{1} << 20;
inline constexpr std::size_t gib = std::size_t{1} << 30;

constexpr std::size_t divide_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit;
}
constexpr std::size_t round_up(std::size_t value, std::size_t unit) {
  return divide_up(value, unit) * unit;
}
inline double real(std::size_t count) { return static_cast<double>(count); }
inline os::Duration duration_of(double seconds) {
  return std::chrono::duration_cast<os::Duration>(std::chrono::duration<double>(seconds));
}
/// Rounded down.
inline std::size_t share_of(std::size_t whole, double share) {
  return static_cast<std::size_t>(real(whole) * share);
}
inline os::Duration share_of(os::Duration whole, double share) {
  return std::chrono::duration_cast<os::Duration>(whole * share);
}

enum class Generation : std::uint8_t { young, old };
constexpr std::size_t index(Generation generation) { return static_cast<std::size_t>(generation); }

}  // namespace tessera::runtime
