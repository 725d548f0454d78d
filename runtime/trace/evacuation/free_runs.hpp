// The dead space in old regions that promotion can fill again, so that they need not be evacuated.
//
// A run is one filler, whose third word gives the offset of the next run in its chain. Runs are
// sorted into kinds. Those among small objects of one size are kept for that size, so that such
// objects stay packed together. The rest go by their own length.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <mutex>

#include "runtime/trace/remembered/marked_objects.hpp"

namespace tessera::runtime {

/// An index, below 64. Up to `last_small_kind` it is the size of the objects, in words.
enum class RunKind : std::uint8_t {};
constexpr std::size_t index(RunKind kind) { return static_cast<std::size_t>(kind); }

inline constexpr std::size_t most_small_bytes = 64;  ///< Larger objects share no cache line anyway.
inline constexpr std::size_t last_small_kind = most_small_bytes / word_bytes;
inline constexpr std::size_t least_run_bytes = 3 * word_bytes;  ///< A filler and a link.
inline constexpr std::size_t most_run_bytes = 32 * kib;  ///< So that workers can share a long gap.

constexpr RunKind small_kind(std::size_t object_bytes) {
  return static_cast<RunKind>(object_bytes / word_bytes);
}

/// The kind for a run of at least `most_small_bytes`. Lengths go up in steps of 16 bytes to 512,
/// and from there in four steps to a doubling.
constexpr RunKind kind_of_length(std::size_t bytes) {
  constexpr std::size_t step = 16, even_bytes = 512, splits = 4;
  bytes = std::min(bytes, most_run_bytes);
  const std::size_t even = (std::min(bytes, even_bytes) - most_small_bytes) / step;
  const auto doublings = static_cast<std::size_t>(std::bit_width(bytes / even_bytes / 2));
  const std::size_t rest =
      bytes < even_bytes ? 0
                         : splits * (doublings - 1) + bytes / (even_bytes / splits << doublings);
  return static_cast<RunKind>(last_small_kind + 1 + even + rest);
}

inline constexpr std::size_t run_kinds = index(kind_of_length(most_run_bytes)) + 1;
static_assert(run_kinds < 64);

/// A bit for each kind whose every run holds an object of `bytes`, which is not small.
constexpr std::uint64_t kinds_that_hold(std::size_t bytes) {
  return bytes > most_run_bytes ? 0 : ~std::uint64_t{0} << (index(kind_of_length(bytes - 1)) + 1);
}

struct RunChain {
  Offset first;
  std::size_t bytes = 0;  ///< In all its runs. The last run's link means nothing.
};

/// The runs that no thread has taken.
class FreeRuns {
 public:
  explicit FreeRuns(const Space& space) : space_(space) {}

  /// One thread's chains, one of each kind. It hands in those that it has left at its end.
  class Cache {
   public:
    explicit Cache(FreeRuns& runs) : runs_(runs), space_(runs.space_) {}
    Cache(const Cache&) = delete;
    Cache& operator=(const Cache&) = delete;
    ~Cache();

    /// Makes `dead` fillers, and keeps what can be used again. The objects around it are of
    /// `neighbour_bytes`, or that is zero.
    void release(Interval dead, std::size_t neighbour_bytes);
    /// Takes a run of the lowest kind that has a bit in `kinds`.
    std::optional<Interval> take(std::uint64_t kinds);

   private:
    void keep(Interval run, RunKind kind);
    [[nodiscard]] Address address_of(Offset run) const {
      return space_.geometry.address(run, space_.colours.old);
    }

    FreeRuns& runs_;
    const Space& space_;
    std::array<RunChain, run_kinds> chains_{};
    std::uint64_t held_ = 0;  ///< A bit for each chain that has runs.
  };

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// Marks objects that were put into a run below their region's top at mark start, since a cycle
  /// takes whatever is unmarked there to be dead. Several threads may call this at once, in a pause
  /// or while the marks are final.
  void mark_filled(Interval objects);

  // In a pause.
  /// At the start of marking.
  void restart_counts() {
    marked_bytes_.assign(space_.frames.high_water(), 0);
    met_bytes_ = 0;
  }
  /// At its end: adds what `mark_filled` has marked to the regions' live bytes, and returns all
  /// that it was given.
  std::size_t add_counts();
  /// Leaves the runs as dead space, which the next sweep finds again.
  void clear();

 private:
  void put(RunKind kind, RunChain chain);
  RunChain take(RunKind kind);

  const Space& space_;
  std::mutex mutex_;
  std::array<os::Vector<RunChain>, run_kinds> chains_;
  std::atomic<std::uint64_t> stocked_{0};  ///< A bit for each kind that has chains.
  std::atomic<std::size_t> bytes_{0};
  os::Vector<std::uint32_t> marked_bytes_;  ///< By region.
  std::atomic<std::size_t> met_bytes_{0};   ///< Filled, but marked and counted by the marking.
};

}  // namespace tessera::runtime
