#include "runtime/telemetry/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <locale>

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

}  // namespace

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
  const auto& decoder =
      std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const std::u8string bytes(host.utf8.begin(), host.utf8.end());
  std::u16string units(bytes.size(), u'\uFFFD');
  const char8_t* const end = bytes.data() + bytes.size();
  char16_t* to = units.data();
  for (const char8_t* from = bytes.data(); from != end;) {
    std::mbstate_t state{};
    decoder.in(state, from, end, from, to, units.data() + units.size(), to);
    if (from == end) break;
    ++from;
    ++to;
  }
  for (const char16_t unit : std::u16string_view(units.data(), to)) {
    if (unit >= u' ' && unit <= u'~' && unit != u'"' && unit != u'\\') {
      out += static_cast<char>(unit);
    } else {
      out += "\\u";
      put_padded(out, unit, 4, 16);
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
