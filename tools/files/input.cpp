#include "tools/files/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <new>
#include <stdexcept>
#include <system_error>

namespace tessera::files {

std::string name_of(const std::string& path) { return path == "-" ? "standard input" : path; }

Input::Input(const std::string& path) : name_(name_of(path)), file_(nullptr, gzclose) {
  const int descriptor =
      path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot open " + name_);
  }
  struct stat status {};
  if (::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
    size_ = static_cast<std::uint64_t>(status.st_size);
  }
  file_.reset(gzdopen(descriptor, "rb"));
  if (!file_) {
    ::close(descriptor);
    throw std::bad_alloc();
  }
}

std::size_t Input::read(std::span<char> buffer) {
  const std::size_t got = gzfread(buffer.data(), 1, buffer.size(), file_.get());
  const int cause = errno;
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_ERRNO) {
    throw std::system_error(cause, std::generic_category(), "cannot read " + name_);
  }
  cut_off_ |= error == Z_BUF_ERROR;
  if (error != Z_OK && !cut_off_) throw std::runtime_error(name_ + " is a damaged gzip file");
  return got;
}

double Input::share_read() const {
  return size_ == 0 ? 0 : static_cast<double>(gzoffset(file_.get())) / static_cast<double>(size_);
}

}  // namespace tessera::files
