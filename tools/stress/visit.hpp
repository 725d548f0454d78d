#pragma once

#include <array>
#include <cstddef>

#include "tools/stress/ballast.hpp"
#include "tools/stress/graph.hpp"

namespace tessera::stress {

/// One thread's turn at a graph: the operations, each done to the heap and to the model. Every
/// value that they load is compared. Most of them move a reference rather than copy it, since an
/// object with only one is lost by the first barrier that misses it.
class Visit {
 public:
  Visit(Mutator& mutator, Graph& graph, Ballast& ballast);

  /// Does one random operation. Throws Mismatch.
  void step();
  void audit() { graph_.audit(locals_); }
  /// Puts what the Locals hold back in the graph.
  void finish();

 private:
  // These two are dead after the next call that takes the Mutator.
  struct Item {
    Value value{};
    Expected expected{};
  };
  struct Place {
    Item owner;
    std::size_t slot;
  };

  static Item read(Place place);
  static Item replace(Place place, Item item);
  template <template <class> class Holder>
  static Item read(const Tracked<Holder>& root);
  template <template <class> class Holder>
  static Item replace(Tracked<Holder>& root, Item item);

  Place slot_of(Item owner) { return {owner, random_.below(owner.expected.object->slots.size())}; }
  /// Follows at most `steps` references, and stops early at a slot that leads to no more slots.
  Place walk(std::size_t steps);
  Place anywhere() { return walk(random_.below(6)); }
  Place leaf() { return walk(24); }

  Item make(Kind kind, std::size_t length);
  template <class T>
  void wrap_local(Kind kind);
  /// Puts `fresh` at a random place, and what was there inside it.
  void insert(Item fresh);

  void insert_small();
  void insert_big();
  void make_garbage();
  void swap_slots();
  void swap_with_local();
  void swap_with_root();
  void retire_root();
  void share();
  void overwrite();
  void repaint();
  void pin();
  void write_pinned();

  Mutator& mutator_;
  Graph& graph_;
  Ballast& ballast_;
  Random& random_;
  std::array<Tracked<Local>, 3> locals_;
};

}  // namespace tessera::stress
