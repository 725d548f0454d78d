#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <type_traits>

namespace tessera::os {

/// Goes round the C library's function of the same name. That may be a cancellation point, and a
/// tool that intercepts it, as ThreadSanitizer does, takes all threads to share their descriptors.
template <class... Arguments>
long system_call(long number, Arguments... arguments) noexcept {
  const auto widen = []<class T>(T argument) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<long>(argument);
    } else {
      return argument;
    }
  };
  return ::syscall(number, widen(arguments)...);
}

}  // namespace tessera::os
