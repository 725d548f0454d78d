#pragma once

#include <optional>
#include <span>

#include "os/function_ref.hpp"
#include "runtime/memory/moving_heap.hpp"
#include "runtime/memory/space.hpp"
#include "runtime/objects/object.hpp"
#include "runtime/threads/roots/ambiguous_roots.hpp"

namespace tessera::runtime {

/// How a word that may be a pointer holds an object.
enum class Hold : bool {
  in_place,  ///< It must not move, but it may die.
  alive,     ///< It must neither move nor die.
};

/// Finds, in a pause, the objects that words point at, into or just past.
///
/// It finds only objects that are safe to trace. That is every live one, and any dead one whose
/// slots the collector has kept valid for not knowing that it is dead.
class ObjectFinder {
 public:
  ObjectFinder(const Space& space, const MovingHeap* moving) : space_(space), moving_(moving) {}

  /// Calls `visit` for those of `generation`, in the order of the words' offsets, which ascend. An
  /// object comes at the address that it is known by, and once for each word.
  void find(std::span<const AmbiguousRoot> roots, Generation generation,
            os::FunctionRef<void(const Object&, Hold, AmbiguousRoot)> visit);

 private:
  [[nodiscard]] std::optional<Object> object_under(Address word, Generation generation);
  [[nodiscard]] std::optional<Object> walk_to(Offset target, RegionIndex region);

  const Space& space_;
  const MovingHeap* moving_;
  Interval last_{};  ///< Where the last walk ended.
};

}  // namespace tessera::runtime
