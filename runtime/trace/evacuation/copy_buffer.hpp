#pragma once

#include "runtime/trace/evacuation/copy_space.hpp"

namespace tessera::runtime {

/// Memory that one thread fills with copies, from its start.
class CopyRoom {
 public:
  void open(Address begin, std::size_t bytes) {
    top_ = begin;
    end_ = begin + bytes;
  }
  [[nodiscard]] Address top() const { return top_; }
  [[nodiscard]] std::size_t left() const { return end_ - top_; }
  [[nodiscard]] bool holds(std::size_t bytes) const { return left() >= bytes; }
  void advance(std::size_t bytes) { top_ += bytes; }

 private:
  Address top_;
  Address end_;
};

/// One thread's piece of a CopySpace.
class CopyBuffer : public CopyRoom {
 public:
  /// Its pieces start at `first_bytes`, and double.
  CopyBuffer(const Geometry& geometry, CopySpace& space, numa::Node node, std::size_t first_bytes)
      : next_bytes_(first_bytes), geometry_(geometry), space_(space), node_(node) {}
  CopyBuffer(const CopyBuffer&) = delete;
  CopyBuffer& operator=(const CopyBuffer&) = delete;
  ~CopyBuffer() { retire(); }

  /// Makes room for `bytes` at `top()`. Returns false if there is none.
  [[gnu::always_inline]] bool reserve(std::size_t bytes) {
    return holds(bytes) || (!space_.is_exhausted() && refill(bytes));
  }

 private:
  bool refill(std::size_t bytes);
  void retire();

  std::size_t next_bytes_;
  const Geometry& geometry_;
  CopySpace& space_;
  numa::Node node_;
};

}  // namespace tessera::runtime
