#pragma once

#include <mutex>

#include "runtime/telemetry/profile.hpp"
#include "runtime/trace/references/references.hpp"

namespace tessera::runtime {

/// The sampled objects that no collection has yet found dead. Each has a weak entry with no owner,
/// so every collector follows it and clears it as it does any other.
class LiveSamples {
 public:
  explicit LiveSamples(References& references) : references_(references) {}

  /// For a running thread, which gives the object its header before it next polls. Throws
  /// std::bad_alloc.
  void add(MutatorThread& thread, Address object, Profile::Share share);
  /// For a thread that keeps pauses away.
  [[nodiscard]] os::Vector<Profile::Share> shares() const;

 private:
  struct Sample {
    WeakEntry* entry;
    Profile::Share share;
  };

  void forget_dead();

  References& references_;
  mutable std::mutex mutex_;  ///< Running threads take it, so its holder waits for no pause.
  os::Vector<Sample> samples_;
};

}  // namespace tessera::runtime
