#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/concurrent/relocation/forwarding.hpp"
#include "runtime/objects/object.hpp"
#include "runtime/trace/evacuation/copy_buffer.hpp"
#include "runtime/trace/evacuation/copy_space.hpp"
#include "runtime/workers/shared_work.hpp"

namespace tessera::runtime {

/// What a relocation does with a region of its generation.
struct Move {
  enum class Kind : std::uint8_t {
    stays,
    promoted,  ///< In place.
    emptied,   ///< Its objects, if it has any, are copied.
  };

  RegionIndex region;
  Kind kind = Kind::stays;
  std::unique_ptr<Forwarding> forwarding = {};  ///< If it is emptied.
  bool has_objects = false;
  std::uint32_t objects = 0;                  ///< How many, if it is emptied.
  std::span<const PinnedObject> pinned = {};  ///< Those that stay all the same, until it is done.
};

/// The room that one thread copies objects into. It is given up before a pause looks at the heap.
struct CopyBuffers : CollectorState {
  using ByGeneration = std::array<std::optional<CopyBuffer>, 2>;

  /// For the objects that a mutator moves in its load barrier.
  static CopyBuffers& of(MutatorThread& thread) {
    if (!thread.collector_state) [[unlikely]] {
      thread.collector_state = std::make_unique<CopyBuffers>();
    }
    return static_cast<CopyBuffers&>(*thread.collector_state);
  }

  ByGeneration only;                 ///< With one node.
  os::Vector<ByGeneration> by_node;  ///< With several, once it has copied something.
  Traffic traffic;
  std::size_t copied_bytes = 0;
  std::size_t promoted_bytes = 0;
};

/// Moves objects beside the program, in either generation or both at once, and turns references
/// from before a move into good ones. Whoever needs an object first moves it.
///
/// Callers keep pauses away, as a running mutator or a member of the suspension does.
class Relocator {
 public:
  /// Is told of the references that a young marking would miss because their old object has moved.
  using Reporter = std::function<void(std::span<Word>)>;

  Relocator(const HeapParts& heap, Reporter report);

