#include "os/this_thread.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <ctime>

#include "os/error.hpp"

namespace tessera::os {

ThreadName ThreadName::of_this_thread() noexcept {
  const SavedErrno saved;
  ThreadName name{::gettid(), {}};
  ::prctl(PR_GET_NAME, name.letters.data());
  return name;
}

CpuTime CpuTime::of_this_thread() noexcept {
  using std::chrono::microseconds, std::chrono::seconds;
  timespec total{};
  rusage usage{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &total);
  ::getrusage(RUSAGE_THREAD, &usage);
  return {seconds(total.tv_sec) + Duration(total.tv_nsec),
          seconds(usage.ru_stime.tv_sec) + microseconds(usage.ru_stime.tv_usec)};
}

}  // namespace tessera::os
