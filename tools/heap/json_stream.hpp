#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tools/files/input.hpp"

namespace tessera::leaks {

/// Takes a snapshot's JSON apart without holding it. Nearly all of it is whole numbers, gigabytes
/// of them, which a general parser reads too slowly. Errors are thrown, with the file's name.
class JsonStream {
 public:
  explicit JsonStream(const std::string& path);

  /// Takes `mark` if it comes next, after any blanks.
  bool take(char mark) {
    if (peek() != mark) return false;
    ++at_;
    return true;
  }
  void expect(char mark);
  [[nodiscard]] bool is_at_end() { return peek() == '\0' && at_ == end_; }

  std::uint64_t number() {
    constexpr std::ptrdiff_t most_digits = 19;
    peek();
    if (end_ - at_ <= most_digits) refill();
    const char* const first = at_;
    const char* last = first;
    std::uint64_t value = 0;
    for (; *last >= '0' && *last <= '9'; ++last)
      value = value * 10 + static_cast<unsigned>(*last - '0');
    at_ = last;
    if (last == first || last - first > most_digits)
      fail("a whole number is missing, or too large");
    return value;
  }
  /// Up to `most` bytes of a string as it is written, escapes and all. Valid until the next call.
  std::string_view string(std::size_t most);
  /// Up to `most` bytes of any value, as it is written.
  std::string value(std::size_t most);

  [[nodiscard]] double share_read() const { return input_.share_read(); }
  [[noreturn]] void fail(std::string_view what);

 private:
  /// Zero at the end of the file.
  char peek() {
    while (*at_ == '\n') ++at_;
    return *at_ > ' ' ? *at_ : peek_past_blanks();
  }
  char peek_past_blanks();
  char next_byte();
  bool refill();

  std::string name_;
  files::Input input_;
  /// What has been read is followed by a zero.
  std::vector<char> buffer_;
  const char* at_;
  const char* end_;
  std::uint64_t bytes_read_ = 0;
  std::string text_;
};

}  // namespace tessera::leaks
