#include "tools/files/scratch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>
#include <utility>

namespace tessera::files {
namespace {

std::string scratch_folder() {
  const char* const chosen = ::secure_getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

[[noreturn]] void fail(int error, const std::string& verb) {
  throw std::system_error(
      error, std::generic_category(),
      "cannot " + verb + " a temporary file in " + scratch_folder() + " (TMPDIR sets the folder)");
}

}  // namespace

Scratch::Scratch(Scratch&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}

Scratch& Scratch::operator=(Scratch&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

Scratch::~Scratch() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void Scratch::write(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (descriptor_ < 0) {
    std::string path = scratch_folder() + "/tessera-XXXXXX";
    descriptor_ = ::mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0) fail(errno, "make");
    ::unlink(path.c_str());
  }
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                                   static_cast<off_t>(offset + done));
    if (count < 0) fail(errno, "write");
    done += static_cast<std::size_t>(count);
  }
}

void Scratch::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::pread(descriptor_, bytes.data() + done, bytes.size() - done,
                                  static_cast<off_t>(offset + done));
    if (count <= 0) fail(count < 0 ? errno : EIO, "read");
    done += static_cast<std::size_t>(count);
  }
}

}  // namespace tessera::files
