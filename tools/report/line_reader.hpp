#pragma once

#include <iconv.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/files/input.hpp"

namespace tessera::report {

/// Streams a file's lines, in UTF-8, through one buffer. A line longer than the buffer is the
/// program's own output, and comes in pieces. CR and LF each end a line.
/// Throws if the file cannot be opened or read.
class LineReader {
 public:
  explicit LineReader(const std::string& path);

  /// The file's first bytes, which say what kind of file it is.
  [[nodiscard]] const std::string& opening() const { return opening_; }
  /// Valid until the next call.
  std::optional<std::string_view> next();
  [[nodiscard]] bool ended_in_mid_line() const { return unterminated_ || input_.is_cut_off(); }

 private:
  bool refill();
  std::size_t decode(std::span<char> room);

  files::Input input_;
  std::string opening_;
  /// Read, and not yet in the buffer.
  std::string undecoded_;
  std::unique_ptr<void, int (*)(iconv_t)> from_utf16_{nullptr, iconv_close};
  std::vector<char> buffer_;
  std::string_view ahead_;
  bool unterminated_ = false;
};

}  // namespace tessera::report
