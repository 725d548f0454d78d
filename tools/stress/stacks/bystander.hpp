#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <tessera/tessera.hpp>

namespace tessera::stress::stacks {

/// A way to wait in the kernel without telling the heap.
enum class Wait : std::uint8_t { future, read, poll, sleep };

/// Another thread that collects once, for the thread of `mutator` to wait for.
class Bystander {
 public:
  Bystander(Heap& heap, Mutator& mutator, Collection extent);
  Bystander(const Bystander&) = delete;
  Bystander& operator=(const Bystander&) = delete;
  ~Bystander();

  [[nodiscard]] bool has_finished() const { return has_finished_; }

  /// Throws Mismatch if a system call fails or returns early.
  void wait(Wait way) const;

 private:
  Mutator& mutator_;
  const int finished_;  ///< An eventfd.
  std::atomic<bool> has_finished_{false};
  std::future<void> thread_;
};

}  // namespace tessera::stress::stacks
