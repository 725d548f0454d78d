#pragma once

#include <array>
#include <mutex>
#include <unordered_map>

#include "runtime/trace/references/weak_table.hpp"

namespace tessera::runtime {

/// The entries that will hold something once a certain object is marked. Marking reports such
/// objects as it finds them, so a chain of ephemerons takes linear time, and a marking that has run
/// dry has left none out.
class Awaited {
 public:
  static constexpr std::size_t shards = 64;  ///< So that workers seldom share a lock.

  /// Has `entry` wait for `object` and returns true, unless `is_marked()`.
  template <class IsMarked>
  bool wait(Offset object, WeakEntry& entry, IsMarked&& is_marked) {
    Shard& shard = shard_of(object);
    const std::scoped_lock lock(shard.mutex);
    if (is_marked()) return false;
    shard.waiting.emplace(object.raw(), &entry);
    return true;
  }

  /// After the object's mark has been set.
  void on_marked(Offset object) {
    Shard& shard = shard_of(object);
    const std::scoped_lock lock(shard.mutex);
    const auto [first, last] = shard.waiting.equal_range(object.raw());
    if (first == last) return;
    const std::scoped_lock ready_lock(ready_mutex_);
    for (auto each = first; each != last; ++each) ready_.push_back(each->second);
    any_ready_ = true;
    shard.waiting.erase(first, last);
  }

  [[nodiscard]] bool any_ready() const { return any_ready_; }

  /// An entry whose wait is over, or null. It may have been removed and used again meanwhile.
  WeakEntry* take_ready() {
    if (!any_ready_) return nullptr;
    const std::scoped_lock lock(ready_mutex_);
    if (ready_.empty()) return nullptr;
    WeakEntry* const entry = ready_.back();
    ready_.pop_back();
    any_ready_ = !ready_.empty();
    return entry;
  }

  /// Drops the entries of one shard that are still waiting.
  void clear(std::size_t shard) {
    const std::scoped_lock lock(shards_[shard].mutex);
    shards_[shard].waiting = Map();
  }

 private:
  using Map = std::unordered_multimap<Word, WeakEntry*, std::hash<Word>, std::equal_to<>,
                                      os::MetadataAllocator<std::pair<const Word, WeakEntry*>>>;
  struct Shard {
    std::mutex mutex;
    Map waiting;
  };

  Shard& shard_of(Offset object) { return shards_[object.raw() / (4 * kib) % shards]; }

  std::array<Shard, shards> shards_;
  std::mutex ready_mutex_;
  os::Vector<WeakEntry*> ready_;
  std::atomic<bool> any_ready_{false};
};

}  // namespace tessera::runtime
