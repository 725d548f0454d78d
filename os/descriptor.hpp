#pragma once

#include <sys/types.h>

#include <cstdint>
#include <utility>

namespace tessera::os {

/// Owns a file descriptor for as long as the host leaves it alone. A host may close any number, or
/// put a file of its own there, so the number is checked before each use and before it is closed.
///
/// That leaves the moment between a check and a use. Only a FileThread's descriptors are safe then.
class Descriptor {
 public:
  Descriptor() noexcept = default;
  /// Takes what a call that opens a file has just returned. If that is negative, errno is kept.
  explicit Descriptor(long opened) noexcept;
  Descriptor(Descriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)), identity_(other.identity_) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    std::swap(identity_, other.identity_);
    return *this;
  }
  ~Descriptor();

  /// Whether a file was opened, even if it has been lost since.
  explicit operator bool() const noexcept { return number_ >= 0; }

  /// The number, or -1, which every call refuses, if it no longer leads to the file that was
  /// opened. Finding out takes three system calls.
  [[nodiscard]] int get() const noexcept;

 private:
  /// Tells an open file from another, even from a second opening of the same inode.
  struct Identity {
    static Identity of(int number) noexcept;
    bool operator==(const Identity&) const = default;

    bool is_marked = false;
    dev_t device = 0;
    ino_t inode = 0;
    std::uint64_t event = 0;  ///< Performance events all share one inode.
  };

  int number_ = -1;
  Identity identity_;
};

}  // namespace tessera::os
