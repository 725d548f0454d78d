#pragma once

#include <pthread.h>

#include <optional>

#include "os/in_library.hpp"

namespace tessera::os {

/// Has `fork` take `lock`, so that a child finds what it guards whole. The host's own handlers may
/// wait meanwhile, and the thread is not stopped in those. Only the first call does anything.
template <auto& lock>
void hold_across_forks() noexcept {
  static constinit std::optional<InLibrary> holder;  // Guarded by the lock.
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  ::pthread_once(&once, [] {
    const auto take = [] {
      {
        const InLibrary waiting;
        lock.lock();
      }
      holder.emplace();
    };
    const auto release = [] {
      holder.reset();
      lock.unlock();
    };
    ::pthread_atfork(take, release, release);
  });
}

}  // namespace tessera::os
