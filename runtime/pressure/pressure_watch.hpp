#pragma once

#include <atomic>
#include <optional>

#include "os/resources.hpp"
#include "runtime/workers/background_thread.hpp"

namespace tessera::runtime {

class Runtime;

/// Keeps a heap within what its machine and its control groups have to spare. The limit that it
/// sets steers the collector's sizing and has free frames given back. An idle heap that is still
/// over it is collected.
class PressureWatch {
 public:
  explicit PressureWatch(Runtime& runtime);

  /// The watch sleeps for good while the heap is too small to matter.
  void on_allocation();
  void stop() { thread_.stop(); }

 private:
  bool step();
  void look();
  void collect();
  [[nodiscard]] bool matters() const;

  Runtime& runtime_;
  std::optional<os::MemoryGauge> gauge_;
  std::uint64_t allocated_at_look_ = 0;
  std::uint64_t allocated_at_collection_ = 0;
  std::atomic<bool> awake_{false};
  BackgroundThread thread_;
};

}  // namespace tessera::runtime
