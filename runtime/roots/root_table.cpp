#include "runtime/roots/root_table.hpp"

#include <algorithm>
#include <utility>

namespace tessera::runtime {

static_assert(sizeof(RootChunk) == alignof(RootChunk));  // NOLINT(misc-redundant-expression)

Word* RootTable::acquire(RootChunk*& own) {
  std::uint64_t full = 0;
  if (own != nullptr && own->free == 0 &&
      own->free.compare_exchange_strong(full, RootChunk::abandoned)) {
    own = nullptr;
  }
  if (own == nullptr) own = take_chunk();
  const auto position = static_cast<unsigned>(std::countr_zero(own->free.load()));
  store(&own->slots[position], 0);  // Before a scan can see the slot in use.
  own->free &= ~(std::uint64_t{1} << position);

  return &own->slots[position];
}

RootChunk* RootTable::take_chunk() {
  const std::scoped_lock lock(mutex_);
  if (listed_ == nullptr) return chunks_.emplace_back(std::make_unique<RootChunk>(*this)).get();
  RootChunk* const chunk = std::exchange(listed_, listed_->next_listed);
  chunk->free &= ~RootChunk::abandoned;
  return chunk;
}

void RootTable::release(Word* slot) noexcept {
  RootChunk& chunk = *RootChunk::of(slot);
  const std::uint64_t bit = std::uint64_t{1} << (slot - chunk.slots.data());
  if (!chunk.table->scanning_) return free_slots(chunk, bit);
  chunk.dying |= bit;
  chunk.table->any_dying_ = true;  // If the scan has just ended, the next one frees it.
}

void RootTable::free_slots(RootChunk& chunk, std::uint64_t slots) noexcept {
  if (chunk.free.fetch_or(slots) == RootChunk::abandoned) {
    const std::scoped_lock lock(chunk.table->mutex_);
    chunk.next_listed = std::exchange(chunk.table->listed_, &chunk);
  }
}

std::size_t RootTable::begin_scan() {
  scanning_ = true;
  return chunks_.size();
}

void RootTable::end_scan() {
  scanning_ = false;
  if (!any_dying_.exchange(false)) return;
  std::unique_lock lock(mutex_);
  const std::size_t count = chunks_.size();
  lock.unlock();
  for (std::size_t number = 0; number < count; ++number) {
    RootChunk& each = chunk(number);
    if (each.dying != 0) free_slots(each, each.dying.exchange(0));
  }
}

RootChunk& RootTable::chunk(std::size_t number) {
  const std::scoped_lock lock(mutex_);
  return *chunks_[number];
}

bool RootTable::empty() const {
  return std::ranges::all_of(chunks_, [](const auto& chunk) {
    return ((chunk->free | chunk->dying) & RootChunk::all_free) == RootChunk::all_free;
  });
}

}  // namespace tessera::runtime
