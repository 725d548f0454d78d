#pragma once

#include <array>
#include <span>
#include <utility>

#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// What the store barrier of one thread has saved, and not yet reported.
class BarrierBuffer {
 public:
  /// Returns whether the buffer is now full.
  bool add(Word value) {
    TESSERA_ASSERT("full-buffers-are-reported", count_ < values_.size());
    values_[count_++] = value;
    return count_ == values_.size();
  }

  /// Whether `add_if` may be called. That never fills it.
  [[nodiscard]] bool has_quick_room() const { return count_ < quick_limit_; }
  void allow_quick(bool is_allowed) { quick_limit_ = is_allowed ? values_.size() - 1 : 0; }
  /// Which values are wanted follows no pattern, so this has no branch.
  void add_if(Word value, bool is_wanted) {
    values_[count_] = value;
    count_ += is_wanted ? 1 : 0;
  }

  /// Empties the buffer. The result lasts until the next `add`.
  std::span<Word> take() { return std::span(values_).first(std::exchange(count_, 0)); }

 private:
  std::size_t count_ = 0;
  std::size_t quick_limit_ = 0;
  std::array<Word, 192> values_;  ///< Two of these fit in the page of a thread's record.
};

}  // namespace tessera::runtime
