#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

struct gzFile_s;

namespace tessera::files {

/// "standard input" for "-".
std::string name_of(const std::string& path);

/// The bytes of a file, or of standard input for "-", unpacked if it is gzip.
/// Throws if the file cannot be opened or read.
class Input {
 public:
  explicit Input(const std::string& path);

  /// Fills `buffer` unless the file ends first.
  std::size_t read(std::span<char> buffer);
  /// From 0 to 1, and always 0 for a pipe.
  [[nodiscard]] double share_read() const;
  /// Whether it ended in the middle of its compressed data.
  [[nodiscard]] bool is_cut_off() const { return cut_off_; }

 private:
  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::uint64_t size_ = 0;
  bool cut_off_ = false;
};

}  // namespace tessera::files
