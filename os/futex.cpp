#include "os/futex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "os/error.hpp"

namespace tessera::os {

bool fault_in(void* page) noexcept {
  return ::syscall(SYS_futex, page, FUTEX_WAKE, 0, nullptr, nullptr, 0) >= 0;
}

bool Notifier::sleep(std::uint32_t epoch, Instant deadline) noexcept {
  const SavedErrno saved;
  // FUTEX_WAIT_BITSET takes an absolute time on CLOCK_MONOTONIC, which is steady_clock's.
  const auto nanoseconds = deadline.time_since_epoch().count();
  const timespec time{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
  return ::syscall(SYS_futex, &epoch_, FUTEX_WAIT_BITSET_PRIVATE, epoch,
                   deadline == Instant::max() ? nullptr : &time, nullptr,
                   FUTEX_BITSET_MATCH_ANY) == 0 ||
         errno != ETIMEDOUT;
}

void Notifier::wake(int sleepers) noexcept {
  ++epoch_;
  ::syscall(SYS_futex, &epoch_, FUTEX_WAKE_PRIVATE, sleepers, nullptr, nullptr, 0);
}

}  // namespace tessera::os
