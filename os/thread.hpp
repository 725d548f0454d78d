#pragma once

#include <pthread.h>

#include <functional>

namespace tessera::os {

/// A thread of the runtime's. It takes none of the host's signals, and is joined when destroyed.
class Thread {
 public:
  /// `name` has at most 15 characters. Throws std::system_error.
  Thread(const char* name, std::function<void()> body);
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();

 private:
  const char* name_;
  std::function<void()> body_;
  pthread_t handle_{};
};

}  // namespace tessera::os
