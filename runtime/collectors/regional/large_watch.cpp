// An object is in the list only if every thread's barrier has watched ever since its birth, or else
// `watches_large` is false. Any thread may clear that flag. It is set only with the turn, and the
// list is emptied after the handshake that follows, which comes after any `add` that saw the old
// state.
#include "runtime/collectors/regional/large_watch.hpp"

namespace tessera::runtime::regional {
namespace {

/// Slow stores that a watch may cost: about a millisecond's worth, and enough to fill its objects.
constexpr std::ptrdiff_t least_stores = 256 * 1024;
constexpr std::size_t stores_per_slot = 2;

}  // namespace

void LargeWatch::prepare(MutatorThread& thread) {
  is_expected_ = true;
  stores_left_ = std::max(stores_left_.load(), least_stores);
  if (is_confirmed_ && space_.watches_large) return;
  const DelayScope delay(thread.delays, &Delays::safepoints);
  Safepoints::Turn turn;  // Outlives the safe scope, so this thread runs before the next pause.
  const SafeScope safe(heap_.safepoints, thread);
  turn = heap_.safepoints.take_turn();
  if (space_.watches_large) return;
  is_confirmed_ = false;
  space_.watches_large = true;
  heap_.safepoints.set_masks(turn, space_.barrier_masks());
  forget_all();
  is_confirmed_ = true;
}

void LargeWatch::add(RegionIndex head) {
  if (!is_confirmed_ || !space_.watches_large) return;
  const auto filling =
      static_cast<std::ptrdiff_t>(stores_per_slot * space_[head].used / word_bytes);
  stores_left_ = std::max(stores_left_.load(), least_stores + filling);
  const std::scoped_lock lock(mutex_);
  entries_.push_back({head, 0});
  heap_.remembered.watch(head);
}

bool LargeWatch::charge(std::size_t stores) {
  if (space_.watches_large && (stores_left_ -= static_cast<std::ptrdiff_t>(stores)) < 0)
    space_.watches_large = false;
  return space_.watches_large;
}

os::Vector<RegionIndex> LargeWatch::watched() {
  if (!space_.watches_large) forget_all();
  os::Vector<RegionIndex> heads;
  for (const Entry& entry : entries_) heads.push_back(entry.head);
  return heads;
}

void LargeWatch::age() {
  std::erase_if(entries_, [&](Entry& entry) {
    const bool ends =
        space_[entry.head].kind == RegionKind::free || ++entry.age > heap_.options.tenuring;
    if (ends) heap_.remembered.unwatch(entry.head);
    return ends;
  });
  // The pause may be for the sake of the next such object.
  if (!is_expected_.exchange(false) && entries_.empty() && space_.watches_large.exchange(false))
    heap_.safepoints.set_masks(space_.barrier_masks());
}

void LargeWatch::forget_all() {
  const std::scoped_lock lock(mutex_);
  for (const Entry& entry : std::exchange(entries_, {})) heap_.remembered.unwatch(entry.head);
}

}  // namespace tessera::runtime::regional
