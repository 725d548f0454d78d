#pragma once

#include <atomic>
#include <optional>
#include <string_view>

#include "runtime/collectors/collector.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {

/// Turns mutators' wishes for a collection into pauses. The thread that asks does the work, so a
/// short pause wakes nobody. Requests queue for the turn, and one is dropped if a collection that
/// satisfies it began after it was made.
class Requests {
 public:
  explicit Requests(Runtime& runtime) : runtime_(runtime) {}

  struct Need {
    std::size_t regions;
    Colour colour;
    FramePool::Source source;
  };

  /// Collects, as hard as it takes, and claims frames before any other thread can. No frames means
  /// out of memory; no result means that another thread has collected, so try again.
  std::optional<os::Vector<Frame>> collect_for(MutatorThread& thread, Need need);

  void collect(MutatorThread& thread, Collection extent);

  /// Under verify=stress, a chance to collect.
  void stress(MutatorThread& thread);

 private:
  template <class Work>
  bool pause_unless_merged(MutatorThread& thread, const std::atomic<std::uint64_t>& merges_with,
                           std::string_view cause, Work&& work);
  void run(Pause& pause, Effort effort, std::size_t wanted_regions);

  Runtime& runtime_;
  std::atomic<std::uint64_t> collections_{0};
  std::atomic<std::uint64_t> thorough_collections_{0};
  std::atomic<std::uint64_t> chances_{0};
};

}  // namespace tessera::runtime
