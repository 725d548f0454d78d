#include "runtime/references/weak_table.hpp"

#include <utility>

#include "runtime/roots/root_table.hpp"

namespace tessera::runtime {
namespace {

constexpr WeakChunk::Mask full = ~WeakChunk::Mask{0};

}  // namespace

WeakChunk::WeakChunk() {
  for (std::size_t i = 0; i < entries.size(); ++i)
    entries[i].position = static_cast<std::uint8_t>(i);
}

WeakEntry& WeakTable::reserve(WeakChunk*& own) {
  while (own == nullptr || own->used == full) {
    if (WeakChunk* const filled = std::exchange(own, nullptr)) {
      filled->claimed = false;
      if (filled->used != full) reopen(*filled);
    }
    const std::scoped_lock lock(mutex_);
    own = open_ != nullptr ? std::exchange(open_, open_->next_open)
                           : chunks_.emplace_back(std::make_unique<WeakChunk>()).get();
    count_ = chunks_.size();
  }
  return own->entries[static_cast<unsigned>(std::countr_one(own->used.load()))];
}

void WeakTable::publish(WeakEntry& entry, WeakEntry::Kind kind, bool is_young) {
  if (kind == WeakEntry::Kind::finalizer) raise(has_finalizers);
  if (kind == WeakEntry::Kind::soft) raise(has_soft);
  entry.kind.store(kind, std::memory_order_release);  // Pairs with a pass's first load of it.
  WeakChunk& chunk = WeakChunk::of(entry);
  chunk.used |= WeakChunk::bit(entry);
  if (!is_young) return;
  chunk.young |= WeakChunk::bit(entry);
  raise(may_have_young);
}

void WeakTable::remove(WeakEntry& entry) {
  // Relaxed: the change to `used` publishes these to the entry's next user.
  entry.kind.store(WeakEntry::Kind::unused, std::memory_order_relaxed);
  entry.cleared.store(false, std::memory_order_relaxed);
  for (Word* slot : {&entry.owner, &entry.key, &entry.value}) RootTable::store(slot, 0);
  entry.cleanup = nullptr;
  WeakChunk& chunk = WeakChunk::of(entry);
  chunk.young &= ~WeakChunk::bit(entry);
  chunk.used &= ~WeakChunk::bit(entry);
  reopen(chunk);
}

void WeakTable::reopen(WeakChunk& chunk) {
  if (chunk.claimed || chunk.claimed.exchange(true)) return;
  const std::scoped_lock lock(mutex_);
  chunk.next_open = std::exchange(open_, &chunk);
}

WeakChunk& WeakTable::chunk(std::size_t number) {
  const std::scoped_lock lock(mutex_);
  return *chunks_[number];
}

}  // namespace tessera::runtime
