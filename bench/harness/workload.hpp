#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace tessera::bench {

/// Builds its live set in the constructor, then runs in steps of some tens of microseconds.
class Workload {
 public:
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  virtual void step(int index) = 0;
  /// Completes the work that steps left to other threads.
  virtual void finish() {}
  /// The CPU time that those threads have used so far.
  virtual std::chrono::nanoseconds other_threads_cpu() { return {}; }

  [[nodiscard]] std::int64_t checksum() const { return checksum_; }

 protected:
  Workload() = default;
  ~Workload() = default;

  void add_to_checksum(std::int64_t amount) { checksum_ += amount; }

  /// 31 bits of xorshift64.
  std::uint32_t random() {
    state_ ^= state_ << 13;
    state_ ^= state_ >> 7;
    state_ ^= state_ << 17;
    return static_cast<std::uint32_t>(state_ >> 33);
  }

  std::uint32_t random_below(std::size_t bound) {
    return random() % static_cast<std::uint32_t>(bound);
  }

 private:
  std::int64_t checksum_ = 0;
  std::uint64_t state_ = 0x9E3779B97F4A7C15;
};

}  // namespace tessera::bench
