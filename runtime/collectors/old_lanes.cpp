#include "runtime/collectors/old_lanes.hpp"

#include "os/error.hpp"

namespace tessera::runtime {

std::size_t OldLanes::open(std::size_t credit) {
  if (!buffers_) buffers_.emplace(space_, runs_, filled_);
  thread_.old_lanes = this;
  credit_ += credit;
  granted_ += credit;
  misses_ = 0;
  mark_unless_marking();
  return filled_.size() - std::exchange(counted_, filled_.size());
}

CopyRoom* OldLanes::refill(std::size_t bytes) {
  const os::SavedErrno saved;
  CopyRoom* const room = buffers_->room_for(bytes);
  has_missed_ = room == nullptr;
  misses_ += has_missed_ ? 1 : 0;
  return room;
}

void OldLanes::close() {
  thread_.old_lanes = nullptr;
  lapsed_ += std::exchange(credit_, 0);
  granted_ = 0;
  buffers_.reset();
  mark_unless_marking();
}

/// A thread that marks alone uses no locked instruction, so no other may set marks beside it. Until
/// the next pause, it takes any of these objects that it meets for part of its snapshot.
void OldLanes::mark_unless_marking() {
  if (thread_.masks.snapshot != 0) return;
  if (space_.marks_are_final) mark_filled();  // A card scan reads only marked objects.
  filled_.clear();
}

void OldLanes::mark_filled() {
  for (const Interval objects : filled_) runs_.mark_filled(objects);
}

std::size_t OldLanes::settle() {
  close();
  mark_filled();
  filled_ = os::Vector<Interval>();
  counted_ = 0;
  if (newest_ != Address()) remember_newest();
  // Its constructor is waiting, and has more stores to make. It is pinned meanwhile.
  if (thread_.unfinished != newest_.raw() || !thread_.stack) newest_ = Address();
  return std::exchange(lapsed_, 0);
}

}  // namespace tessera::runtime
