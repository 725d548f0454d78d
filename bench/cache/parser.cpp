#include "bench/cache/parser.hpp"

#include <algorithm>
#include <charconv>

namespace tessera::cache {
namespace {

using Result = Parser::Result;

Result malformed(Request& request, std::string_view why) {
  request.text = why;
  return Result::malformed;
}

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// Takes what follows a backslash in double quotes, which is not nothing.
char take_escape(std::string_view& line) {
  if (unsigned char code = 0;
      line.size() >= 3 && line[0] == 'x' &&
      std::from_chars(&line[1], &line[1] + 2, code, 16).ptr == &line[1] + 2) {
    line.remove_prefix(3);
    return static_cast<char>(code);
  }
  const char letter = line.front();
  line.remove_prefix(1);
  const std::size_t known = std::string_view("nrtba").find(letter);
  return known == std::string_view::npos ? letter : "\n\r\t\b\a"[known];
}

/// Moves the first word of `line` to the end of `text`. Returns false if its quotes are wrong.
bool take_word(std::string_view& line, std::string& text) {
  char quote = 0;
  while (!line.empty()) {
    char c = line.front();
    line.remove_prefix(1);
    if (quote == 0) {
      if (c == ' ' || c == '\t' || c == '\r') return true;
      if (c == '"' || c == '\'') {
        quote = c;
        continue;
      }
    } else if (c == quote) {
      return line.empty() || is_blank(line.front());
    } else if (c == '\\' && !line.empty() && (quote == '"' || line.front() == '\'')) {
      c = take_escape(line);
    }
    text += c;
  }
  return quote == 0;
}

}  // namespace

std::optional<std::int64_t> parse_integer(std::string_view text) noexcept {
  if (text.size() > 1 && (text.front() == '0' || text.starts_with("-0"))) return std::nullopt;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

Result Parser::parse(std::string_view input, Request& request) {
  if (input.empty()) return Result::incomplete;
  input = input.substr(0, max_bytes_);
  const bool resumed = done_ != 0;
  request.words.clear();
  const Result result = input[0] == '*' ? parse_array(input, request) : parse_line(input, request);
  if (result == Result::incomplete) {
    return input.size() < max_bytes_ ? result : malformed(request, "too big request");
  }
  done_ = searched_ = 0;
  // The words that came in earlier pieces were only checked.
  return result == Result::complete && resumed ? parse(input, request) : result;
}

/// Leaves `searched_` at the `mark` that ends the line at `done_`, if `after` more bytes follow it.
Result Parser::find_end(std::string_view input, char mark, std::size_t after,
                        std::string_view too_big, Request& request) {
  const std::string_view allowed = input.substr(0, done_ + max_line);
  searched_ = std::max(searched_, done_);
  while (searched_ < allowed.size() && allowed[searched_] != mark) ++searched_;
  if (searched_ == done_ + max_line) return malformed(request, too_big);
  return searched_ + after < input.size() ? Result::complete : Result::incomplete;
}

/// Reads the line at `done_`, if it is whole and is `kind` and then a short positive number, and
/// leaves `searched_` as `find_end` does. Otherwise returns zero. Nearly every line is of this
/// form.
inline std::size_t Parser::read_usual_line(std::string_view input, char kind) {
  constexpr std::size_t longest = 10;
  const std::size_t end = std::min(input.size() - 1, done_ + longest);
  if (done_ + 1 >= end || input[done_] != kind || input[done_ + 1] == '0') return 0;
  std::size_t value = 0;
  std::size_t at = done_ + 1;
  for (; at < end && input[at] >= '0' && input[at] <= '9'; ++at) {
    value = 10 * value + static_cast<std::size_t>(input[at] - '0');
  }
  if (at == end || input[at] != '\r') return 0;
  searched_ = at;
  return value;
}

[[gnu::flatten]] Result Parser::parse_array(std::string_view input, Request& request) {
  const auto number = [&] { return parse_integer(input.substr(done_ + 1, searched_ - done_ - 1)); };
  if (done_ == 0) {
    auto count = static_cast<std::int64_t>(read_usual_line(input, '*'));
    if (count == 0) {
      const Result line = find_end(input, '\r', 1, "too big mbulk count string", request);
      if (line != Result::complete) return line;
      count = number().value_or(max_words + 1);
    }
    if (count > max_words) return malformed(request, "invalid multibulk length");
    words_left_ = count;
    done_ = searched_ + 2;
  }
  for (; words_left_ > 0; --words_left_) {
    std::size_t length = read_usual_line(input, '$');
    if (length == 0) {
      const Result line = find_end(input, '\r', 1, "too big bulk count string", request);
      if (line != Result::complete) return line;
      if (input[done_] != '$') {
        return malformed(request, std::string("expected '$', got '") + input[done_] + '\'');
      }
      length = static_cast<std::size_t>(number().value_or(-1));
    }
    if (length > max_bytes_) return malformed(request, "invalid bulk length");
    const std::size_t begin = searched_ + 2;
    if (begin + length + 2 > input.size()) return Result::incomplete;
    request.words.push_back(input.substr(begin, length));
    done_ = begin + length + 2;
  }
  request.bytes = done_;
  return Result::complete;
}

Result Parser::parse_line(std::string_view input, Request& request) {
  const Result found = find_end(input, '\n', 0, "too big inline request", request);
  if (found != Result::complete) return found;
  std::string_view line = input.substr(0, searched_);
  if (line.ends_with('\r')) line.remove_suffix(1);
  request.bytes = searched_ + 1;
  request.text.clear();
  request.text.reserve(line.size());  // So that the views stay valid.
  for (;;) {
    while (!line.empty() && is_blank(line.front())) line.remove_prefix(1);
    if (line.empty()) return Result::complete;
    const std::size_t begin = request.text.size();
    if (!take_word(line, request.text)) return malformed(request, "unbalanced quotes in request");
    request.words.push_back(std::string_view(request.text).substr(begin));
  }
}

}  // namespace tessera::cache
