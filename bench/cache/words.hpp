// Reading a request's words, and refusing it.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tessera::cache {

using WordSpan = std::span<const std::string_view>;

/// Becomes the command's whole reply.
struct Refusal {
  std::string text;
};

[[noreturn]] void refuse(std::string_view why);
[[noreturn]] void refuse_syntax();
[[noreturn]] void refuse_type();
[[noreturn]] void refuse_memory();
[[noreturn]] void refuse_arity(std::string_view command);

constexpr char to_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}
/// Whether `word` is `lower`, in any case.
bool is_word(std::string_view word, std::string_view lower);
/// As much of a client's word as an error shows.
std::string excerpt(std::string_view word, std::size_t most = 128);

inline constexpr std::int64_t max_integer = std::numeric_limits<std::int64_t>::max();

// These refuse a word that is not what they read, with `why` if that is not empty.
std::int64_t integer_of(std::string_view word);
std::int64_t integer_in(std::string_view word, std::int64_t least, std::int64_t most,
                        std::string_view why = {});
int int_of(std::string_view word, std::string_view why = {});
std::size_t count_of(std::string_view word, std::int64_t least = 0,
                     std::string_view why = "value is out of range, must be positive");
double score_of(std::string_view word);
long double float_of(std::string_view word, std::string_view why = "value is not a valid float");

// These refuse a sum that is out of range.
std::int64_t checked_sum(std::int64_t a, std::int64_t b);
std::string float_sum(long double a, long double b);

/// The options at the end of a request.
class OptionReader {
 public:
  OptionReader(WordSpan words, std::size_t first) : rest_(words.subspan(first)) {}

  [[nodiscard]] bool has_more() const { return !rest_.empty(); }
  /// Takes the next word if it is `lower`, and at least `values` words follow it.
  bool take(std::string_view lower, std::size_t values = 0) {
    if (rest_.size() <= values || !is_word(rest_[0], lower)) return false;
    next();
    return true;
  }
  std::string_view next() {
    const std::string_view word = rest_[0];
    rest_ = rest_.subspan(1);
    return word;
  }

 private:
  WordSpan rest_;
};

/// Keeps work that could be the product of two sizes in proportion to their sum.
class Effort {
 public:
  explicit Effort(std::string_view excuse) : excuse_(excuse) {}

  /// Allows for reading something of this size many times.
  void allow_for(std::size_t bytes) { left_ += steps_for_a_byte * (bytes + 4); }
  void allow(std::size_t steps) { left_ += steps; }
  void spend(std::size_t steps) {
    if (steps > left_) refuse(excuse_);
    left_ -= steps;
  }

 private:
  static constexpr std::size_t steps_for_a_byte = 64;

  std::string_view excuse_;
  std::size_t left_ = std::size_t{1} << 22;  ///< Some milliseconds' worth.
};

/// Redis's patterns: `*`, `?`, `[a-z]`, `[^a]` and `\`.
class Glob {
 public:
  explicit Glob(std::string_view pattern = "*") : pattern_(pattern) {
    effort_.allow(pattern.size());
  }

  /// Refuses the request if its matches take too long for their texts.
  bool matches(std::string_view text);

 private:
  std::string_view pattern_;
  Effort effort_{"the pattern takes too long to match"};
};

}  // namespace tessera::cache
