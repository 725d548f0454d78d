#include "runtime/trace/walk/undo_log.hpp"

#include <algorithm>
#include <utility>

#include "os/error.hpp"
#include "os/in_library.hpp"

namespace tessera::runtime {
namespace {

/// Fibonacci hashing, whose top bits are the good ones.
std::uint64_t scatter(std::size_t key) { return key * 0x9E37'79B9'7F4A'7C15; }

}  // namespace

UndoLog::Shard& UndoLog::shard_of(std::size_t key) {
  return shards_[scatter(key) >> (64 - shard_bits)];
}

UndoLog::Entry& UndoLog::Shard::entry_for(std::size_t key) {
  std::size_t at = scatter(key) << shard_bits >> (64 - std::countr_zero(entries.size()));
  while (entries[at].key != key && entries[at].key != 0) at = (at + 1) & (entries.size() - 1);
  return entries[at];
}

void UndoLog::Shard::grow() {
  constexpr std::size_t least_entries = 16;
  const os::MayFail may_fail;
  const os::Vector<Entry> before =
      std::exchange(entries, os::Vector<Entry>(std::max(least_entries, 2 * entries.size())));
  for (const Entry& entry : before) {
    if (entry.key != 0) entry_for(entry.key) = entry;
  }
}

void UndoLog::before_store(Place place, Address slot) noexcept {
  if (logged_.has(place) || !is_whole_) return;
  const os::InLibrary inside;
  const os::SavedErrno saved;
  const std::size_t key = index(place) + 1;
  Shard& shard = shard_of(key);
  const std::scoped_lock lock(shard.mutex);
  if (logged_.has(place)) return;
  try {
    if (shard.used >= shard.entries.size() / 4 * 3) shard.grow();
  } catch (const std::bad_alloc&) {
    is_whole_ = false;
    return;
  }
  shard.entry_for(key) = {key, load_word(slot)};
  ++shard.used;
  logged_.add_shared(place);
}

Word UndoLog::look_up(Place place) {
  const std::size_t key = index(place) + 1;
  Shard& shard = shard_of(key);
  const std::scoped_lock lock(shard.mutex);
  const Entry& entry = shard.entry_for(key);
  TESSERA_ASSERT("logged-before-stored", entry.key == key);
  return entry.value;
}

}  // namespace tessera::runtime
