// Reads the pieces of a log line from left to right. A piece that is not there consumes nothing.
#pragma once

#include <cstddef>
#include <cstring>
#include <optional>
#include <string_view>

namespace tessera::report {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

constexpr bool is_whole_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

constexpr std::string_view trimmed(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }

  /// Inlined, it compares a few bytes with a constant. Most of the time in reading a log is here.
  [[gnu::always_inline]] bool take(std::string_view literal) {
    if (rest_.size() < literal.size() ||
        std::memcmp(rest_.data(), literal.data(), literal.size()) != 0)
      return false;
    rest_.remove_prefix(literal.size());
    return true;
  }

  /// Consumes the first `literal` and returns what came before it.
  [[gnu::flatten]] std::optional<std::string_view> until(std::string_view literal) {
    const std::size_t at = rest_.find(literal);
    if (at == std::string_view::npos) return {};
    const std::string_view before = rest_.substr(0, at);
    rest_.remove_prefix(at + literal.size());
    return before;
  }

  /// The JVM formats in the user's locale but never groups digits, so a comma is a decimal mark.
  [[gnu::flatten]] std::optional<double> number() {
    constexpr std::size_t longest = 24;
    double digits = 0;
    double scale = 1;
    std::size_t at = 0;
    for (; digit_at(at); ++at) digits = digits * 10 + (rest_[at] - '0');
    if (at > 0 && digit_at(at + 1) && (rest_[at] == '.' || rest_[at] == ',')) {
      for (++at; digit_at(at); ++at, scale *= 10) digits = digits * 10 + (rest_[at] - '0');
    }
    if (at == 0 || at > longest) return {};
    rest_.remove_prefix(at);
    return digits / scale;
  }

  /// Demanding the unit is what tells a whole number from one that was cut off.
  std::optional<double> number(std::string_view unit) {
    Scanner ahead = *this;
    const auto value = ahead.number();
    if (!value || !ahead.take(unit)) return {};
    *this = ahead;
    return value;
  }

  std::optional<double> mebibytes() {
    if (const auto size = number("M")) return size;
    if (const auto size = number("K")) return *size / 1024;
    if (const auto size = number("G")) return *size * 1024;
    if (const auto size = number("B")) return *size / (1024 * 1024);
    return {};
  }

 private:
  [[nodiscard]] bool digit_at(std::size_t at) const {
    return at < rest_.size() && is_digit(rest_[at]);
  }

  std::string_view rest_;
};

}  // namespace tessera::report
