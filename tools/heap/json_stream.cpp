#include "tools/heap/json_stream.hpp"

#include <cstring>
#include <span>
#include <stdexcept>

#include "tools/heap/storage.hpp"

namespace tessera::leaks {

JsonStream::JsonStream(const std::string& path)
    : name_(files::name_of(path)),
      input_(path),
      buffer_(block_bytes + 1),
      at_(buffer_.data()),
      end_(at_) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  refill();
  if (std::string_view(at_, end_).starts_with(byte_order_mark)) at_ += byte_order_mark.size();
}

bool JsonStream::refill() {
  const auto kept = static_cast<std::size_t>(end_ - at_);
  std::memmove(buffer_.data(), at_, kept);
  const std::size_t got = input_.read(std::span(buffer_).subspan(kept, block_bytes - kept));
  bytes_read_ += got;
  buffer_[kept + got] = '\0';
  at_ = buffer_.data();
  end_ = at_ + kept + got;
  return got > 0;
}

char JsonStream::peek_past_blanks() {
  do {
    at_ += std::strspn(at_, " \t\r\n");
  } while (at_ == end_ && refill());
  return *at_;
}

char JsonStream::next_byte() {
  if (at_ == end_ && !refill()) fail({});
  return *at_++;
}

void JsonStream::expect(char mark) {
  if (!take(mark)) fail(std::string("a '") + mark + "' is missing");
}

std::string_view JsonStream::string(std::size_t most) {
  expect('"');
  text_.clear();
  for (char byte = next_byte(); byte != '"'; byte = next_byte()) {
    const bool fits = text_.size() < most;
    if (fits) text_ += byte;
    if (byte != '\\') continue;
    const char escaped = next_byte();
    if (fits) text_ += escaped;
  }
  return text_;
}

std::string JsonStream::value(std::size_t most) {
  std::string text;
  for (std::size_t depth = 0;;) {
    const char next = peek();
    const bool closes = next == ']' || next == '}';
    if (depth == 0 && (closes || next == ',')) return text;
    if (next == '"') {
      const std::string_view inside = string(most);
      if (text.size() < most) text.append("\"").append(inside).append("\"");
      continue;
    }
    next_byte();
    if (text.size() < most) text += next;
    if (next == '[' || next == '{') ++depth;
    if (closes) --depth;
  }
}

void JsonStream::fail(std::string_view what) {
  if (is_at_end()) {
    throw std::runtime_error(name_ + " is cut off after " + std::to_string(bytes_read_) +
                             " bytes; it may still be being written, or the disk was full");
  }
  const std::uint64_t offset = bytes_read_ - static_cast<std::uint64_t>(end_ - at_);
  throw std::runtime_error(name_ + " is damaged: " + std::string(what) + " near byte " +
                           std::to_string(offset));
}

}  // namespace tessera::leaks
