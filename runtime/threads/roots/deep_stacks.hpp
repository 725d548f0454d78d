#pragma once

#include <optional>

#include "os/write_tracker.hpp"
#include "runtime/threads/safepoints/safepoints.hpp"

namespace tessera::runtime {

/// Reads deep stacks beside the program, so that a pause need read only those of their pages that
/// have been written since. The kernel says which those are. Where it will not, a pause reads all.
/// Only for the holder of the turn.
class DeepStacks {
 public:
  explicit DeepStacks(const Geometry& geometry) : geometry_(geometry) {}

  /// Shortly before a pause.
  void read_ahead(Safepoints& safepoints, const Safepoints::Turn& turn);

  /// In a pause, while `stack` is being read. Calls `found` with the heap words in the pages that
  /// have not changed, and `changed` with the rest of its frames.
  void read(const ThreadStack& stack, os::FunctionRef<void(Address)> found,
            os::FunctionRef<void(os::Range)> changed) const;

 private:
  /// Asking the kernel takes about as long as reading a tenth of this.
  static constexpr std::size_t deep_bytes = mib;
  /// A stack that cannot be deeper than this costs a pause a millisecond or so, once, before it is
  /// known to be deep. Threads are asked how deep they are only if one could be deeper.
  static constexpr std::size_t usual_bytes = 16 * mib;

  struct Found {
    Word at;
    Address word;
  };
  struct Reading {
    const ThreadStack* stack;
    std::uint64_t tenant;
    os::Range pages{};
    os::Vector<Found> found{};  ///< In ascending order.
  };

  void update(Reading& reading, os::Range pages);

  const Geometry geometry_;
  std::optional<os::WriteTracker> tracker_;
  bool is_refused_ = false;
  os::Vector<Reading> readings_;
};

}  // namespace tessera::runtime
