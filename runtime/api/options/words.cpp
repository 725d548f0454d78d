#include "runtime/api/options/words.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace tessera::runtime {
namespace {

// As in the JVM's flags, and because a region is a power of two, "MB" is the same as "MiB".
constexpr std::array sizes{Unit{"T", 1ULL << 40, "TB Ti TiB"}, Unit{"G", 1 << 30, "GB Gi GiB"},
                           Unit{"M", 1 << 20, "MB Mi MiB"}, Unit{"K", 1 << 10, "KB Ki KiB"},
                           Unit{"", 1, "B byte bytes"}};
constexpr std::array times{
    Unit{"h", 3'600'000'000'000, "hr hrs hour hours"},
    Unit{"min", 60'000'000'000, "m mins minute minutes"},
    Unit{"s", 1'000'000'000, "sec secs second seconds"},
    Unit{"ms", 1'000'000, "msec msecs millis millisecond milliseconds"},
    Unit{"us", 1'000, "\u00B5s \u03BCs usec usecs micros microsecond microseconds"},
    Unit{"ns", 1, "nsec nsecs nanos nanosecond nanoseconds"}};
constexpr std::array counts{Unit{"", 1, ""}};
constexpr std::array percentages{Unit{"%", 1, "percent"}, Unit{"", 1, ""}};

bool is_among(std::string_view typed, std::string_view words) {
  while (!words.empty()) {
    const std::string_view word = words.substr(0, words.find(' '));
    if (is_same_word(typed, word)) return true;
    words.remove_prefix(std::min(word.size() + 1, words.size()));
  }
  return false;
}

}  // namespace

constinit const Units size_units = sizes;
constinit const Units time_units = times;
constinit const Units count_units = counts;
constinit const Units percent_units = percentages;

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

bool is_same_word(std::string_view typed, std::string_view word) {
  // Not tolower, which follows the host's locale: in Turkish, "I" is not "i".
  const auto plain = [](char letter) {
    return letter == '_' ? '-' : 'A' <= letter && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  };
  return std::ranges::equal(typed, word, {}, plain, plain);
}

std::optional<bool> parse_switch(std::string_view text) {
  if (is_among(text, "on true yes 1")) return true;
  if (is_among(text, "off false no 0")) return false;
  return std::nullopt;
}

std::optional<double> parse_quantity(std::string_view text, Units units) {
  text = trimmed(text);
  double number = 0;
  const auto [rest, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const std::string_view suffix = trimmed({rest, text.data() + text.size()});
  const auto unit = std::ranges::find_if(units, [&](const Unit& each) {
    return is_same_word(suffix, each.name) || is_among(suffix, each.other_names);
  });
  if (error != std::errc() || unit == units.end() || !std::isfinite(number) || number < 0 ||
      (unit->factor == 1 && number != std::floor(number))) {
    return std::nullopt;
  }
  return std::round(number * static_cast<double>(unit->factor));
}

std::string format_quantity(std::uint64_t value, Units units) {
  if (value == 0) return "0";
  const Unit& unit =
      *std::ranges::find_if(units, [&](const Unit& each) { return value % each.factor == 0; });
  return std::to_string(value / unit.factor).append(unit.name);
}

}  // namespace tessera::runtime
