// The objects that frames point at, and the places in the heap that refer to them too.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string_view>

#include "tools/stress/ballast.hpp"
#include "tools/stress/model.hpp"
#include "tools/stress/random.hpp"

namespace tessera::stress::stacks {

/// The model of one object. If it has slots, one of them holds the only reference to a child, a
/// Node that refers back to it.
struct Specimen {
  Kind kind;
  Contents contents;
  std::size_t child_slot = 0;
  Stamp child = 0;
  bool is_shared = false;  ///< Other threads may see it, so it never changes again.

  [[nodiscard]] bool has_slots() const { return slot_count(kind, contents.length) != 0; }
  [[nodiscard]] std::size_t bytes() const { return size_of(kind, contents.length); }
};

struct Item {
  Value value{};
  std::shared_ptr<Specimen> specimen{};
};

[[noreturn]] void mismatch(std::string_view holder, const Specimen& specimen,
                           std::string_view problem);

/// Throws Mismatch unless the object and its child are as the model says.
void check_contents(std::string_view holder, const Item& item, Depth depth);

/// Where threads show each other Nodes, so that several stacks point at one object, and one thread
/// loads a reference to what another's stack holds.
using Showcase = Array<AtomicField<Node>>;

/// One thread at a time may use it. Its functions throw Mismatch.
class Stock {
 public:
  Stock(Mutator& mutator, Ballast& ballast, Random& random, const Root<Showcase>& showcase,
        std::size_t region_bytes);

  /// A new object of any size, or one of any age. Often nothing else refers to it.
  Item draw(Mutator& mutator);

  /// Makes `child`, which is new, the object's child.
  void adopt(const Item& item, Ref<Node> child);
  void repaint(const Item& item);

  /// Stores the object in one slot of a long-lived array.
  void shelve(const Item& item);
  /// Stores it in up to thousands of slots of another.
  void crowd(const Item& item);
  /// Shows it to the other threads, if it is a Node.
  void show(const Item& item);
  /// Clears the slots that `shelve` and `crowd` stored it in.
  void withdraw(const Item& item);

  /// Checks that the slots which refer to the object give the same address.
  void check_addresses(const Item& item) const;
  void audit() const;

  Stamp new_stamp() { return static_cast<Stamp>(random_.between(1, Tagged<>::max)); }

 private:
  static constexpr std::size_t shelf_slots = 64;
  static constexpr std::size_t crowd_slots = 3000;

  Item make(Mutator& mutator, Kind kind, std::size_t length);
  Item make_small(Mutator& mutator);
  Item make_big(Mutator& mutator);
  [[nodiscard]] Item shelved(std::size_t slot, Depth depth) const;
  Item shown();
  void check_crowd() const;

  Ballast& ballast_;
  Random& random_;
  const Root<Showcase>& showcase_;
  const std::size_t region_bytes_;

  Root<References> shelf_;
  std::array<std::shared_ptr<Specimen>, shelf_slots> shelved_;
  Root<References> crowd_;
  std::shared_ptr<Specimen> crowded_;  ///< What the first `crowd_size_` slots hold.
  std::size_t crowd_size_ = 0;
  std::weak_ptr<Specimen> big_;  ///< There is room for one at a time.
};

}  // namespace tessera::stress::stacks
