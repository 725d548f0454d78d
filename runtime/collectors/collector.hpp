#pragma once

#include <cstdint>
#include <memory>

#include "os/metadata.hpp"
#include "runtime/safepoints/pause.hpp"

namespace tessera::runtime {

/// How hard a collection tries.
enum class Effort : std::uint8_t {
  usual,     ///< Whatever the collector's policy thinks is due.
  young,     ///< The young generation alone.
  thorough,  ///< Frees everything that can be freed.
};

/// A policy, and a sequence of phases over the shared parts.
class Collector : public os::Metadata {
 public:
  virtual ~Collector() = default;

  [[nodiscard]] virtual bool collects() const { return true; }

  /// How many free regions the next collection expects to copy into. They are committed before
  /// the pause. Called with the turn.
  [[nodiscard]] virtual std::size_t copy_reserve() const = 0;

  /// Collects, and sets the allocator's budget until the next collection. An allocation is waiting
  /// for `wanted_regions`.
  virtual void collect(Pause& pause, Effort effort, std::size_t wanted_regions) = 0;
};

/// Makes the collector that the runtime's options name.
std::unique_ptr<Collector> make_collector(Runtime& runtime);

}  // namespace tessera::runtime
