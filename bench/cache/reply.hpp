#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <string>

#include "bench/cache/buffer.hpp"

namespace tessera::cache {

/// Writes RESP2. Everything here may throw Overflow.
class Reply {
 public:
  explicit Reply(Buffer& out) noexcept : out_(out) {}

  void ok() { out_.append("+OK\r\n"); }
  void null() { out_.append("$-1\r\n"); }
  void null_array() { out_.append("*-1\r\n"); }
  void integer(std::integral auto value) { out_.append(Line(':', value).view()); }
  void array(std::size_t size) { out_.append(Line('*', size).view()); }

  void status(std::string_view text) {
    out_.append("+");
    end_with(text);
  }

  /// `text` may hold a client's bytes, which must not end the line.
  void error(std::string text) {
    std::ranges::replace_if(
        text, [](char c) { return c == '\r' || c == '\n'; }, ' ');
    out_.append("-");
    end_with(text);
  }

  void bulk(std::string_view text) {
    const Line header('$', text.size());
    out_.room(header.view().size() + text.size() + 2);
    out_.append(header.view());
    end_with(text);
  }

  /// An array of what `write` writes, whose number it returns.
  template <class Write>
  void array_of(Write write) {
    const std::size_t begin = out_.size();
    const std::size_t size = write();
    out_.insert(begin, Line('*', size).view());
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

  void end_with(std::string_view text) {
    out_.append(text);
    out_.append("\r\n");
  }

  Buffer& out_;
};

}  // namespace tessera::cache
