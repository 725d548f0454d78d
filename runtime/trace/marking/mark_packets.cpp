#include "runtime/trace/marking/mark_packets.hpp"

#include <array>

namespace tessera::runtime {

void MarkPackets::add_unmarked(std::span<const Word> values, BelowMarkTop filter) {
  while (!values.empty()) {
    std::array<Word, packet_size / 2> kept;
    const auto part = values.first(std::min(values.size(), kept.size()));
    values = values.subspan(part.size());
    std::size_t count = 0;
    for (const Word value : part) {
      kept[count] = value;
      count += filter.includes(value) ? 1U : 0U;
    }
    // With no branch, so that the cache misses overlap.
    for (const Word value : std::span(kept).first(std::exchange(count, 0))) {
      kept[count] = value;
      count += space_.live_map.is_marked(filter.geometry.offset(Address(value))) ? 0U : 1U;
    }
    if (count == 0) continue;
    add(Packet(kept.data(), kept.data() + count));
    if (!space_.topology.is_spread()) ++reports_;
  }
}

void MarkPackets::add_unmarked(std::span<const Word> values, BelowMarkTop filter,
                               numa::Node reacher) {
  if (space_.locality.follows()) {
    for (const Word value : values) note(value, filter, reacher);
  }
  add_unmarked(values, filter);
}

MarkPackets::MarkContext* MarkPackets::take_context(WhenIdle when_idle) {
  const std::scoped_lock lock(contexts_mutex_);
  if (spare_contexts_.empty()) {
    if (contexts_.size() >= most_threads_ && when_idle == WhenIdle::leave) return nullptr;
    return contexts_.emplace_back(std::make_unique<MarkContext>(*this)).get();
  }
  MarkContext* const context = spare_contexts_.back();
  spare_contexts_.pop_back();
  return context;
}

MarkPackets::Count MarkPackets::take_count(RegionIndex region) {
  Count total;
  for (const auto& context : contexts_) {
    const Count count = std::exchange(context->live[index(region)], {});
    total.bytes += count.bytes;
    total.objects += count.objects;
  }
  return total;
}

void MarkPackets::clear() {
  packets_.clear();
  reports_ = 0;
  for (const auto& context : contexts_) std::ranges::fill(context->live, Count());
}

}  // namespace tessera::runtime
