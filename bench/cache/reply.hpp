#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <string>

#include "bench/cache/buffer.hpp"

namespace tessera::cache {

enum class Protocol : std::uint8_t { resp2 = 2, resp3 = 3 };

/// A number as Redis writes a score.
inline std::string text_of_score(double value) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::general, 17).ptr};
}

/// Writes each type of reply in the client's protocol. Everything here may throw Overflow.
class Reply {
 public:
  Reply(Buffer& out, const Protocol& protocol) noexcept
      : out_(out), protocol_(protocol), begin_(out.size()) {}

  /// From now on what does not fit is dropped, so that a command that writes is not cut short.
  void defer_overflow() noexcept { defers_ = true; }
  [[nodiscard]] bool has_overflowed() const noexcept { return has_overflowed_; }
  [[nodiscard]] Buffer& buffer() const noexcept { return out_; }
  [[nodiscard]] bool is_resp3() const noexcept { return protocol_ == Protocol::resp3; }

  void ok() { put("+OK\r\n"); }
  void null() { is_resp3() ? put("_\r\n") : put("$-1\r\n"); }
  void null_array() { put(is_resp3() ? "_\r\n" : "*-1\r\n"); }
  void integer(std::integral auto value) { put(Line(':', value).view()); }
  void status(std::string_view text) { put("+", text, "\r\n"); }
  void bulk(std::string_view text) { put(Line('$', text.size()).view(), text, "\r\n"); }

  void array(std::size_t size) { put(Line('*', size).view()); }
  void set(std::size_t size) { put(Line(is_resp3() ? '~' : '*', size).view()); }
  void map(std::size_t size) { is_resp3() ? put(Line('%', size).view()) : array(2 * size); }
  /// An array of pairs, each of which starts with `pair`. RESP2 has them in one flat array.
  void pairs(std::size_t size) { array(is_resp3() ? size : 2 * size); }
  void pair() {
    if (is_resp3()) array(2);
  }

  void score(double value) {
    is_resp3() ? put(",", text_of_score(value), "\r\n") : bulk(text_of_score(value));
  }
  /// Lines for a person to read.
  void verbatim(std::string_view text) {
    is_resp3() ? put(Line('=', text.size() + 4).view(), "txt:", text, "\r\n") : bulk(text);
  }

  /// Takes the place of all that this has written. `text` may hold a client's bytes, which must not
  /// end the line.
  void error(std::string text) {
    std::ranges::replace_if(
        text, [](char c) { return c == '\r' || c == '\n'; }, ' ');
    out_.resize(begin_);
    put("-", text, "\r\n");
  }

  /// For what is known only after what follows it: `header` writes before what `body` has written.
  template <class Body, class Header>
  void backfill(Body body, Header header) {
    const std::size_t begin = out_.size();
    body();
    const std::size_t middle = out_.size();
    header();
    out_.move_back(middle, begin);
  }

  /// An array of what `write` writes, whose number it returns.
  template <class Write>
  void array_of(Write write) {
    std::size_t size = 0;
    backfill([&] { size = write(); }, [&] { array(size); });
  }

 private:
  class Line {
   public:
    Line(char kind, std::integral auto number) noexcept {
      text_[0] = kind;
      char* const end = std::to_chars(&text_[1], &text_[text_.size() - 2], +number).ptr;
      end[0] = '\r';
      end[1] = '\n';
      size_ = static_cast<std::size_t>(end + 2 - text_.data());
    }
    [[nodiscard]] std::string_view view() const noexcept { return {text_.data(), size_}; }

   private:
    std::array<char, 24> text_;
    std::size_t size_;
  };

  template <class... Parts>
  [[gnu::always_inline]] void put(const Parts&... parts) {
    if (out_.try_append(std::string_view(parts)...)) [[likely]] {
      return;
    }
    has_overflowed_ = true;
    if (!defers_) throw Overflow();
  }

  Buffer& out_;
  const Protocol& protocol_;
  std::size_t begin_;
  bool defers_ = false;
  bool has_overflowed_ = false;
};

}  // namespace tessera::cache
