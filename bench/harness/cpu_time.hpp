// CPU time, as the kernel counts it.
#pragma once

#include <pthread.h>
#include <chrono>
#include <ctime>

namespace tessera::bench {

inline std::chrono::nanoseconds read_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

inline std::chrono::nanoseconds process_cpu() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

/// The thread must not have ended.
inline std::chrono::nanoseconds thread_cpu(pthread_t thread = ::pthread_self()) {
  clockid_t clock{};
  return ::pthread_getcpuclockid(thread, &clock) == 0 ? read_clock(clock)
                                                      : std::chrono::nanoseconds();
}

}  // namespace tessera::bench