  /// The good form of a stale reference, or zero if its generation should have none. That of an
  /// object which is off colour is the reference itself.
  Word resolve(Word stale, CopyBuffers& buffers);
  /// The same, and stores it in `slot` unless that has changed.
  [[gnu::always_inline]] Word heal(Word* slot, Word stale, CopyBuffers& buffers) {
    const Word good = resolve(stale, buffers);
    // Pairs with the loads of other threads, which reach a copy through the slot.
    if (good != 0 && good != stale)
      __atomic_compare_exchange_n(slot, &stale, good, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    return good;
  }

  /// For a thread that has not run since a pause made some of its references stale.
  void heal_locals(MutatorThread& thread);

  /// Does a relocation's work while `go_on()`, and there is some to be had.
  void work(Generation generation, CopyBuffers& buffers, GoOn go_on);
  [[nodiscard]] bool has_work(Generation generation) const {
    return side(generation).tasks.has_tasks();
  }
  [[nodiscard]] bool is_finished(Generation generation) const {
    return side(generation).tasks.is_finished();
  }
  /// Gives up a thread's buffers, and counts what it has copied.
  void retire(CopyBuffers& buffers);

  /// Whether the region or large object `head` is yet to be emptied.
  [[nodiscard]] bool is_emptying(Generation generation, RegionIndex head) const {
    const Side& own = side(generation);
    const Move* const move = own.active ? own.by_region[index(head)] : nullptr;
    return move != nullptr && move->kind == Move::Kind::emptied && !move->forwarding->is_finished();
  }
  /// For a scan of the swapped `cards` of such an old region: moves the objects on them, and cleans
  /// them. Returns false if the region has been finished with meanwhile.
  bool move_carded(RegionIndex head, Interval cards, CopyBuffers& buffers);

  // In a pause.
  /// No region that the coming marking covers may be copied into again.
  void on_mark_start(Generation generation);
  /// No live reference to the generation is stale any more.
  void on_mark_end(Generation generation);
  /// Before a marking: references to objects that were off colour may now be stale.
  void expect_stale(Generation generation) { side(generation).has_stale = true; }
  /// Makes `moves` final, given the pinned objects, and flips the colour if that is needed. Young
  /// objects that have survived `tenuring` cycles are promoted.
  void start(Generation generation, os::Vector<Move> moves, unsigned tenuring, bool always_flips);

  // For the thread that drives the cycle, outside pauses.
  /// After `start`: lists the work.
  void post(Generation generation);
  /// When that is finished.
  void end(Generation generation) { side(generation).active = false; }
  /// After `on_mark_end`: frees the last relocation's tables.
  void forget(Generation generation);

  // For the verifier; see MovingHeap.
  [[nodiscard]] Word locate(Word value) const;
  [[nodiscard]] bool is_unsettled(RegionIndex region) const { return unsettled_[index(region)]; }
  [[nodiscard]] bool is_being_promoted(RegionIndex region) const {
    const Move* const move = young_.active ? young_.by_region[index(region)] : nullptr;
    return move != nullptr && move->kind == Move::Kind::promoted && is_unsettled(region);
  }
  void set_unsettled(RegionIndex region) { unsettled_[index(region)] = true; }
  [[nodiscard]] bool has_stale(Generation generation) const { return side(generation).has_stale; }

  // For a debugger, which resolves references without running the program.
  [[nodiscard]] const bool& stale_flag(Generation generation) const {
    return side(generation).has_stale;
  }
  [[nodiscard]] const os::ZeroedVector<const Move*>& moves_by_region(Generation generation) const {
    return side(generation).by_region;
  }

 private:
  using Place = Forwarding::Place;
  struct Task {
    RegionIndex region;
    const Move* move;  ///< Null for a region that only changes view.
    Offset next;
    std::size_t scanned = 0;  ///< Bytes of the object there, if it is longer than a stride.
  };
  struct Side {
    Side(os::Notifier& changed, const numa::Topology& topology) : tasks(changed, topology) {}

    os::Vector<Move> moves;
    os::ZeroedVector<const Move*> by_region;  ///< Null for one that stays.
    os::Vector<RegionIndex> recoloured;
    Colour source = Colour::plain;  ///< The view that objects are copied from.
    unsigned tenuring = 0;
    bool has_stale = false;
    bool is_marking = false;
    std::atomic<bool> active{false};
    std::optional<CopySpace> target;
    SharedWork<Task> tasks;
  };

  Side& side(Generation generation) { return generation == Generation::young ? young_ : old_; }
  [[nodiscard]] const Side& side(Generation generation) const {
    return generation == Generation::young ? young_ : old_;
  }
  [[nodiscard]] Generation generation_of(Word value) const {
    return (value & geometry_.bits(Generation::young)) != 0 ? Generation::young : Generation::old;
  }
  [[nodiscard]] Address address_of(Place place) const {
    return geometry_.address(place.offset, space_.colours.of(place.generation));
  }

  /// Only an object that has been promoted can be off colour where a stale reference leads.
  [[nodiscard]] Word reference_to(Place place) const {
    return (place.generation == Generation::old
                ? space_.known_address(place.offset, Generation::old)
                : address_of(place))
        .raw();
  }

  Place relocate(Generation generation, const Move& move, Offset object, CopyBuffers& buffers);
  template <bool spread>
  std::optional<Place> copy(Generation generation, const Move& move, const Object& object,
                            CopyBuffers& buffers);
  numa::Node choose_node(const Move& move, Offset object, CopyBuffers& buffers) const;
  void remember(const Object& copy, CopyBuffers& buffers);
  void remember_slots(const Object& object, Interval part, CopyBuffers& buffers);
  bool copy_objects(Generation generation, const Move& move, Interval& left, CopyBuffers& buffers);
  void compact_in_place(Generation generation, const Move& move, CopyBuffers& buffers);
  void compact_around_pinned(Generation generation, const Move& move, CopyBuffers& buffers);
  void free_emptied(Generation generation, const Move& move);
  void clear_cards(RegionIndex region) const;
  bool advance(Generation generation, Task& task, CopyBuffers& buffers);
  bool promote(Task& task, CopyBuffers& buffers);
  bool flag_dead_objects(Task& task) const;

  const HeapParts heap_;
  Space& space_;
  const Geometry geometry_;
  const bool is_spread_;
  Reporter report_;
  Side young_;
  Side old_;
  os::ZeroedVector<std::atomic<bool>> unsettled_;
};

}  // namespace tessera::runtime
