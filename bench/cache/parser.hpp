// Requests in the Redis protocol: arrays of bulk strings, and inline lines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::cache {

/// Decimal with no plus sign, blank or leading zero, as Redis wants it.
std::optional<std::int64_t> parse_integer(std::string_view text) noexcept;

/// One serves any number of connections in turn.
struct Request {
  std::vector<std::string_view> words;  ///< Views of the input or of `text`. There may be none.
  std::size_t bytes = 0;                ///< Of the input.
  std::string text;                     ///< An inline request's words, or what is malformed.
};

/// Keeps only its place in an unfinished request, so a slow one costs no more than a fast one.
/// Its results do not depend on how the input is cut into pieces.
class Parser {
 public:
  enum class Result : std::uint8_t { complete, incomplete, malformed };

  static constexpr std::size_t max_line = std::size_t{64} << 10;
  static constexpr std::int64_t max_words = std::int64_t{1} << 20;

  explicit Parser(std::size_t max_bytes) noexcept : max_bytes_(max_bytes) {}

  /// Reads the request that `input` starts with. After `incomplete`, which means that `input` is
  /// under `max_bytes`, the next `input` must start with this one.
  Result parse(std::string_view input, Request& request);

 private:
  Result parse_array(std::string_view input, Request& request);
  Result parse_line(std::string_view input, Request& request);
  std::size_t read_usual_line(std::string_view input, char kind);
  Result find_end(std::string_view input, char mark, std::size_t after, std::string_view too_big,
                  Request& request);

  std::size_t max_bytes_;
  std::size_t done_ = 0;      ///< The array's header and its whole words end here.
  std::size_t searched_ = 0;  ///< The line that starts there does not end before here.
  std::int64_t words_left_ = 0;
};

}  // namespace tessera::cache
