#pragma once

#include <semaphore.h>

namespace tessera::bench {

/// Sleeps at once, where std::counting_semaphore would first spin and yield.
class Semaphore {
 public:
  explicit Semaphore(unsigned count) { ::sem_init(&semaphore_, 0, count); }
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;
  ~Semaphore() { ::sem_destroy(&semaphore_); }

  void acquire() {
    // It fails only when a signal interrupts it, and Boehm stops threads by signal.
    while (::sem_wait(&semaphore_) != 0) {
    }
  }
  void release() { ::sem_post(&semaphore_); }

 private:
  sem_t semaphore_{};
};

}  // namespace tessera::bench
