#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <tessera/tessera.hpp>

namespace tessera::cache {

enum class End : bool { left, right };

/// References, which may be null, that come and go at either end. A short one is a ring. A long one
/// is blocks under a ring of blocks, so that growing and shrinking move no elements.
template <class T>
class Deque {
  using Block = Array<Field<T>>;
  using Index = Array<Field<Block>>;

  // At most one is not null. Their lengths are powers of two.
  Field<Block> ring_;
  Field<Index> index_;
  std::size_t first_ = 0;  ///< The place of the first element. Places wrap round.
  std::size_t size_ = 0;

 public:
  static constexpr auto fields = tessera::fields<Deque>(&Deque::ring_, &Deque::index_);

  [[nodiscard]] std::size_t size() const { return size_; }

  Field<T>& operator[](std::size_t index) const {
    const std::size_t place = first_ + index;
    if (const Ref<Block> ring = ring_) return ring[place & (ring->size() - 1)];
    return block_of(place)[place % block_length];
  }
  /// The element that is `index` from an end.
  [[nodiscard]] Field<T>& from(End end, std::size_t index = 0) const {
    return (*this)[end == End::left ? index : size_ - 1 - index];
  }

  /// Throws OutOfMemory, and then holds what it did.
  void push(Mutator& m, End end, Ref<T> element) {
    if (!index_ && size_ == (ring_ ? ring_->size() : 0)) {
      size_ < block_length ? move_to_ring(m, std::max(shortest_ring, 2 * size_)) : start_index(m);
    }
    if (index_) {
      if (blocks_needed() > index_->size()) reindex(m, 2 * index_->size());
      if (const std::size_t place = end == End::left ? first_ - 1 : first_ + size_;
          !block_of(place)) {
        const Ref<Block> block = m.make_array<Field<T>>(block_length);
        block_of(place) = block;
      }
    }
    if (end == End::left) --first_;
    ++size_;
    from(end) = element;
  }

  void pop(End end) {
    from(end) = nullptr;
    --size_;
    const std::size_t place = end == End::left ? first_++ : first_ + size_;
    if (index_ && (end == End::left ? first_ : place) % block_length == 0)
      block_of(place) = nullptr;
  }

  /// A stale word on a stack may still point at this, at its index or into a block, most likely at
  /// an end. After this, it keeps at most one block's elements alive.
  void dismantle() noexcept {
    for (std::size_t i = 0; i < std::min(size_, 2 * block_length); ++i) {
      from(i % 2 == 0 ? End::left : End::right, i / 2) = nullptr;
    }
    if (const Ref<Index> index = index_) {
      for (Field<Block>& block : *index) block = nullptr;
    }
    ring_ = nullptr;
    index_ = nullptr;
    size_ = 0;
  }

  /// Gives up room after pops. A full heap must not stop a deletion, so this is only tried.
  void trim(Mutator& m) noexcept {
    if (size_ == 0) return;
    try {
      if (size_ < (ring_ ? ring_->size() : block_length) / sparse) {
        move_to_ring(m, std::bit_ceil(2 * size_));
      } else if (index_ && blocks_needed() < index_->size() / sparse) {
        reindex(m, std::bit_ceil(2 * blocks_needed()));
      }
    } catch (const OutOfMemory&) {
    }
  }

 private:
  static constexpr std::size_t shortest_ring = 4;
  static constexpr std::size_t block_length = 256;
  static constexpr std::size_t sparse = 8;  ///< Less than one part in this is in use.

  [[nodiscard]] Field<Block>& block_of(std::size_t place) const {
    return index_[place / block_length & (index_->size() - 1)];
  }
  /// With one more element, and a block in part at each end.
  [[nodiscard]] std::size_t blocks_needed() const { return size_ / block_length + 3; }

  void move_to_ring(Mutator& m, std::size_t length) {
    const Ref<Block> ring = m.make_array<Field<T>>(length);
    for (std::size_t i = 0; i < size_; ++i) ring[i] = (*this)[i];
    ring_ = ring;
    index_ = nullptr;
    first_ = 0;
  }

  void start_index(Mutator& m) {
    const Ref<Index> index = m.make_array<Field<Block>>(std::bit_ceil(blocks_needed()));
    move_to_ring(m, block_length);
    index[0] = ring_;
    ring_ = nullptr;
    index_ = index;
  }

  void reindex(Mutator& m, std::size_t length) {
    const Ref<Index> index = m.make_array<Field<Block>>(length);
    for (std::size_t done = 0; done < first_ % block_length + size_; done += block_length) {
      index[(first_ + done) / block_length & (length - 1)] = block_of(first_ + done);
      m.poll();
    }
    index_ = index;
  }
};

}  // namespace tessera::cache
