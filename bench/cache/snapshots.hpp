#pragma once

#include <mutex>
#include <string>
#include <tessera/tessera.hpp>
#include <thread>

namespace tessera::cache {

/// Writes heap snapshots on a thread of its own, so that no client waits for one. They all go to
/// one file that the operator has named, so a client can neither choose a path nor fill the disk.
class Snapshots {
 public:
  struct Status {
    bool is_in_progress = false;
    std::size_t written = 0;
    std::string last_error;  ///< Empty if the last one was written.
  };

  Snapshots(Heap& heap, std::string path) : heap_(heap), path_(std::move(path)) {}

  /// Returns false if one is being written already. Throws std::system_error.
  bool start() {
    const std::scoped_lock lock(mutex_);
    if (status_.is_in_progress) return false;
    writer_ = std::jthread([this] { write(); });
    return status_.is_in_progress = true;
  }

  [[nodiscard]] Status status() const {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

 private:
  void write() {
    ::pthread_setname_np(::pthread_self(), "cache snapshot");
    std::string error;
    try {
      Mutator(heap_).write_snapshot(path_);
    } catch (const std::system_error& failure) {
      error = failure.code().message();  // Clients are not told the path.
    } catch (const std::bad_alloc&) {
      error = "Out of memory";
    }
    const std::scoped_lock lock(mutex_);
    status_ = {false, status_.written + (error.empty() ? 1 : 0), error};
  }

  Heap& heap_;
  const std::string path_;
  mutable std::mutex mutex_;
  Status status_;
  std::jthread writer_;  ///< Last, so that it is joined first.
};

}  // namespace tessera::cache
