#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "tools/stress/objects.hpp"

namespace tessera::stress {

/// Takes the heap to the edge of its memory and holds it there. A thread that runs out sheds a
/// little ballast and tries again, so the graphs never depend on which allocations failed.
class Ballast {
 public:
  explicit Ballast(const Options& options) : chunk_bytes_(options.region / 8) {}

  /// Allocates until that fails, or it has `most_bytes`.
  void fill(Mutator& mutator, std::size_t most_bytes = SIZE_MAX);
  void clear(Mutator& mutator);

  /// Returns what `attempt` makes. Throws OutOfMemory only if no ballast was to blame.
  template <class Attempt>
  auto allocate(Mutator& mutator, Attempt attempt) {
    for (;;) {
      const std::uint64_t seen = sheddings_;
      try {
        return attempt();
      } catch (const OutOfMemory&) {
        if (!make_room(mutator, seen)) throw;
      }
    }
  }

 private:
  std::unique_lock<std::mutex> lock(Mutator& mutator);
  bool make_room(Mutator& mutator, std::uint64_t seen);
  void shed(std::size_t chunks);

  const std::size_t chunk_bytes_;
  std::mutex mutex_;
  std::vector<Root<Bytes>> chunks_;
  std::atomic<std::uint64_t> sheddings_{0};
};

}  // namespace tessera::stress
