#include "runtime/threads/allocation/reserve.hpp"

#include <algorithm>

namespace tessera::runtime {

bool Reserve::promise(MutatorThread& thread, std::size_t bytes) {
  if (bytes > space_.geometry.bytes_of(space_.geometry.paid_frames) / 2) return false;
  // An object may leave as much again unused at the end of a region.
  const std::size_t count = space_.geometry.regions_for(2 * bytes);
  if (!try_promise(count) && !gather(thread, count)) return false;
  thread.no_move.promised = count;
  return true;
}

bool Reserve::try_promise(std::size_t count) {
  std::size_t left = unpromised_;
  while (left >= count && !unpromised_.compare_exchange_weak(left, left - count)) {
  }
  return left >= count;
}

bool Reserve::gather(MutatorThread& thread, std::size_t count) {
  const DelayScope delay(thread.delays, &Delays::committing);
  FramePool& pool = space_.frames;
  const Colour colour = space_.colours.young;
  os::Vector<Frame> held;
  const auto claim = [&] {
    if (held.empty())
      held = pool.claim(count, space_.topology.current(), colour, FramePool::Source::any);
    return !held.empty();
  };
  while (!claim()) {
    if (!supplier_.collect_for(thread, count, claim)) return false;
  }
  const SafeScope safe(safepoints_, thread);
  if (!std::ranges::all_of(held, [&](Frame frame) { return pool.commit(frame, colour); })) {
    for (const Frame frame : held) pool.release(frame, os::Clock::now());
    return false;
  }
  const std::scoped_lock lock(mutex_);
  frames_.insert(frames_.end(), held.begin(), held.end());
  return true;
}

os::Vector<Frame> Reserve::pop(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  os::Vector<Frame> taken;
  for (; taken.size() < count; frames_.pop_back()) taken.push_back(frames_.back());
  std::ranges::sort(taken);
  return taken;
}

os::Vector<Frame> Reserve::take(MutatorThread& thread, std::size_t count) {
  if (thread.no_move.promised < count) return {};
  thread.no_move.promised -= count;
  return pop(count);
}

void Reserve::release(MutatorThread& thread) {
  const std::size_t left = unpromised_ += std::exchange(thread.no_move.promised, 0);
  if (left <= scopes_ || !try_promise(left - scopes_)) return;
  for (const Frame frame : pop(left - scopes_)) space_.frames.release(frame, os::Clock::now());
}

}  // namespace tessera::runtime
