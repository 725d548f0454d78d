#pragma once

#include <liburing.h>

#include <cstddef>
#include <string_view>

namespace tessera::os {

/// Writes through io_uring, or by plain calls where that is refused. One thread makes, uses and
/// destroys it: requests die with the thread that submitted them.
class RingWriter {
 public:
  explicit RingWriter(bool may_use_ring = true) noexcept;
  RingWriter(const RingWriter&) = delete;
  RingWriter& operator=(const RingWriter&) = delete;
  ~RingWriter();

  /// Writes at the file's position, and waits for as long as that takes. Returns how much was
  /// written before any error.
  std::size_t write(int descriptor, std::string_view text) noexcept;

  /// The errno for which it gave up io_uring, or zero.
  [[nodiscard]] int refusal() const { return refusal_; }

 private:
  /// Returns a count of bytes, or a negated errno.
  std::ptrdiff_t write_some(int descriptor, std::string_view text) noexcept;
  int write_through_ring(int descriptor, std::string_view text) noexcept;
  void give_up_ring(int error) noexcept;

  io_uring ring_{};
  int refusal_;
};

}  // namespace tessera::os
