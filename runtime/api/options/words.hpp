// Words and quantities as people type them: in any case, and with the usual names for units.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tessera::runtime {

inline constexpr std::string_view blanks = " \t\r\n";

std::string_view trimmed(std::string_view text);

/// Whether they differ at most in the case of ASCII letters, and in '_' for '-'.
bool is_same_word(std::string_view typed, std::string_view word);

/// Reads "on", "true", "yes" or "1", or their opposites.
std::optional<bool> parse_switch(std::string_view text);

struct Unit {
  std::string_view name;
  std::uint64_t factor;
  std::string_view other_names;  ///< With a blank between them.
};

/// Largest first.
using Units = std::span<const Unit>;
extern const Units size_units;  ///< Of bytes.
extern const Units time_units;  ///< Of nanoseconds.
extern const Units count_units;
extern const Units percent_units;

/// Reads a number that is not negative, and its unit. None if the smallest unit has a fraction.
std::optional<double> parse_quantity(std::string_view text, Units units);

/// In the largest unit that leaves no fraction.
std::string format_quantity(std::uint64_t value, Units units);

}  // namespace tessera::runtime
