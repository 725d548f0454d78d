#include "runtime/telemetry/text.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdio>

namespace tessera::runtime::text {
namespace {

std::uint64_t power_of_ten(unsigned exponent) {
  std::uint64_t power = 1;
  for (; exponent > 0; --exponent) power *= 10;
  return power;
}

void put_padded(std::string& out, std::uint64_t number, std::size_t width, int base = 10) {
  std::array<char, 20> digits{};
  const char* const end = std::to_chars(digits.begin(), digits.end(), number, base).ptr;
  const auto length = static_cast<std::size_t>(end - digits.data());
  if (length < width) out.append(width - length, '0');
  out.append(digits.data(), length);
}

// UTF-16 writes the characters from `first_paired` as a high and a low surrogate.
constexpr std::uint32_t high_surrogates = 0xD800;
constexpr std::uint32_t low_surrogates = 0xDC00;
constexpr std::uint32_t after_surrogates = 0xE000;
constexpr std::uint32_t first_paired = 0x1'0000;

/// Takes a character from the start of `utf8`, or else one byte, as U+FFFD. The standard library's
/// decoder would let a surrogate through, which many readers of JSON refuse.
std::uint32_t take_character(std::string_view& utf8) {
  constexpr std::array<std::uint32_t, 5> least_by_length{0, 0, 0x80, 0x800, first_paired};
  constexpr std::uint32_t last = 0x10'FFFF;
  constexpr std::uint32_t replacement = 0xFFFD;
  const auto lead = static_cast<unsigned char>(utf8.front());
  utf8.remove_prefix(1);
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) return lead;
  if (length == 1 || length > 4 || length - 1 > utf8.size()) return replacement;
  std::uint32_t code = lead & (0x7FU >> length);
  for (const char byte : utf8.substr(0, length - 1)) {
    if ((byte & 0xC0) != 0x80) return replacement;
    code = code << 6 | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  if (code < least_by_length[length] || code > last ||
      (code >= high_surrogates && code < after_surrogates))
    return replacement;
  utf8.remove_prefix(length - 1);
  return code;
}

/// "2025-03-01_12-00-00", as in the JVM's names.
std::string time_for_name() {
  std::string time;
  put(time, Date{std::chrono::system_clock::now()});
  time.resize(time.find('.'));
  std::ranges::replace(time, 'T', '_');
  std::ranges::replace(time, ':', '-');
  return time;
}

}  // namespace

std::string file_name(std::string_view pattern) {
  std::string path;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char code = pattern[at] == '%' ? pattern[++at] : '\0';
    if (code == 'p') {
      path += std::to_string(::getpid());
    } else if (code == 't') {
      path += time_for_name();
    } else {
      path += pattern[at];
    }
  }
  return path;
}

Fixed in_units(os::Duration time, os::Duration unit, unsigned decimals) {
  const std::uint64_t step = static_cast<std::uint64_t>(unit.count()) / power_of_ten(decimals);
  const auto nanoseconds = static_cast<std::uint64_t>(std::max(time, os::Duration()).count());
  return {(nanoseconds + step / 2) / step, decimals};
}

void put(std::string& out, std::uint64_t number) { put_padded(out, number, 0); }

void put(std::string& out, Fixed number) {
  const std::uint64_t scale = power_of_ten(number.decimals);
  put(out, number.value / scale);
  if (number.decimals == 0) return;
  out += '.';
  put_padded(out, number.value % scale, number.decimals);
}

void put(std::string& out, Escaped host) {
  for (const char letter : host.bytes) {
    if (letter >= ' ' && letter <= '~' && host.special.find(letter) == std::string_view::npos) {
      out += letter;
    } else {
      out += "\\x";
      put_padded(out, static_cast<unsigned char>(letter), 2, 16);
    }
  }
}

void put(std::string& out, InJson host) {
  const auto put_unit = [&](std::uint32_t unit) { put_padded(out += "\\u", unit, 4, 16); };
  for (std::string_view rest = host.utf8; !rest.empty();) {
    const std::uint32_t code = take_character(rest);
    if (code >= ' ' && code <= '~' && code != '"' && code != '\\') {
      out += static_cast<char>(code);
    } else if (code < first_paired) {
      put_unit(code);
    } else {
      put_unit(high_surrogates + ((code - first_paired) >> 10));
      put_unit(low_surrogates + (code & 0x3FF));
    }
  }
}

void put(std::string& out, Date date) {
  using namespace std::chrono;
  const sys_days midnight = floor<days>(date.time);
  const year_month_day day(midnight);
  const hh_mm_ss time(floor<milliseconds>(date.time - midnight));
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%04d-%02u-%02uT%02ld:%02ld:%02ld.%03ld", int{day.year()},
                unsigned{day.month()}, unsigned{day.day()}, time.hours().count(),
                time.minutes().count(), time.seconds().count(), time.subseconds().count());
  out += text.data();
}

}  // namespace tessera::runtime::text
