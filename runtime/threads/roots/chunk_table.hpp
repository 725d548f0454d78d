// The storage that Roots and weak entries share: slots outside the heap that never move.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

#include "os/metadata.hpp"

namespace tessera::runtime {

/// A bit for each slot of a chunk.
using SlotMask = std::uint64_t;

/// What a ChunkTable needs in each chunk.
template <std::size_t slot_count>
struct ChunkHeader : os::Metadata {
  static constexpr std::size_t capacity = slot_count;
  static constexpr SlotMask all_free = (SlotMask{1} << capacity) - 1;
  /// Set when the chunk was full and its thread moved on. Whoever frees a slot then lists it again.
  static constexpr SlotMask abandoned = SlotMask{1} << 63;
  static_assert(capacity < 64);

  [[nodiscard]] SlotMask used() const { return ~free.load() & all_free; }

  std::atomic<SlotMask> free{all_free};
  std::uint32_t number = 0;           ///< Its place in the table.
  std::atomic<bool> is_young{false};  ///< It is on the table's young list.
};

/// Calls `visit(unsigned)` with the position of each bit.
template <class Visit>
void for_each_bit(SlotMask mask, Visit&& visit) {
  for (; mask != 0; mask &= mask - 1) visit(static_cast<unsigned>(std::countr_zero(mask)));
}

/// Chunks of slots. Each running thread fills a chunk of its own, and any thread may free a slot.
/// The chunks that may refer to young objects are listed apart, so that a young collection costs
/// nothing for the rest, and empty ones are freed, so that nothing costs by its past.
template <class Chunk>
class ChunkTable {
 public:
  using List = os::Vector<Chunk*>;

  /// Returns the position of a free slot in `own`, the calling thread's chunk, replacing that when
  /// it is full. A new chunk is made from `arguments`. The slot stays free until `occupy`.
  template <class... Arguments>
  unsigned reserve(Chunk*& own, Arguments&... arguments) {
    SlotMask full = 0;
    if (own != nullptr && own->free == 0 &&
        own->free.compare_exchange_strong(full, Chunk::abandoned)) {
      own = nullptr;
    }
    if (own == nullptr) own = take_chunk(arguments...);
    return static_cast<unsigned>(std::countr_zero(own->free.load()));
  }
  static void occupy(Chunk& chunk, unsigned position) { chunk.free &= ~(SlotMask{1} << position); }
  /// The chunk may be freed as soon as this has emptied it.
  void release(Chunk& chunk, SlotMask slots) noexcept {
    if (chunk.free.fetch_or(slots) != Chunk::abandoned) return;
    const std::scoped_lock lock(mutex_);
    open_.push_back(&chunk);
  }

  /// For a thread that keeps pauses away, or works in one.
  void note_young(Chunk& chunk) {
    if (chunk.is_young || chunk.is_young.exchange(true)) return;
    const std::scoped_lock lock(mutex_);
    young_.push_back(&chunk);
  }

  // In a pause.

  [[nodiscard]] std::span<Chunk* const> young() const { return young_; }
  /// Empties the young list. The caller notes again each chunk that still belongs there.
  List take_young() {
    for (Chunk* chunk : young_) chunk->is_young = false;
    return std::exchange(young_, {});
  }
  [[nodiscard]] std::span<const std::unique_ptr<Chunk>> all() const { return chunks_; }
  /// From the first call to the second no chunk is freed or renumbered, so a pass over the table
  /// can go on beside the program.
  void begin_pass() { ++passes_; }
  void end_pass() { --passes_; }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Chunk& operator[](std::size_t number) {
    const std::scoped_lock lock(mutex_);
    return *chunks_[number];
  }

  /// For a thread that keeps pauses away. Looks at a few chunks from `position`, which starts at
  /// zero, and frees the empty ones. Returns whether there are more to look at.
  bool prune(std::size_t& position) {
    constexpr std::size_t chunks_at_once = 256;  // Some tens of microseconds.
    os::Vector<std::unique_ptr<Chunk>> freed;    // After the unlock.
    const std::scoped_lock lock(mutex_);
    if (passes_ != 0) return false;
    for (std::size_t seen = 0; seen < chunks_at_once && position < open_.size(); ++seen) {
      const Chunk& chunk = *open_[position];
      if (chunk.used() != 0 || chunk.is_young) {
        ++position;
        continue;
      }
      open_[position] = open_.back();
      open_.pop_back();
      chunks_.back()->number = chunk.number;
      std::swap(chunks_[chunk.number], chunks_.back());
      freed.push_back(std::move(chunks_.back()));
      chunks_.pop_back();
    }
    size_ = chunks_.size();
    if (position < open_.size()) return true;
    if (chunks_.size() < chunks_.capacity() / 4) {
      chunks_.shrink_to_fit();
      open_.shrink_to_fit();
    }
    return false;
  }

 private:
  template <class... Arguments>
  Chunk* take_chunk(Arguments&... arguments) {
    const std::scoped_lock lock(mutex_);
    if (open_.empty()) {
      chunks_.push_back(std::make_unique<Chunk>(arguments...));
      chunks_.back()->number = static_cast<std::uint32_t>(size_++);
      return chunks_.back().get();
    }
    Chunk* const chunk = open_.back();
    open_.pop_back();
    chunk->free &= ~Chunk::abandoned;
    return chunk;
  }

  std::mutex mutex_;  ///< Guards the lists outside pauses.
  os::Vector<std::unique_ptr<Chunk>> chunks_;
  List open_;  ///< Those with a free slot and no thread.
  List young_;
  std::atomic<std::size_t> size_{0};
  std::atomic<std::size_t> passes_{0};
};

}  // namespace tessera::runtime
