#pragma once

#include <optional>

#include "os/write_tracker.hpp"
#include "runtime/memory/space.hpp"

namespace tessera::runtime::parallel {

/// Dirties cards for a program that does not. Under barrier=kernel those are the cards of the pages
/// that were written through the old view, and under barrier=scan they are all of them.
class CardFinder {
 public:
  /// Throws std::system_error.
  CardFinder(const Space& space, Barrier barrier);

  /// When the world has stopped.
  void dirty_cards() const;

  /// Under barrier=kernel, after a collection, when the cards have every old reference to a young
  /// object.
  void forget_writes() const;

 private:
  /// The runs of old regions that can hold references.
  [[nodiscard]] os::Vector<Interval> old_runs() const;
  [[nodiscard]] os::Range in_view(Interval heap, Colour colour) const;
  void dirty(Interval heap) const;

  const Space& space_;
  std::optional<os::WriteTracker> tracker_;
};

}  // namespace tessera::runtime::parallel
