// Measuring and scanning objects, with no indirect call.
#pragma once

#include <algorithm>

#include "runtime/objects/types.hpp"

namespace tessera::runtime {

/// An object, with its type and size read once.
struct Object {
  [[gnu::always_inline]] Object(Address at, Header header)
      : address(at), type(&type_of(header)), bytes(type->fixed_bytes) {
    if (type->element_bytes != 0) {
      bytes += barriers::round_to_words(load_word(at + word_bytes) * type->element_bytes);
    }
  }
  Object(Address at, const Type& its_type, std::size_t its_bytes)
      : address(at), type(&its_type), bytes(its_bytes) {}
  [[gnu::always_inline]] explicit Object(Address at) : Object(at, Header::of(at)) {}

  [[nodiscard]] Address end() const { return address + bytes; }
  [[nodiscard]] bool has_slots() const { return type->shape != Shape::no_slots; }

  /// The same object at a new address, or in another view.
  [[nodiscard]] Object at(Address other) const {
    Object moved = *this;
    moved.address = other;
    return moved;
  }

  /// Calls `visit(Address)` for each slot, in ascending order.
  template <class Visit>
  [[gnu::always_inline]] void for_each_slot(Visit&& visit) const {
    if (type->shape == Shape::near_slots) [[likely]] {
      for_each_near_slot(visit);
    } else if (has_slots()) {
      for_each_far_slot(address, end(), visit);
    }
  }

  /// Calls `visit(Address)` for each slot and returns true, if there are at most 64 and they are
  /// easily found.
  template <class Visit>
  [[gnu::always_inline]] bool for_few_slots(Visit&& visit) const {
    if (type->shape == Shape::near_slots) [[likely]] {
      for_each_near_slot(visit);
    } else if (type->shape == Shape::reference_array && bytes <= 64 * word_bytes) {
      for (Address slot = address + type->fixed_bytes; slot < end(); slot += word_bytes)
        visit(slot);
    } else {
      return !has_slots();
    }
    return true;
  }

  /// For an object of that shape, which has from 1 to 63.
  template <class Visit>
  [[gnu::always_inline]] void for_each_near_slot(Visit&& visit) const {
    for (Word bits = type->near_slots; bits != 0; bits &= bits - 1)
      visit(address + word_bytes * static_cast<unsigned>(__builtin_ctzll(bits)));
  }

  /// The same for the slots within [from, to), which overlaps the object.
  template <class Visit>
  [[gnu::always_inline]] void for_each_slot_in(Address from, Address to, Visit&& visit) const {
    if (type->shape == Shape::near_slots) [[likely]] {
      for_each_near_slot([&](Address slot) __attribute__((always_inline)) {
        if (slot - from < to - from) visit(slot);
      });
    } else if (has_slots()) {
      for_each_far_slot(std::max(from, address), std::min(to, end()), visit);
    }
  }

  Address address;
  const Type* type;
  std::size_t bytes;

 private:
  template <class Visit>
  [[gnu::always_inline]] void for_each_far_slot(Address from, Address to, Visit& visit) const {
    const Address tail = address + type->fixed_bytes;
    if (type->shape == Shape::reference_array) {
      for (Address slot = std::max(from, tail); slot < to; slot += word_bytes) visit(slot);
      return;
    }
    // The fixed part, then each element that overlaps the range.
    std::span<const std::size_t> slots = type->details->slots;
    const std::size_t stride = type->element_bytes;
    Address part = address;
    Address next = type->details->element_slots.empty() ? to
                   : from <= tail                       ? tail
                                                        : tail + (from - tail) / stride * stride;
    for (; part < to; part = next, next += stride, slots = type->details->element_slots) {
      auto slot = part < from ? std::ranges::lower_bound(slots, from - part) : slots.begin();
      for (; slot != slots.end() && part + *slot < to; ++slot) visit(part + *slot);
    }
  }
};

/// Makes [at, at + bytes) one dead object.
inline void write_filler(Address at, std::size_t bytes) {
  if (bytes == 0) return;
  store_word(at, Header(bytes == word_bytes ? word_filler : array_filler).bits());
  if (bytes != word_bytes) store_word(at + word_bytes, bytes - 2 * word_bytes);
}

/// Calls `visit(const Object&)` for each object that starts in [from, to); one starts at `from`.
template <class Visit>
[[gnu::always_inline]] inline void for_each_object(Address from, Address to, Visit&& visit) {
  while (from < to) {
    const Object object(from);
    from = object.end();
    visit(object);
  }
}

}  // namespace tessera::runtime
