#pragma once

#include <cstddef>
#include <vector>

#include "tools/stress/ballast.hpp"
#include "tools/stress/objects.hpp"
#include "tools/stress/random.hpp"

namespace tessera::stress {

/// Never changes once another thread can see it.
struct Parcel {
  Field<Bytes> contents;
  std::size_t number;
  static constexpr auto fields = tessera::fields<Parcel>(&Parcel::contents);
};

/// Atomic fields at which all threads trade parcels at once, with no lock. In whatever order that
/// happens, each parcel stays in exactly one place: on the board, or in one thread's hand.
class Board {
 public:
  Board(Mutator& mutator, std::size_t threads);

  /// Only one thread at a time may use each `hand`. Throws Mismatch.
  void trade(Mutator& mutator, std::size_t hand, Random& random, Ballast& ballast);

  /// Throws Mismatch if a parcel is damaged, lost or doubled. No thread may be trading.
  void audit() const;

 private:
  Root<Array<AtomicField<Parcel>>> places_;
  std::vector<Root<Parcel>> hands_;
};

}  // namespace tessera::stress
