#include "os/rotating_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "os/error.hpp"

namespace tessera::os {
namespace {

/// A host that has closed a standard stream would otherwise print into the file.
int open_above_standard_streams(const std::string& name) {
  const int opened =
      ::open(name.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
  if (opened < 0 || opened > STDERR_FILENO) return opened;
  const int moved = ::fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const SavedErrno saved;
  ::close(opened);
  return moved;
}

/// Returns the size of the open file if `name` still leads to it, and otherwise -1.
off_t size_if_named(int descriptor, const std::string& name) {
  struct stat held {};
  struct stat named {};
  const bool same = ::fstat(descriptor, &held) == 0 && ::lstat(name.c_str(), &named) == 0 &&
                    held.st_dev == named.st_dev && held.st_ino == named.st_ino;
  return same ? held.st_size : -1;
}

}  // namespace

int RotatingFile::open() {
  constexpr int most_tries = 4096;
  for (int tries = 0, writer = 1; descriptor_ < 0; ++tries) {
    if (tries == most_tries) return EBUSY;
    name_ = writer == 1 ? wanted_ : wanted_ + '-' + std::to_string(writer);
    descriptor_ = open_above_standard_streams(name_);
    if (descriptor_ < 0) return errno;
    const Claim claimed = claim();
    if (claimed == Claim::taken) ++writer;
    if (claimed != Claim::ours) close();
  }
  return 0;
}

/// Only the holder of a file's lock moves it, so a name that leads to the locked file stays so.
RotatingFile::Claim RotatingFile::claim() {
  struct stat named {};
  if (::lstat(name_.c_str(), &named) != 0) return Claim::moved;
  rotates_ = S_ISREG(named.st_mode);
  if (!rotates_) return Claim::ours;
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return Claim::taken;
  const off_t size = size_if_named(descriptor_, name_);
  // What cannot be retired is appended to.
  return size < 0 || (size > 0 && retire()) ? Claim::moved : Claim::ours;
}

void RotatingFile::close() {
  if (descriptor_ < 0) return;
  if (rotates_) ::flock(descriptor_, LOCK_UN);  // A forked child would go on holding the lock.
  ::close(std::exchange(descriptor_, -1));
}

std::size_t RotatingFile::append(std::string_view text) {
  return open() == 0 ? writer_.write(descriptor_, text) : 0;
}

void RotatingFile::take_back(std::size_t bytes) const {
  if (struct stat held{}; bytes != 0 && rotates_ && ::fstat(descriptor_, &held) == 0) {
    [[maybe_unused]] const int cut =
        ::ftruncate(descriptor_, held.st_size - static_cast<off_t>(bytes));
  }
}

bool RotatingFile::retire() const {
  if (descriptor_ < 0 || !rotates_) return false;
  if (size_if_named(descriptor_, name_) < 0) return true;  // Someone has moved or removed it.
  const auto numbered = [&](std::size_t age) {
    return age == 0 ? name_ : name_ + '.' + std::to_string(age);
  };
  std::size_t age = 1;
  while (age < kept_ && ::access(numbered(age).c_str(), F_OK) == 0) ++age;
  for (; age > 0; --age) {
    if (std::rename(numbered(age - 1).c_str(), numbered(age).c_str()) != 0) return false;
  }
  return true;
}

}  // namespace tessera::os
