// An object's one header word:
//
//      63            32 31   12 11   9   8    7   4     3        2        1        0
//     +----------------+-------+------+------+-----+--------+---------+------+-----------+
//     |  identity hash | type  | free | dead | age | pinned | awaited | kept | forwarded |
//     +----------------+-------+------+------+-----+--------+---------+------+-----------+
//
// With `forwarded` set, the rest of the word is the object's new address. `kept` is forwarding to
// itself, and leaves the type readable. Neither they nor `pinned` are set outside an evacuation.
//
// The hash is zero until a mutator first asks for it. Whatever moves an object copies the whole
// word, and cannot miss that store: evacuation and compaction run in pauses, and during concurrent
// relocation a mutator reaches only the copy that has been published.
#pragma once

#include <cstdint>

#include "runtime/memory/address.hpp"

namespace tessera::runtime {

enum class TypeIndex : std::uint32_t {};

class Header {
 public:
  static constexpr unsigned max_age = 15;

  constexpr explicit Header(Word bits) : bits_(bits) {}
  constexpr explicit Header(TypeIndex type) : bits_(static_cast<Word>(type) << type_shift) {}

  static Header of(Address object) { return Header(load_word(object)); }
  static constexpr Header forwarding_to(Address copy) { return Header(copy.raw() | forwarded_bit); }

  [[nodiscard]] constexpr Word bits() const { return bits_; }
  [[nodiscard]] constexpr TypeIndex type() const {
    return static_cast<TypeIndex>(static_cast<std::uint32_t>(bits_) >> type_shift);
  }
  [[nodiscard]] constexpr unsigned age() const { return bits_ >> age_shift & max_age; }
  [[nodiscard]] constexpr Header with_age(unsigned age) const {
    return Header((bits_ & ~(Word{max_age} << age_shift)) | Word{age} << age_shift);
  }

  /// Forwarded or kept: some worker has taken charge of the object.
  [[nodiscard]] constexpr bool claimed() const { return (bits_ & (forwarded_bit | kept_bit)) != 0; }
  [[nodiscard]] constexpr bool forwarded() const { return (bits_ & forwarded_bit) != 0; }
  [[nodiscard]] constexpr Address forwardee() const { return Address(bits_ - forwarded_bit); }
  [[nodiscard]] constexpr Header kept() const { return Header(bits_ | kept_bit); }
  /// If it is not claimed: the object must be kept rather than copied.
  [[nodiscard]] constexpr bool is_pinned() const { return (bits_ & pinned_bit) != 0; }
  [[nodiscard]] constexpr Header pinned() const { return Header(bits_ | pinned_bit); }
  [[nodiscard]] constexpr Header after_evacuation() const {
    return Header(bits_ & ~(kept_bit | pinned_bit));
  }

  /// A marking has ended without the object, so what its slots refer to may be gone.
  [[nodiscard]] constexpr bool is_dead() const { return (bits_ & dead_bit) != 0; }
  [[nodiscard]] constexpr Header dead() const { return Header(bits_ | dead_bit); }

  /// Some weak entry may hold a value for as long as this object lives. Set as the hash is.
  [[nodiscard]] constexpr bool is_awaited() const { return (bits_ & awaited_bit) != 0; }
  static void set_awaited(Address object) {
    if (!of(object).is_awaited())
      __atomic_fetch_or(memory_at(object), awaited_bit, __ATOMIC_RELAXED);
  }

 private:
  static constexpr Word forwarded_bit = 1;
  static constexpr Word kept_bit = 2;
  static constexpr Word awaited_bit = 4;
  static constexpr Word pinned_bit = 8;
  static constexpr Word dead_bit = 0x100;
  static constexpr unsigned age_shift = 4;
  static constexpr unsigned type_shift = 12;

  Word bits_;
};

}  // namespace tessera::runtime
