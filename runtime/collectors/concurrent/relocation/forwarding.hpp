// tests/models/relocation.pml models this, with the code in relocator.cpp that uses it.
#pragma once

#include <atomic>
#include <bit>
#include <optional>

#include "os/futex.hpp"
#include "os/metadata.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// Where the objects of one region have gone, and who may still read the region. It lives outside
/// the heap, so the region can be reused as soon as it is empty. Each live object has one entry,
/// found by counting the objects before it, so neighbours' entries share cache lines.
class Forwarding : public os::Metadata {
 public:
  struct Place {
    Offset offset;
    Generation generation;
  };

  /// `span` covers the starts of its `objects` live objects, which are then given to `add`.
  Forwarding(Interval span, std::size_t objects)
      : start_(span.begin), blocks_(divide_up(span.bytes(), block_bytes)) {
    entries_.reserve(objects);  // They are touched as they are added, a little at a time.
  }
  static std::size_t bytes_for(std::size_t span_bytes, std::size_t objects) {
    return divide_up(span_bytes, block_bytes) * sizeof(Block) + objects * sizeof(Entry);
  }

  /// In ascending order, before any other use.
  void add(Offset object) {
    TESSERA_ASSERT("an-entry-for-each-object", entries_.size() < entries_.capacity());
    Block& block = blocks_[(object - start_) / block_bytes];
    if (block.starts == 0) block.before = static_cast<std::uint32_t>(entries_.size());
    block.starts |= bit_of(object);
    entries_.push_back(0);
  }

  [[gnu::always_inline]] [[nodiscard]] std::optional<Place> find(Offset object) const {
    const std::size_t block = (object - start_) / block_bytes;
    if (block >= blocks_.size() || (blocks_[block].starts & bit_of(object)) == 0)
      return std::nullopt;
    const Entry entry = entry_of(object);
    return entry != 0 ? std::optional(place_of(entry)) : std::nullopt;
  }

  /// Publishes a copy. Returns the place of the first that was.
  Place insert(Offset object, Place copy) {
    Entry first = 0;
    const Entry mine = copy.offset.raw() | index(copy.generation) << 1 | 1;
    return entry_of(object).compare_exchange_strong(first, mine) ? copy : place_of(first);
  }

  /// Keeps the region as it is until `release`, before which the caller waits for nothing. Fails if
  /// the region has been closed.
  [[nodiscard]] bool retain() {
    std::uint32_t state = state_;
    while ((state & closed) == 0 && !state_.compare_exchange_weak(state, state + 1)) {
    }
    return (state & closed) == 0;
  }
  void release() {
    TESSERA_ASSERT("releases-follow-retains", (state_ & ~(closed | finished)) != 0);
    if (--state_ == closed) changed_.notify_all();
  }

  /// Returns true, once nobody has the region retained, to the one caller that must then empty or
  /// compact it, and call `finish`.
  [[nodiscard]] bool close() {
    if ((state_.fetch_or(closed) & closed) != 0) return false;
    changed_.await([&] { return state_ == closed; });
    return true;
  }
  void finish() {
    TESSERA_ASSERT("only-the-closer-finishes", state_ == closed);
    state_ |= finished;
    changed_.notify_all();
  }
  [[nodiscard]] bool is_finished() const { return (state_ & finished) != 0; }
  void await_finish() {
    changed_.await([&] { return is_finished(); });
  }

 private:
  /// Zero, or the new offset with its generation in bit 1, and bit 0 set.
  using Entry = std::uint64_t;
  /// Objects are at least this far apart.
  static constexpr std::size_t granule_bytes = 2 * word_bytes;
  static constexpr std::size_t block_bytes = 32 * granule_bytes;
  struct Block {
    std::uint32_t starts = 0;  ///< A bit for each granule in which a live object starts.
    std::uint32_t before = 0;  ///< The live objects in earlier blocks.
  };
  static constexpr std::uint32_t closed = 1U << 31;
  static constexpr std::uint32_t finished = 1U << 30;

  [[nodiscard]] std::uint32_t bit_of(Offset object) const {
    return 1U << (object - start_) % block_bytes / granule_bytes;
  }
  [[nodiscard]] std::size_t rank_of(Offset object) const {
    const Block block = blocks_[(object - start_) / block_bytes];
    return block.before + static_cast<unsigned>(std::popcount(block.starts & (bit_of(object) - 1)));
  }
  [[nodiscard]] std::atomic_ref<Entry> entry_of(Offset object) const {
    return std::atomic_ref(entries_[rank_of(object)]);
  }
  static Place place_of(Entry entry) {
    return {Offset(entry & ~barriers::immediate_mask), static_cast<Generation>(entry >> 1 & 1)};
  }

  const Offset start_;
  os::Vector<Block> blocks_;
  mutable os::Vector<Entry> entries_;
  std::atomic<std::uint32_t> state_{0};  ///< Two flags, and the number of threads that retain it.
  os::Notifier changed_;
};

}  // namespace tessera::runtime
