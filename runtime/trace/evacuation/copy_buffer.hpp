#pragma once

#include "runtime/trace/evacuation/copy_space.hpp"

namespace tessera::runtime {

/// One thread's piece of a CopySpace.
class CopyBuffer {
 public:
  /// Its pieces start at `first_bytes`, and double.
  CopyBuffer(const Geometry& geometry, CopySpace& space, numa::Node node, std::size_t first_bytes)
      : next_bytes_(first_bytes), geometry_(geometry), space_(space), node_(node) {}
  CopyBuffer(const CopyBuffer&) = delete;
  CopyBuffer& operator=(const CopyBuffer&) = delete;
  ~CopyBuffer() { retire(); }

  /// Makes room for `bytes` at `top()`. Returns false if there is none.
  [[gnu::always_inline]] bool reserve(std::size_t bytes) {
    return end_ - top_ >= bytes || (!space_.is_exhausted() && refill(bytes));
  }
  [[nodiscard]] Address top() const { return top_; }
  void advance(std::size_t bytes) { top_ += bytes; }

 private:
  bool refill(std::size_t bytes);
  void retire();

  Address top_;
  Address end_;
  std::size_t next_bytes_;
  const Geometry& geometry_;
  CopySpace& space_;
  numa::Node node_;
};

}  // namespace tessera::runtime
