// A process's peak memory, measured from outside in the same way for every contender.
//
// The figure is the proportional set size (PSS), in which a page counts once however many addresses
// it has. But PSS sees only pages that are mapped, and a heap in a memfd, like Tessera's or ZGC's,
// also holds pages that are not. So a memfd counts for all that is committed in it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>

#include "bench/cache/descriptor.hpp"

namespace tessera::compare {

struct Footprint {
  double peak_mib = 0;
  /// From 0 to 1, near the peak.
  double huge_page_share = 0;
  /// Only a privileged user may look at another process's memfd. For others, the growth of the
  /// whole machine's shared memory stands in for it.
  bool is_estimate = false;
};

class MemoryGauge {
 public:
  /// Short beside the time for which a manager keeps memory that it has taken, and long beside a
  /// reading, which takes about a tenth of a millisecond from the contender's CPUs.
  static constexpr std::chrono::milliseconds period{10};

  /// Make it before the process starts.
  explicit MemoryGauge(std::filesystem::path proc = "/proc");

  /// Reads a few of the kernel's counters. It walks the process's page tables, which can hold that
  /// up for milliseconds, only if the process has grown since the last walk.
  void read(pid_t process);

  /// Empty if the process ended before any reading, or the kernel does not tell.
  [[nodiscard]] std::optional<Footprint> footprint() const { return footprint_; }

 private:
  using Kib = std::int64_t;

  /// What only a walk can tell.
  struct Walk {
    Kib size;
    Kib files;
    Kib shared;
    double huge_page_share;
  };

  void walk(const std::filesystem::path& folder, Kib size);
  void find_memfds(const std::filesystem::path& folder);
  Kib committed_in_memfds();
  [[nodiscard]] Kib shared_on_machine() const;

  std::filesystem::path proc_;
  Kib least_shared_on_machine_;
  std::map<ino_t, cache::Descriptor> memfds_;
  bool has_hidden_memfd_ = false;
  std::optional<Walk> last_walk_;
  std::optional<Footprint> footprint_;
};

}  // namespace tessera::compare
