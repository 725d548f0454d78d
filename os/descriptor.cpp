#include "os/descriptor.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "os/error.hpp"
#include "os/system_call.hpp"

namespace tessera::os {
namespace {

/// Ours are marked by the signal that they would raise under O_ASYNC, which none of them has. It
/// belongs to one opening of a file, and no host has a use for this one: the C library keeps it.
constexpr long marking_signal = 33;

/// `open` returns the lowest free number, so a host that has just closed everything reaches this
/// one late. It is below 64, since growing the kernel's table past that takes milliseconds.
constexpr long preferred_number = 48;

/// A host that has closed a standard stream would otherwise print into the file.
long move_up(long number) {
  if (number >= preferred_number) return number;
  long moved = system_call(SYS_fcntl, number, F_DUPFD_CLOEXEC, preferred_number);
  if (moved < 0 && number > STDERR_FILENO) return number;
  if (moved < 0) moved = system_call(SYS_fcntl, number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const SavedErrno saved;
  system_call(SYS_close, number);
  return moved;
}

}  // namespace

Descriptor::Identity Descriptor::Identity::of(int number) noexcept {
  const SavedErrno saved;
  struct stat status {};
  if (system_call(SYS_fcntl, number, F_GETSIG) != marking_signal ||
      system_call(SYS_fstat, number, &status) != 0) {
    return {};
  }
  Identity identity{true, status.st_dev, status.st_ino};
  system_call(SYS_ioctl, number, PERF_EVENT_IOC_ID, &identity.event);
  return identity;
}

Descriptor::Descriptor(long opened) noexcept {
  if (opened < 0 || (opened = move_up(opened)) < 0) return;
  number_ = static_cast<int>(opened);
  system_call(SYS_fcntl, number_, F_SETSIG, marking_signal);
  identity_ = Identity::of(number_);
  if (identity_.is_marked) return;
  system_call(SYS_close, std::exchange(number_, -1));
  errno = EBADF;
}

Descriptor::~Descriptor() {
  const SavedErrno saved;
  if (const int number = get(); number >= 0) system_call(SYS_close, number);
}

int Descriptor::get() const noexcept {
  return number_ >= 0 && Identity::of(number_) == identity_ ? number_ : -1;
}

}  // namespace tessera::os
