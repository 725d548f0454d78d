#include "os/rotating_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "os/error.hpp"
#include "os/fatal.hpp"
#include "os/system_call.hpp"

namespace tessera::os {

RotatingFile::~RotatingFile() {
  close();
  thread_.run([&] { writer_.reset(); });
}

int RotatingFile::open(Contents contents) {
  constexpr int most_tries = 4096;
  for (int tries = 0, writer = 1; !file_; ++tries) {
    if (tries == most_tries) return EBUSY;
    name_ = writer == 1 ? wanted_ : wanted_ + '-' + std::to_string(writer);
    thread_.run([&] {
      file_ = Descriptor(system_call(SYS_openat, AT_FDCWD, name_.c_str(),
                                     O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666));
    });
    if (!file_) return errno;
    const Claim claimed = claim(contents);
    if (claimed == Claim::taken) ++writer;
    if (claimed != Claim::ours) close();
  }
  return 0;
}

/// Only the holder of a file's lock moves it, so a name that leads to the locked file stays so.
RotatingFile::Claim RotatingFile::claim(Contents contents) {
  struct stat named {};
  if (::lstat(name_.c_str(), &named) != 0) return Claim::moved;
  rotates_ = S_ISREG(named.st_mode);
  if (!rotates_) return Claim::ours;
  if (thread_.ask([&] { return system_call(SYS_flock, file_.get(), LOCK_EX | LOCK_NB); }) != 0 &&
      errno == EWOULDBLOCK) {
    return Claim::taken;
  }
  const off_t size = size_if_named();
  // What cannot be retired is appended to.
  return size < 0 || (size > 0 && contents == Contents::retired && retire()) ? Claim::moved
                                                                             : Claim::ours;
}

off_t RotatingFile::size_if_named() const {
  struct stat held {};
  struct stat named {};
  const bool same = thread_.ask([&] { return system_call(SYS_fstat, file_.get(), &held); }) == 0 &&
                    ::lstat(name_.c_str(), &named) == 0 && held.st_dev == named.st_dev &&
                    held.st_ino == named.st_ino;
  return same ? held.st_size : -1;
}

void RotatingFile::close() {
  if (!file_) return;
  thread_.run([&] {
    // A forked child that shares the descriptor would go on holding the lock.
    if (rotates_) system_call(SYS_flock, file_.get(), LOCK_UN);
    file_ = {};
  });
}

bool RotatingFile::recover() {
  close();
  is_lost_ = !rotates_ || open(Contents::kept) != 0;
  if (is_lost_ && !std::exchange(has_told_of_loss_, true))
    notice("the program has closed the descriptor of " + name_ + ", whose lines are now dropped");
  return !is_lost_;
}

std::size_t RotatingFile::append(std::string_view text) {
  std::size_t written = 0;
  const auto write = [&] {
    if (!writer_) writer_.emplace(thread_.has_own_table());
    written += writer_->write(file_.get(), text.substr(written));
    is_lost_ = written < text.size() && file_.get() < 0;
  };
  if (!is_lost_ && open() == 0) thread_.run(write);
  if (is_lost_ && recover()) thread_.run(write);
  return written;
}

void RotatingFile::take_back(std::size_t bytes) const {
  if (bytes == 0 || !rotates_) return;
  thread_.run([&] {
    if (struct stat held{}; system_call(SYS_fstat, file_.get(), &held) == 0)
      system_call(SYS_ftruncate, file_.get(), held.st_size - static_cast<off_t>(bytes));
  });
}

bool RotatingFile::retire() const {
  if (!file_ || !rotates_ || thread_.ask([&] { return file_.get(); }) < 0) return false;
  if (size_if_named() < 0) return true;  // Someone has moved or removed it.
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
