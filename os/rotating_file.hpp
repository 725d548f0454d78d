#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "os/ring_writer.hpp"

namespace tessera::os {

/// A file NAME that is only appended to, and its predecessors NAME.1 (the newest) to NAME.`kept`.
/// While another writer has NAME, this one takes NAME-2, or NAME-3, and so on. A name that is not
/// itself a regular file, such as a pipe, a device or a symbolic link, is never moved.
///
/// Any call can wait on the disk without limit. One thread makes, uses and destroys it.
class RotatingFile {
 public:
  RotatingFile(std::string name, std::size_t kept) : wanted_(std::move(name)), kept_(kept) {}
  RotatingFile(const RotatingFile&) = delete;
  RotatingFile& operator=(const RotatingFile&) = delete;
  ~RotatingFile() { close(); }

  /// Opens the file unless that is done, after retiring what an earlier writer left there.
  /// Returns an errno, or zero.
  int open();
  void close();

  /// Returns how much was written.
  std::size_t append(std::string_view text);

  /// Removes the last `bytes` that were written, if the file is of a kind that allows it.
  void take_back(std::size_t bytes) const;

  /// Makes the open file NAME.1. It stays open. Returns false if it cannot be moved.
  [[nodiscard]] bool retire() const;

 private:
  enum class Claim { ours, taken, moved };

  Claim claim();

  std::string wanted_;
  std::size_t kept_;
  std::string name_;
  int descriptor_ = -1;
  bool rotates_ = false;
  RingWriter writer_;
};

}  // namespace tessera::os
