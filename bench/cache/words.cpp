#include "bench/cache/words.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "bench/cache/parser.hpp"

namespace tessera::cache {
namespace {

/// Enough for any long double in full.
constexpr std::size_t longest_float = std::size_t{5} << 10;

template <class Float>
Float read_float(std::string_view word, Float (*convert)(const char*, char**),
                 std::string_view why) {
  const std::string text(word);
  char* end = nullptr;
  errno = 0;
  const Float value = convert(text.c_str(), &end);
  if (text.empty() || std::isspace(static_cast<unsigned char>(text[0])) != 0 ||
      end != text.data() + text.size() || std::isnan(value) ||
      (errno == ERANGE && (value == 0 || std::isinf(value)))) {
    refuse(why);
  }
  return value;
}

/// Takes one element of a pattern that is not a star, and returns whether `c` matches it.
bool take_matching(std::string_view& pattern, char c) {
  const auto take = [&] {
    const char first = pattern.front();
    pattern.remove_prefix(1);
    return first;
  };
  const char first = take();
  if (first == '?') return true;
  if (first != '[') return (first == '\\' && !pattern.empty() ? take() : first) == c;

  const bool negated = pattern.starts_with('^') && take() != 0;
  bool found = false;
  while (!pattern.empty()) {
    const char from = take();
    if (from == ']') break;
    if (from == '\\' && !pattern.empty()) {
      found |= take() == c;
    } else if (pattern.size() >= 2 && pattern.front() == '-') {
      take();
      const char to = take();
      found |= c >= std::min(from, to) && c <= std::max(from, to);
    } else {
      found |= from == c;
    }
  }
  return found != negated;
}

}  // namespace

void refuse(std::string_view why) { throw Refusal{"ERR " + std::string(why)}; }
void refuse_syntax() { refuse("syntax error"); }
void refuse_type() {
  throw Refusal{"WRONGTYPE Operation against a key holding the wrong kind of value"};
}
void refuse_memory() { throw Refusal{"OOM command not allowed when used memory > 'maxmemory'."}; }
void refuse_arity(std::string_view command) {
  refuse("wrong number of arguments for '" + std::string(command) + "' command");
}

bool is_word(std::string_view word, std::string_view lower) {
  return std::ranges::equal(word, lower, {}, to_lower);
}

std::string excerpt(std::string_view word, std::size_t most) {
  word = word.substr(0, most);
  return std::string(word.substr(0, word.find('\0')));
}

std::int64_t integer_of(std::string_view word) {
  const auto value = parse_integer(word);
  if (!value) refuse("value is not an integer or out of range");
  return *value;
}

std::int64_t integer_in(std::string_view word, std::int64_t least, std::int64_t most,
                        std::string_view why) {
  const auto value = why.empty() ? integer_of(word) : parse_integer(word);
  if (value && *value >= least && *value <= most) return *value;
  if (!why.empty()) refuse(why);
  refuse("value is out of range, value must between " + std::to_string(least) + " and " +
         std::to_string(most));
}

int int_of(std::string_view word, std::string_view why) {
  using Limits = std::numeric_limits<int>;
  return static_cast<int>(integer_in(word, Limits::min(), Limits::max(), why));
}

std::size_t count_of(std::string_view word, std::int64_t least, std::string_view why) {
  return static_cast<std::size_t>(integer_in(word, least, max_integer, why));
}

double score_of(std::string_view word) {
  return read_float(word, std::strtod, "value is not a valid float");
}

long double float_of(std::string_view word, std::string_view why) {
  if (word.size() >= longest_float) refuse(why);
  return read_float(word, std::strtold, why);
}

std::int64_t checked_sum(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) refuse("increment or decrement would overflow");
  return a;
}

std::string float_sum(long double a, long double b) {
  if (!std::isfinite(a + b)) refuse("increment would produce NaN or Infinity");
  std::array<char, longest_float> digits;
  std::snprintf(digits.data(), digits.size(), "%.17Lf", a + b);
  std::string_view text = digits.data();
  text = text.substr(0, text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.remove_suffix(1);
  return std::string(text == "-0" ? "0" : text);
}

// Only the last star is ever tried again, so no pattern takes exponential time.
bool Glob::matches(std::string_view text) {
  if (pattern_ == "*") return true;
  if (text.empty()) return pattern_.empty();
  effort_.allow_for(text.size());
  std::string_view pattern = pattern_;
  std::optional<std::string_view> after_star;
  std::string_view retry;
  while (!text.empty() || pattern.starts_with('*')) {
    const std::size_t before = pattern.size();
    const bool is_star = pattern.starts_with('*');
    const bool is_match = !is_star && !pattern.empty() && take_matching(pattern, text.front());
    effort_.spend(std::max<std::size_t>(1, before - pattern.size()));
    if (is_star) {
      after_star = pattern = pattern.substr(1);
      if (pattern.empty()) return true;
      retry = text;
    } else if (is_match) {
      text.remove_prefix(1);
    } else if (after_star) {
      pattern = *after_star;
      text = retry = retry.substr(1);
    } else {
      return false;
    }
  }
  return pattern.empty();
}

}  // namespace tessera::cache
