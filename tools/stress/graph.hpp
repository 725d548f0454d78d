#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tools/stress/model.hpp"
#include "tools/stress/random.hpp"

namespace tessera::stress {

/// A Root or a Local, and what it should hold.
template <template <class> class Holder>
struct Tracked {
  Holder<Tagged<>> holder;
  Expected expected{};
};

struct TrackedPin {
  Pin pin;
  Shadow* object = nullptr;

  /// Throws Mismatch unless the pinned address has the object's bytes.
  void check() const;
};

/// A graph in the heap, and its model. Threads take turns at it, each through a Visit. It draws its
/// own random numbers, so its history depends on its seed and not on who visits it or when.
class Graph {
 public:
  /// Keeps under half of `share_bytes` alive.
  Graph(Mutator& mutator, std::uint64_t seed, std::size_t share_bytes, std::size_t region_bytes);

  /// Compares all that is reachable with the model, cuts out the doomed and forgets the dead.
  void audit(std::span<Tracked<Local>> locals = {});

  [[nodiscard]] std::uint64_t operations() const { return operations_; }
  [[nodiscard]] std::uint64_t objects_compared() const { return objects_compared_; }
  /// Sums up the model.
  [[nodiscard]] std::uint64_t digest() const;

 private:
  friend class Visit;

  Stamp new_stamp() { return static_cast<Stamp>(random_.between(1, Tagged<>::max)); }
  /// Paints a new object and adds its model, with null slots.
  Shadow& adopt(Kind kind, std::size_t length, Value object);
  /// If not, one of the big objects is doomed.
  bool has_room_for_big(std::size_t bytes);
  /// Audits when that is due, and prunes a graph that has outgrown its budget.
  void tend(std::span<Tracked<Local>> locals);

  [[nodiscard]] std::size_t cost_of_big(std::size_t bytes) const;
  void account(Shadow& object);
  /// Returns whether the reference may stay.
  bool reach(Value value, Expected expected, Origin origin);

  Random random_;
  const std::size_t region_bytes_;
  const std::size_t small_budget_;
  const std::size_t big_budget_;

  Tracked<Root> table_;       ///< A long-lived array from which most of the graph hangs.
  Tracked<Root> latest_big_;  ///< Lets walks find a big object, whose slots need their share.
  std::array<Tracked<Root>, 8> roots_;
  std::array<TrackedPin, 2> pins_;

  // These count dead objects too, until the next audit.
  std::vector<std::unique_ptr<Shadow>> objects_;
  std::vector<Shadow*> big_objects_;
  std::size_t small_bytes_ = 0;
  std::size_t big_bytes_ = 0;

  std::vector<Shadow*> unscanned_;
  std::uint64_t audits_ = 0;
  std::uint64_t operations_ = 0;
  std::uint64_t objects_compared_ = 0;
};

}  // namespace tessera::stress
