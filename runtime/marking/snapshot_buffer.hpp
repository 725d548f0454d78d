#pragma once

#include <array>
#include <span>
#include <utility>

#include "runtime/heap/address.hpp"

namespace tessera::runtime {

/// The references that one thread has overwritten during marking, and not yet reported.
class SnapshotBuffer {
 public:
  /// Returns whether the buffer is now full.
  bool add(Word value) {
    values_[count_++] = value;
    return count_ == values_.size();
  }

  /// Empties the buffer. The result lasts until the next `add`.
  std::span<Word> take() { return std::span(values_).first(std::exchange(count_, 0)); }

 private:
  std::size_t count_ = 0;
  std::array<Word, 384> values_;
};

}  // namespace tessera::runtime
