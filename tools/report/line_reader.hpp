#pragma once

#include <cstddef>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::report {

/// Streams a file, or standard input for "-", through one buffer. A line longer than the buffer is
/// the program's own output, and comes in pieces. CR and LF each end a line.
/// Throws if the file cannot be opened or read.
class LineReader {
 public:
  explicit LineReader(std::string path);

  /// What is buffered and not yet returned: at first, the start of the file.
  [[nodiscard]] std::string_view ahead() const { return ahead_; }
  /// Valid until the next call.
  std::optional<std::string_view> next();
  [[nodiscard]] bool ended_in_mid_line() const { return unterminated_; }

 private:
  void refill();

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::vector<char> buffer_;
  std::string_view ahead_;
  bool unterminated_ = false;
};

}  // namespace tessera::report
