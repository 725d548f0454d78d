#pragma once

#include <cerrno>
#include <system_error>

namespace tessera::os {

[[noreturn]] inline void throw_error(const char* doing, int error = errno) {
  throw std::system_error(error, std::generic_category(), doing);
}

/// Keeps the runtime's system calls from showing in the host's errno.
class SavedErrno {
 public:
  SavedErrno() noexcept = default;
  SavedErrno(const SavedErrno&) = delete;
  SavedErrno& operator=(const SavedErrno&) = delete;
  ~SavedErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace tessera::os
