#pragma once

#include <array>
#include <optional>
#include <span>

#include "runtime/threads/roots/deep_stacks.hpp"
#include "runtime/threads/roots/pin_table.hpp"
#include "runtime/trace/pinning/object_finder.hpp"

namespace tessera::runtime {

/// An object that a collection must leave where it is.
struct PinnedObject {
  Address address;  ///< The one that it is known by.
  std::size_t bytes = 0;
  bool is_root = false;  ///< Otherwise it stays only if something keeps it alive.
  /// Some word that cannot be rewritten may hold its address. So it keeps its colour too, and with
  /// that its generation. A Pin alone exposes only the plain view, and asks for neither.
  bool keeps_colour = false;
  bool is_pointed_at = false;   ///< By an ambiguous root that keeps it alive.
  bool is_thawing = false;      ///< See Pinning.
  std::uint32_t referrers = 0;  ///< Old slots that a young collection has found to refer to it.
  std::optional<numa::Node> reacher{};  ///< The node of a thread that points at it.
};

/// Which objects are pinned, by ambiguous roots and by Pins. docs/pinning.md has the design.
///
/// A young object that stays pinned stays young, so every young collection would visit the old
/// slots that refer to it. Once there are many it is *cemented*: those slots are forgotten, and it
/// stays alive and pinned whether or not anything points at it. To *thaw* it, a collector finds
/// those slots again by going through the whole old generation.
class Pinning {
 public:
  Pinning(Space& space, Safepoints& safepoints, const Options& options)
      : pins(space),
        space_(space),
        safepoints_(safepoints),
        scans_stacks_(options.stacks == Stacks::scanned) {}

  /// Which of the objects that were pinned before stay so, with nothing pointing at them.
  struct Carry {
    bool cemented = true;
    bool off_colour = false;
  };

  /// Shortens the `find` of a pause that is about to begin.
  void read_ahead(const Safepoints::Turn& turn) {
    if (scans_stacks_) deep_stacks_.read_ahead(safepoints_, turn);
  }

  // In a pause.
  /// At its end.
  void forget_roots();
  /// Decides which objects of `generation` are pinned. Returns whether that has freed any from
  /// being cemented.
  bool find(Generation generation, Carry carry, const MovingHeap* moving = nullptr);
  /// Whether that has been done in this pause.
  [[nodiscard]] bool is_fresh(Generation generation) const { return fresh_[index(generation)]; }
  /// Has young pinned objects count a collection, so that they are soon promoted once they can be.
  void age();
  /// Drops the objects that a marking has found to be dead.
  void drop_if(Generation generation, os::FunctionRef<bool(Word)> is_dead);
  /// After a generation's colour has flipped.
  void on_flip(Generation generation);
  /// Visits what ambiguous roots keep alive, and changes nothing.
  void for_each_pointed_at(const MovingHeap* moving, os::FunctionRef<void(Word)> visit);
  /// The same for one thread's words, or with null for those in scanned memory.
  void for_each_pointed_at_by(MutatorThread* thread, const MovingHeap* moving,
                              os::FunctionRef<void(Word)> visit);
  /// Has young collections remember the slots that refer to cemented objects which nothing points
  /// at, and returns whether there are any. The caller remembers the rest before `end_thaw`.
  bool begin_thaw();
  void end_thaw();

  // For any thread that keeps pauses away.
  /// In the order of their offsets.
  [[nodiscard]] std::span<const PinnedObject> of(Generation generation) const {
    return objects_[index(generation)];
  }
  [[nodiscard]] std::span<const PinnedObject> in(Generation generation, RegionIndex region) const;
  /// The node on whose behalf a trace reaches it.
  [[nodiscard]] numa::Node reacher_of(const PinnedObject& object) const {
    return object.reacher.value_or(space_.owner_of(object.address));
  }
  [[nodiscard]] bool keeps_young(RegionIndex region) const;
  /// Counts an old slot that holds the young `reference`, and says whether it can be forgotten.
  [[gnu::always_inline]] bool cements(Word reference) {
    return space_[space_.geometry.region(Address(reference))].holds_pinned &&
           count_referrer(Address(reference));
  }
  /// Whether old slots may refer to a young object with no record of them.
  [[nodiscard]] bool needs_no_card(Address young) const;

  [[nodiscard]] bool scans_stacks() const { return scans_stacks_; }
  /// How often objects have been thawed. What they held can be freed only by a later collection.
  [[nodiscard]] std::uint64_t thaws() const { return thaws_; }
  /// The roots among the pinned objects, as each generation's were last found.
  [[nodiscard]] PinnedAmount amount() const;
  [[nodiscard]] PinnedAmount amount(Generation generation) const {
    return amounts_[index(generation)];
  }

  PinTable pins;

 private:
  /// So many slots take a young collection a few microseconds, and few objects have more.
  static constexpr std::uint32_t referrers_to_cement = 128;
  using Objects = os::Vector<PinnedObject>;

  static bool is_cemented(const PinnedObject& object) {
    return object.referrers >= referrers_to_cement;
  }
  [[nodiscard]] Offset offset_of(const PinnedObject& object) const {
    return space_.geometry.offset(object.address);
  }
  [[nodiscard]] bool is_off_colour(const PinnedObject& object, Generation generation) const {
    return (object.address.raw() & space_.geometry.bit(space_.colours.of(generation))) == 0;
  }
  /// Returns how many objects there are if none is at `address`.
  [[nodiscard]] std::size_t position_of(Generation generation, Address address) const;
  std::span<const AmbiguousRoot> roots();
  void visit_held(std::span<const AmbiguousRoot> words, const MovingHeap* moving,
                  os::FunctionRef<void(Word)> visit) const;
  void merge(Objects& objects) const;
  void replace(Generation generation, Objects objects);
  void list_off_colour(Generation generation);
  bool count_referrer(Address young);

  Space& space_;
  Safepoints& safepoints_;
  const bool scans_stacks_;
  DeepStacks deep_stacks_{space_.geometry};
  std::optional<os::Vector<AmbiguousRoot>> roots_;  ///< Read when a pause first needs them.
  std::array<Objects, 2> objects_;
  std::array<PinnedAmount, 2> amounts_{};
  std::array<bool, 2> fresh_{};
  std::atomic<std::uint64_t> thaws_{0};
};

}  // namespace tessera::runtime
