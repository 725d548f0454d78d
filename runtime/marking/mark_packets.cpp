#include "runtime/marking/mark_packets.hpp"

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
    if (count != 0) add(Packet(kept.data(), kept.data() + count));
  }
}

void MarkPackets::add_unmarked(std::span<const Word> values, BelowMarkTop filter,
                               numa::Node reacher) {
  if (space_.locality.follows()) {
    for (const Word value : values) note(value, filter, reacher);
  }
  add_unmarked(values, filter);
}

MarkPackets::Hand* MarkPackets::take_hand(Patience patience) {
  const std::scoped_lock lock(hands_mutex_);
  if (spare_hands_.empty()) {
    if (hands_.size() >= most_threads_ && patience == Patience::leaves) return nullptr;
    return hands_.emplace_back(std::make_unique<Hand>(*this)).get();
  }
  Hand* const hand = spare_hands_.back();
  spare_hands_.pop_back();
  return hand;
}

MarkPackets::Count MarkPackets::take_count(RegionIndex region) {
  Count total;
  for (const auto& hand : hands_) {
    const Count count = std::exchange(hand->live[index(region)], {});
    total.bytes += count.bytes;
    total.objects += count.objects;
  }
  return total;
}

void MarkPackets::clear() {
  packets_.clear();
  for (const auto& hand : hands_) std::ranges::fill(hand->live, Count());
}

}  // namespace tessera::runtime
