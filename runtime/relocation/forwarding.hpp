// tests/models/relocation.pml models this, with the code in relocator.cpp that uses it.
#pragma once

#include <atomic>
#include <optional>

#include "os/futex.hpp"
#include "os/metadata.hpp"
#include "runtime/heap/address.hpp"

namespace tessera::runtime {

/// Where the objects of one region have gone, and who may still read the region. It lives outside
/// the heap, so the region can be reused as soon as it is empty.
class Forwarding : public os::Metadata {
 public:
  struct Place {
    Offset offset;
    Generation generation;
  };

  Forwarding(Offset start, std::size_t objects) : start_(start), entries_(slots_for(objects)) {}
  static std::size_t bytes_for(std::size_t objects) { return slots_for(objects) * sizeof(Entry); }

  [[gnu::always_inline]] [[nodiscard]] std::optional<Place> find(Offset object) const {
    const Entry key = key_of(object);
    for (std::size_t at = home_of(key);; at = next(at)) {
      const Entry entry = entries_[at];
      if (entry == 0) return std::nullopt;
      if (entry >> key_shift == key) return place_of(entry);
    }
  }

  /// Publishes a copy. Returns the place of the first that was.
  Place insert(Offset object, Place copy) {
    const Entry key = key_of(object);
    const Entry mine =
        key << key_shift | copy.offset.raw() / word_bytes << 1 | index(copy.generation);
    for (std::size_t at = home_of(key);; at = next(at)) {
      Entry entry = 0;
      if (entries_[at].compare_exchange_strong(entry, mine)) return copy;
      if (entry >> key_shift == key) return place_of(entry);
    }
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
    state_ |= finished;
    changed_.notify_all();
  }
  [[nodiscard]] bool is_finished() const { return (state_ & finished) != 0; }
  void await_finish() {
    changed_.await([&] { return is_finished(); });
  }

 private:
  /// From the top: the key (26 bits), the new word number (37), and the generation.
  using Entry = std::uint64_t;
  static constexpr unsigned key_shift = 38;
  static constexpr std::uint32_t closed = 1U << 31;
  static constexpr std::uint32_t finished = 1U << 30;

  static std::size_t slots_for(std::size_t objects) { return objects + objects / 2 + 1; }
  /// Never zero. Objects are at least two words apart.
  [[nodiscard]] Entry key_of(Offset object) const {
    return (object - start_) / (2 * word_bytes) + 1;
  }
  [[nodiscard]] std::size_t home_of(Entry key) const {
    return static_cast<std::uint32_t>(key * 0x9E3779B1U) * entries_.size() >> 32;
  }
  [[nodiscard]] std::size_t next(std::size_t at) const {
    return at + 1 == entries_.size() ? 0 : at + 1;
  }
  static Place place_of(Entry entry) {
    return {Offset((entry % (Entry{1} << key_shift) >> 1) * word_bytes),
            static_cast<Generation>(entry & 1)};
  }

  const Offset start_;
  os::Vector<std::atomic<Entry>> entries_;
  std::atomic<std::uint32_t> state_{0};  ///< Two flags, and the number of threads that retain it.
  os::Notifier changed_;
};

}  // namespace tessera::runtime
