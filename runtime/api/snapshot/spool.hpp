#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "os/error.hpp"
#include "os/metadata.hpp"
#include "os/private_file.hpp"

namespace tessera::runtime::snapshot {

/// Numbers and texts that are written once and then read in order. They go to a file with no name,
/// since a process that needs a snapshot is often short of memory.
class Spool {
 public:
  /// The file is in the folder of `path`.
  explicit Spool(const std::string& path) : file_(path), buffer_(buffer_bytes) {}

  void put(std::uint64_t number) {
    for (; number >= more; number >>= 7) put_byte(static_cast<char>(number | more));
    put_byte(static_cast<char>(number));
  }
  void put_text(std::string_view text) {
    put(text.size());
    for (const char byte : text) put_byte(byte);
  }
  void end_writing() { flush(); }

  void rewind() { at_ = filled_ = read_ = 0; }
  std::uint64_t get() {
    std::uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto byte = static_cast<unsigned char>(get_byte());
      number |= (byte & (more - 1)) << shift;
      if (byte < more) return number;
    }
  }
  void get_text(std::string& text) {
    text.resize(get());
    for (char& byte : text) byte = get_byte();
  }

 private:
  static constexpr std::size_t buffer_bytes = std::size_t{256} << 10;
  /// A number is written seven bits at a time, with this bit set in all but the last byte.
  static constexpr std::uint64_t more = 0x80;

  void flush() { file_.append({buffer_.data(), std::exchange(at_, 0)}); }
  void put_byte(char byte) {
    if (at_ == buffer_bytes) flush();
    buffer_[at_++] = byte;
  }
  char get_byte() {
    if (at_ == filled_) {
      read_ += filled_ = file_.read(read_, buffer_);
      if (filled_ == 0) os::throw_error("tessera: a snapshot's temporary file is damaged", EIO);
      at_ = 0;
    }
    return buffer_[at_++];
  }

  os::PrivateFile file_;
  os::Vector<char> buffer_;
  std::size_t at_ = 0;
  std::size_t filled_ = 0;
  std::size_t read_ = 0;
};

}  // namespace tessera::runtime::snapshot
