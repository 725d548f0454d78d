#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>

#include "runtime/memory/moving_heap.hpp"
#include "runtime/memory/space.hpp"
#include "runtime/objects/object.hpp"
#include "runtime/trace/walk/undo_log.hpp"

namespace tessera::runtime {

/// A heap's objects and references as they were in one pause, for a thread that reads them while
/// the program runs. Until it has finished, nothing may be moved or freed, and the store barrier
/// must call `before_store`.
///
/// Invariant `only-frozen-objects`: it never yields an object that was made after the pause, whose
/// slots may not be initialised. A constructor that the pause interrupted can store a reference to
/// one with no barrier.
class FrozenHeap {
 public:
  /// An object that existed in the pause.
  struct Found {
    Offset offset;
    Place place;
  };

  /// Throws std::system_error.
  FrozenHeap(Space& space, const MovingHeap* moving)
      : space_(space),
        geometry_(space.geometry),
        moving_(moving),
        extent_memory_(round_up(geometry_.regions() * sizeof(Extent), os::page_bytes),
                       os::Access::read_write),
        extents_(static_cast<Extent*>(extent_memory_.range().data())) {}

  /// In the pause. Throws std::system_error or std::bad_alloc.
  void freeze();

  void before_store(Address slot) noexcept {
    if (const auto place = place_of(geometry_.offset(slot))) log_->before_store(*place, slot);
  }
  [[nodiscard]] bool is_whole() const { return log_->is_whole(); }

  /// The object that a root or a slot with this value refers to.
  [[nodiscard]] std::optional<Found> find(Word value) const {
    if (!geometry_.is_reference(value)) return std::nullopt;
    if (moving_ != nullptr) value = moving_->locate(value);
    const Offset offset = geometry_.offset(Address(value));
    const auto place = value != 0 ? place_of(offset) : std::nullopt;
    return place ? std::optional(Found{offset, *place}) : std::nullopt;
  }
  /// What `slot` of the object at `place` referred to.
  [[nodiscard]] std::optional<Found> follow(const Object& object, Place place, Address slot) const {
    const Place of_slot{index(place) + (slot - object.address) / word_bytes};
    return find(log_->first_value(of_slot, slot));
  }

  [[nodiscard]] Address address_of(Offset object) const { return space_.known_address(object); }
  /// With the size that it had, since a large array can grow.
  [[nodiscard]] Object object_at(Address address) const {
    Object object(address);
    object.bytes = std::min(object.bytes, extents_[index(geometry_.region(address))].bytes);
    return object;
  }

  [[nodiscard]] std::size_t places() const { return places_; }

  /// Calls `visit(Found)` for each member of `set`, in order.
  template <class Visit>
  void for_each(const PlaceSet& set, Visit&& visit) const {
    for (const RegionIndex region : regions_) {
      const Extent extent = extents_[index(region)];
      for (std::size_t at = 0; at < extent.bytes / word_bytes; at += PlaceSet::word_bits) {
        for (std::uint64_t bits = set.word((extent.first + at) / PlaceSet::word_bits); bits != 0;
             bits &= bits - 1) {
          const std::size_t word = at + static_cast<unsigned>(std::countr_zero(bits));
          visit(Found{geometry_.start(region) + word * word_bytes, Place{extent.first + word}});
        }
      }
    }
  }

 private:
  /// Of a region. All zeros is one that was free.
  struct Extent {
    std::size_t first;  ///< The place of its first word, a multiple of PlaceSet::word_bits.
    std::size_t bytes;  ///< From its start to the end of its last object, which may lie beyond it.
  };

  [[nodiscard]] std::optional<Place> place_of(Offset offset) const {
    const RegionIndex region = geometry_.region(offset);
    const Extent extent = extents_[index(region)];
    const std::size_t within = offset - geometry_.start(region);
    if (within >= extent.bytes) return std::nullopt;
    return Place{extent.first + within / word_bytes};
  }

  Space& space_;
  const Geometry geometry_;
  const MovingHeap* moving_;
  os::Mapping extent_memory_;
  Extent* extents_;
  os::Vector<RegionIndex> regions_;  ///< In the order of their places, without tails.
  std::size_t places_ = 0;
  std::unique_ptr<UndoLog> log_;
};

}  // namespace tessera::runtime
