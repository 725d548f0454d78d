#pragma once

#include <algorithm>
#include <cstddef>

#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// Sizes one thread's allocation buffers. A buffer is on average half empty when a collection
/// comes, so aiming at `target_refills` between collections wastes about 1% of eden. Every refill
/// takes from a region that a node's threads share, so many threads have fewer, and waste up to 4%.
class BufferSizer {
 public:
  static constexpr std::size_t min_bytes = 2 * kib;    ///< What an idle thread wastes.
  static constexpr std::size_t max_bytes = 512 * kib;  ///< Refills are rare enough by then.
  static constexpr std::size_t target_refills = 50;
  static constexpr std::size_t fewest_refills = 12;
  static constexpr std::size_t refills_of_all = 16 * target_refills;

  [[nodiscard]] std::size_t buffer_bytes() const { return bytes_; }

  /// Whether to give up a buffer with `left` bytes unused, for an object that does not fit there.
  /// Otherwise the object goes outside the buffer, and the limit rises so that this cannot go on.
  bool should_replace(std::size_t left) {
    constexpr std::size_t waste_parts = 64;  // One may be lost: about as much as at collections.
    const bool replace = left <= bytes_ / waste_parts + tolerance_;
    tolerance_ = replace ? 0 : tolerance_ + 4 * word_bytes;
    return replace;
  }

  /// The thread took this much from eden, as a buffer or outside one.
  void on_taken(std::size_t bytes) {
    taken_ += bytes;
    bytes_ = std::max(bytes_, size_for(taken_));  // A thread that speeds up need not wait.
  }

  void on_collection(std::size_t threads = 1) {
    refills_ = std::clamp(refills_of_all / threads, fewest_refills, target_refills);
    average_ = (average_ + taken_) / 2;
    taken_ = 0;
    bytes_ = size_for(average_);
  }

 private:
  [[nodiscard]] std::size_t size_for(std::size_t per_cycle) const {
    return barriers::round_to_words(std::clamp(per_cycle / refills_, min_bytes, max_bytes));
  }

  std::size_t refills_ = target_refills;
  std::size_t bytes_ = min_bytes;
  std::size_t tolerance_ = 0;
  std::size_t taken_ = 0;
  std::size_t average_ = 0;
};

}  // namespace tessera::runtime
