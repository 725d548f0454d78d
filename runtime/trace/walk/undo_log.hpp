#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "os/metadata.hpp"
#include "runtime/trace/walk/place_set.hpp"

namespace tessera::runtime {

/// What slots held before the program first stored to them. Any thread may use it.
///
/// Invariant `logged-before-stored`: a slot is in the log before any store to it can be seen. So
/// whoever reads a slot, and then finds that it is not in the log, has read its first value.
class UndoLog : public os::Metadata {
 public:
  /// Throws std::system_error.
  explicit UndoLog(std::size_t places) : logged_(places) {}

  void before_store(Place place, Address slot) noexcept;

  [[nodiscard]] Word first_value(Place place, Address slot) {
    // Acquire, so that the log is looked at after the slot.
    const Word value = __atomic_load_n(memory_at(slot), __ATOMIC_ACQUIRE);
    return logged_.has(place) ? look_up(place) : value;
  }

  /// False if a value was lost for want of memory.
  [[nodiscard]] bool is_whole() const { return is_whole_; }

 private:
  /// So many that a thread which has to grow one is delayed for well under a millisecond.
  static constexpr unsigned shard_bits = 10;

  struct Entry {
    std::size_t key = 0;  ///< One more than the place, or zero for none.
    Word value = 0;
  };
  /// A hash table with linear probing, whose size is a power of two.
  struct Shard {
    Entry& entry_for(std::size_t key);
    void grow();

    std::mutex mutex;
    std::size_t used = 0;
    os::Vector<Entry> entries;
  };

  Shard& shard_of(std::size_t key);
  Word look_up(Place place);

  PlaceSet logged_;
  std::atomic<bool> is_whole_{true};
  std::array<Shard, std::size_t{1} << shard_bits> shards_;
};

}  // namespace tessera::runtime
