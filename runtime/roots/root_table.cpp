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
  own->free &= ~(std::uint64_t{1} << position);
  own->slots[position] = 0;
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
  RootChunk* const chunk = RootChunk::of(slot);
  if (chunk->free.fetch_or(std::uint64_t{1} << (slot - chunk->slots.data())) ==
      RootChunk::abandoned) {
    const std::scoped_lock lock(chunk->table->mutex_);
    chunk->next_listed = std::exchange(chunk->table->listed_, chunk);
  }
}

bool RootTable::empty() const {
  return std::ranges::all_of(chunks_, [](const auto& chunk) {
    return (chunk->free & RootChunk::all_free) == RootChunk::all_free;
  });
}

}  // namespace tessera::runtime
