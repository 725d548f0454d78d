// Numbers, times and the host's own text, written the same in every locale.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "os/clock.hpp"

namespace tessera::runtime::text {

/// `value` divided by ten to the power of `decimals`.
struct Fixed {
  std::uint64_t value;
  unsigned decimals;
};

/// Rounds to the nearest last digit. A negative time is zero.
Fixed in_units(os::Duration time, os::Duration unit, unsigned decimals);

/// Bytes from the host. Those that are not printable ASCII, and those in `special`, are written as
/// "\x" and two hexadecimal digits.
struct Escaped {
  std::string_view bytes;
  std::string_view special;
};

/// The inside of a JSON string, from UTF-8. A byte that is no part of a character becomes U+FFFD.
struct InJson {
  std::string_view utf8;
};

/// "2025-03-01T12:00:00.123", in UTC.
struct Date {
  std::chrono::system_clock::time_point time;
};

inline void put(std::string& out, std::string_view words) { out += words; }
void put(std::string& out, std::uint64_t number);
void put(std::string& out, Fixed number);
void put(std::string& out, Escaped host);
void put(std::string& out, InJson host);
void put(std::string& out, Date date);

/// Replaces "%p" by the process's id, "%t" by the time, and "%%" by "%".
std::string file_name(std::string_view pattern);

template <class... Parts>
void append(std::string& out, const Parts&... parts) {
  (put(out, parts), ...);
}

}  // namespace tessera::runtime::text
