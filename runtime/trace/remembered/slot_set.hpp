#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "os/metadata.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// Orders entries against the reuse of the regions that hold their slots.
enum class Epoch : std::uint32_t {};

/// A list of slots, at four bytes each, that may hold a slot more than once.
class SlotSet {
 public:
  /// An entry is the low bits of a slot's word number. One with the top bit set is not a slot, but
  /// gives the epoch and the high bits for those after it. Every chunk starts with one.
  struct Chunk : os::Metadata {
    static constexpr std::size_t capacity = 255;

    /// Calls `visit(Offset, Epoch)` for each slot.
    template <class Visit>
    [[gnu::always_inline]] void for_each(Visit&& visit) const {
      Word window = 0;
      Epoch epoch{};
      for (std::size_t i = 0; i < count; ++i) {
        const std::uint32_t entry = entries[i];
        if (entry < escape) [[likely]] {
          visit(Offset((window | entry) * word_bytes), epoch);
        } else {
          window = Word{entry % windows} * escape;
          epoch = static_cast<Epoch>((entry - escape) / windows);
        }
      }
    }

    std::uint32_t count = 0;
    std::array<std::uint32_t, capacity> entries;
  };

  /// Returns the bytes by which the set has grown. An epoch is below 2^23.
  std::size_t add(Offset slot, Epoch epoch) {
    const bool grows = chunks_.empty() || chunks_.back()->count + 2 > Chunk::capacity;
    if (grows) chunks_.emplace_back(new Chunk);
    Chunk& chunk = *chunks_.back();
    const Word word = slot.raw() / word_bytes;
    const std::uint32_t context = escape + static_cast<std::uint32_t>(epoch) * windows +
                                  static_cast<std::uint32_t>(word / escape);
    if (grows || context != context_) chunk.entries[chunk.count++] = context_ = context;
    chunk.entries[chunk.count++] = static_cast<std::uint32_t>(word % escape);
    ++slots_;
    return grows ? sizeof(Chunk) : 0;
  }

  [[nodiscard]] const auto& chunks() const { return chunks_; }
  [[nodiscard]] std::size_t slots() const { return slots_; }
  [[nodiscard]] std::size_t bytes() const { return chunks_.size() * sizeof(Chunk); }

 private:
  static constexpr std::uint32_t escape = std::uint32_t{1} << 31;
  static constexpr std::uint32_t windows = 256;  // Of 16 GiB: all the offsets that a view can have.

  os::Vector<std::unique_ptr<Chunk>> chunks_;
  std::size_t slots_ = 0;
  std::uint32_t context_ = 0;
};

}  // namespace tessera::runtime
