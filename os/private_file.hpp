#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "os/descriptor.hpp"

namespace tessera::os {

/// A file that only its owner can read, and that appears under its name whole or not at all. It has
/// no name until `publish`, or on a file system that cannot do that, a temporary one.
class PrivateFile {
 public:
  /// Throws std::system_error, as it does if something other than a regular file is at `path`.
  explicit PrivateFile(const std::string& path);
  PrivateFile(const PrivateFile&) = delete;
  PrivateFile& operator=(const PrivateFile&) = delete;
  ~PrivateFile();

  // These throw std::system_error.
  void append(std::string_view bytes);
  /// Returns how much it has read, which is zero only at the end.
  std::size_t read(std::size_t position, std::span<char> bytes) const;
  /// Replaces any file that is at the path.
  void publish();

 private:
  [[noreturn]] void fail(int error) const;
  /// Calls `create(const char*)` with new names until one is not taken.
  template <class Create>
  long with_temporary_name(Create create);

  std::string what_;
  std::string name_;
  std::string temporary_name_;  ///< Empty while it has none.
  Descriptor folder_;
  Descriptor file_;
  std::size_t size_ = 0;
};

}  // namespace tessera::os
