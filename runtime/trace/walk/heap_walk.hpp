#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "runtime/trace/walk/frozen_heap.hpp"
#include "runtime/trace/walk/root_groups.hpp"

namespace tessera::runtime {

/// Finds the objects that were reachable in one pause, and then shows each with its references. It
/// leaves the collector's marks alone, and writes nothing to the heap. A Standstill runs it.
class HeapWalk : public os::Metadata {
 public:
  /// A reference that is in the table of weak entries, and not in a slot.
  struct Link {
    enum class Kind : std::uint8_t {
      weak,            ///< From a weak reference or an ephemeron, to its object or key.
      soft,            ///< From a soft reference, which holds its object.
      value_of_owner,  ///< From an ephemeron to its value, which it does not hold by itself.
      value_of_key,    ///< From a key to the value that lives as long as it does.
    };
    Place from;
    Place to;
    Kind kind;
  };
  struct Roots {
    RootGroup::Kind kind;
    pid_t thread;
    os::Vector<Place> objects;  ///< In order, each once.
    /// Instead of being in `objects`: what stack words point at that other roots lead to anyway.
    /// Such words come and go, and would hide what really holds an object.
    os::Vector<Place> held_anyway{};
  };

  /// Not on a stack, where the heap's base address in it would be taken for a root.
  static std::unique_ptr<HeapWalk> make(const TracedHeap& heap, const MovingHeap* moving) {
    const os::MayFail may_fail;
    return std::unique_ptr<HeapWalk>(new HeapWalk(heap, moving));
  }

  // That and these two throw std::system_error or std::bad_alloc.
  /// In the pause. If this returns, `trace` must follow. The walk keeps `progress` at the share of
  /// its work that is done.
  void begin(std::atomic<double>& progress);
  void trace();

  // After `trace`, while the heap is frozen.
  /// Calls `visit(const Object&, Place)` for each, in the order of their places.
  template <class Visit>
  void for_each_object(Visit&& visit) const {
    std::size_t seen = 0;
    frozen.for_each(*reached_, [&](FrozenHeap::Found found) {
      if (++seen % objects_per_report == 0) report(frozen.places() + index(found.place));
      visit(frozen.object_at(frozen.address_of(found.offset)), found.place);
    });
  }
  /// Calls `visit(std::size_t, Place)` for each slot that refers to an object, with its number
  /// among the object's slots.
  template <class Visit>
  void for_each_reference(const Object& object, Place place, Visit&& visit) const {
    std::size_t number = 0;
    object.for_each_slot([&](Address slot) {
      const auto target = frozen.follow(object, place, slot);
      if (target && reached_->has(target->place)) visit(number, target->place);
      ++number;
    });
  }

  // At any time after `trace`.
  [[nodiscard]] std::span<const Roots> roots() const { return roots_; }
  /// Those between reachable objects, in the order of `from`.
  [[nodiscard]] os::Vector<Link> links() const;
  [[nodiscard]] const PlaceSet& reached() const { return *reached_; }

  FrozenHeap frozen;

 private:
  static constexpr std::size_t objects_per_report = 1024;

  struct Entry {
    FrozenHeap::Found owner;
    std::optional<FrozenHeap::Found> key;
    std::optional<FrozenHeap::Found> value;
    bool is_soft;
  };
  /// The part of an object from `done` bytes into it.
  struct Task {
    FrozenHeap::Found object;
    std::size_t done;
  };

  HeapWalk(const TracedHeap& heap, const MovingHeap* moving)
      : frozen(heap.space, moving), heap_(heap), moving_(moving) {}

  void read_weak_entries();
  void trace_from_roots();
  void trace_from_stack_word(FrozenHeap::Found object);
  void tidy_roots();
  void drain();
  void reach(FrozenHeap::Found object);
  std::size_t scan(const Task& task, Address address);
  void on_awaited(Place place);
  /// Each of the two passes counts for all of the places.
  void report(std::size_t places) const { *progress_ = real(places) / real(2 * frozen.places()); }

  const TracedHeap heap_;
  const MovingHeap* moving_;
  std::atomic<double>* progress_ = nullptr;
  os::Vector<RootGroup> copied_roots_;
  os::Vector<Roots> roots_;
  os::Vector<Entry> entries_;
  /// The owners and keys of the entries that may hold an object, in order, with each entry's index.
  os::Vector<std::pair<Place, std::size_t>> awaited_;
  std::optional<PlaceSet> reached_;
  os::Vector<Task> tasks_;
  std::size_t tasks_done_ = 0;
  std::size_t bytes_done_ = 0;
  /// The objects that stack words point at, and that nothing else has been found to lead to.
  std::optional<PlaceSet> held_by_words_;
  /// The latest of those, while all that is being scanned was reached from it through slots alone.
  std::optional<Place> latest_word_;
};

}  // namespace tessera::runtime
