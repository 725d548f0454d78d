#include "os/standard_stream.hpp"

#include <poll.h>
#include <sys/stat.h>

#include <cerrno>
#include <climits>

#include "os/fatal.hpp"
#include "os/system_call.hpp"

namespace tessera::os {
namespace {

/// Whole lines, and few enough that a pipe puts none of the host's output among them.
std::string_view first_lines(std::string_view text) {
  const std::size_t end = text.size() > PIPE_BUF ? text.rfind('\n', PIPE_BUF - 1) : text.npos;
  return end != text.npos ? text.substr(0, end + 1) : text;
}

}  // namespace

std::optional<StandardStream::Inode> StandardStream::inode_of(int number) {
  struct stat status {};
  if (system_call(SYS_fstat, number, &status) != 0) return std::nullopt;
  return Inode(status.st_dev, status.st_ino);
}

int StandardStream::open() {
  inode_ = thread_.ask([&] { return inode_of(number_); });
  return inode_ ? 0 : errno;
}

std::size_t StandardStream::write(std::string_view text) {
  std::size_t written = 0;
  while (written < text.size()) {
    is_lost_ = inode_of(number_) != inode_;
    if (is_lost_) break;
    const std::string_view lines = first_lines(text.substr(written));
    const long result = system_call(SYS_write, number_, lines.data(), lines.size());
    if (result > 0) {
      written += static_cast<std::size_t>(result);
    } else if (result < 0 && errno == EAGAIN) {  // The host has made its stream non-blocking.
      pollfd stream{number_, POLLOUT, 0};
      system_call(SYS_poll, &stream, 1, -1);
    } else if (result == 0 || errno != EINTR) {
      break;
    }
  }
  return written;
}

std::size_t StandardStream::append(std::string_view text) {
  if (is_lost_ || !inode_) return 0;
  const std::size_t written = thread_.ask([&] { return write(text); });
  // Standard error may be the host's data by now as well.
  if (is_lost_ && error_inode_ && inode_of(STDERR_FILENO) == error_inode_)
    notice("the program has closed standard output, so the lines that went there are now dropped");
  return written;
}

}  // namespace tessera::os
