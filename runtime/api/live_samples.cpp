#include "runtime/api/live_samples.hpp"

namespace tessera::runtime {

void LiveSamples::add(MutatorThread& thread, Address object, Profile::Share share) {
  const std::scoped_lock lock(mutex_);
  if (samples_.size() == samples_.capacity()) forget_dead();
  samples_.push_back(
      {&references_.add(thread, WeakEntry::Kind::weak, 0, object.raw(), 0, nullptr), share});
}

/// Leaves room for as many again as are left, so that each sample pays for a constant share of it.
void LiveSamples::forget_dead() {
  constexpr std::size_t least_room = 64;
  std::erase_if(samples_, [&](const Sample& sample) {
    const bool is_dead = abi::has_expired(*sample.entry);
    if (is_dead) references_.remove(*sample.entry);
    return is_dead;
  });
  const os::MayFail may_fail;  // Not before, since an entry cannot be half removed.
  os::Vector<Sample> kept;
  kept.reserve(2 * samples_.size() + least_room);
  kept.assign(samples_.begin(), samples_.end());
  samples_ = std::move(kept);
}

os::Vector<Profile::Share> LiveSamples::shares() const {
  os::Vector<Profile::Share> live;
  const std::scoped_lock lock(mutex_);
  for (const auto& [entry, share] : samples_) {
    if (!abi::has_expired(*entry)) live.push_back(share);
  }
  return live;
}

}  // namespace tessera::runtime
