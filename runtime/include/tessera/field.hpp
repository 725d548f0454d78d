#pragma once

#include <cstdint>
#include <tuple>
#include <type_traits>

#include "tessera/barriers/fast_paths.hpp"
#include "tessera/detail/audit.hpp"
#include "tessera/ref.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

/// Lists the members of T that hold references: Fields, and arrays and structs of them.
///
///     static constexpr auto fields = tessera::fields<Node>(&Node::left, &Node::right);
template <class T, class... Members>
constexpr auto fields(Members... members) noexcept {
  return detail::FieldList<T, void, Members...>{{members...}};
}

/// The same for a T whose first base is `Base`, whose Fields it need not list. A reference to a T
/// is then one to a Base, and `as<T>()` gets it back.
template <class T, class Base, class... Members>
constexpr auto extends(Members... members) noexcept {
  const auto with = [&](auto... inherited) {
    return detail::FieldList<T, Base, decltype(inherited)..., Members...>{
        {inherited..., members...}};
  };
  if constexpr (detail::ListsFields<Base>) {
    return std::apply(with, Base::fields.members);
  } else {
    return with();
  }
}

namespace detail {

/// Lists those of the members that hold references.
template <class T, class... Members>
constexpr auto fields_among(Members T::*... members) noexcept {
  const auto if_it_has_slots = []<class Member>(Member T::*member) {
    if constexpr (has_slots<Member>()) {
      return std::tuple(member);
    } else {
      return std::tuple();
    }
  };
  return std::apply([](auto... chosen) { return fields<T>(chosen...); },
                    std::tuple_cat(if_it_has_slots(members)...));
}

/// Whether `address` is so near the caller's frame that it must be on the same stack.
[[gnu::always_inline]] inline bool is_in_a_near_frame(const void* address) noexcept {
  constexpr Word reach = 4096;
  const char here = 0;
  return reinterpret_cast<Word>(address) - reinterpret_cast<Word>(&here) + reach < 2 * reach;
}

/// Why a slot is being constructed.
enum class Origin : std::uint8_t { fresh, copied, moved };

// Once loads have merged, GCC can follow a null reference down a path that is never taken.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
/// A reference slot in a managed object, whose loads and stores have the memory order `order`.
template <class Self, class T, int order>
class HeapSlot : public Reads<Self, T> {
 public:
  using SlotType = Self;

  HeapSlot(const HeapSlot&) = delete;
  HeapSlot& operator=(const HeapSlot&) = delete;

  [[gnu::always_inline]] [[nodiscard]] Ref<T> get() const noexcept {
    return load<T, order>(slot());
  }

 protected:
  // An initialising store needs no barrier: it overwrites nothing, and the object is either young
  // or remembered as a whole once it is constructed.
  [[gnu::always_inline]] explicit HeapSlot(Word word, Origin origin = Origin::fresh) noexcept {
    // A collector thread may be scanning a long array while its elements are constructed. It can
    // use either value, but ThreadSanitizer would call a plain store a race.
    if constexpr (barriers::single_view) {
      __atomic_store_n(&word_, word, __ATOMIC_RELAXED);
    } else {
      word_ = word;
    }
    if constexpr (checked) {
      origin == Origin::fresh ? abi::check_new_field(&word_) : abi::check_moved_field(&word_);
    } else {
      audit_field(&word_);
    }
    // Not when moved: std::stable_sort keeps elements for a moment in memory that is not scanned.
    if (origin == Origin::copied && !is_in_a_near_frame(&word_)) abi::check_field_copy(&word_);
  }
  ~HeapSlot() = default;

  [[gnu::always_inline]] void set(Word word) noexcept {
    barriers::store<slot_kind<T>, order, build>(slot(), word);
  }

  [[gnu::always_inline]] [[nodiscard]] Word* slot() const noexcept {
    if constexpr (checked) abi::check_field(&word_);
    return &word_;
  }

 private:
  mutable Word word_;  // A load may heal it.
};
#pragma GCC diagnostic pop

}  // namespace detail

/// A reference held by a managed object. Outside the heap it is as good as a Ref in the same place,
/// but slower. As with any C++ member, threads that share one must synchronise; `AtomicField` does
/// that itself.
template <class T>
class Field : public detail::HeapSlot<Field<T>, T, __ATOMIC_RELAXED> {
 public:
  Field() noexcept : Field::HeapSlot(0) {}
  [[gnu::always_inline]] Field(const Field& other) noexcept
      : Field::HeapSlot(detail::storable(other), detail::Origin::copied) {}
  [[gnu::always_inline]] Field(Field&& other) noexcept
      : Field::HeapSlot(detail::storable(other), detail::Origin::moved) {}

  template <detail::RefTo<T> S>
  [[gnu::always_inline]] Field(const S& source) noexcept
      : Field::HeapSlot(detail::storable(source)) {}

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): a load and a store
  [[gnu::always_inline]] Field& operator=(const Field& other) noexcept {
    this->set(detail::storable(other));
    return *this;
  }
  template <detail::RefTo<T> S>
  [[gnu::always_inline]] Field& operator=(const S& source) noexcept {
    this->set(detail::storable(source));
    return *this;
  }
};

/// A Field whose operations are atomic and sequentially consistent.
template <class T>
class AtomicField : public detail::HeapSlot<AtomicField<T>, T, __ATOMIC_SEQ_CST> {
 public:
  AtomicField() noexcept : AtomicField::HeapSlot(0) {}
  AtomicField(const AtomicField&) = delete;
  AtomicField& operator=(const AtomicField&) = delete;

  template <detail::RefTo<T> S>
  AtomicField(const S& source) noexcept : AtomicField::HeapSlot(detail::storable(source)) {}

  [[nodiscard]] Ref<T> load() const noexcept { return this->get(); }
  void store(Ref<T> value) noexcept { this->set(detail::storable(value)); }

  Ref<T> exchange(Ref<T> value) noexcept {
    Ref<T> previous = load();
    while (!compare_exchange(previous, value)) {
    }
    return previous;
  }

  /// Stores `desired` if the field holds `expected`. Otherwise sets `expected` to what it holds.
  bool compare_exchange(Ref<T>& expected, Ref<T> desired) noexcept {
    constexpr auto kind = detail::slot_kind<T>;
    detail::Word* const slot = this->slot();
    const detail::Word wanted = detail::Raw::word(expected);
    const detail::Word value = detail::storable(desired);
    for (detail::Word seen = wanted;;) {
      barriers::on_store<kind, detail::build>(slot, value);
      if (__atomic_compare_exchange_n(slot, &seen, value, false, __ATOMIC_SEQ_CST,
                                      __ATOMIC_SEQ_CST)) {
        return true;
      }
      // The slot may have held the expected object under another colour.
      seen = barriers::after_load<kind, detail::build>(slot, seen);
      if (seen != wanted) {
        expected = detail::Raw::ref<T>(seen);
        return false;
      }
    }
  }
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT

// Each converts to the other, and the ranges algorithms need to be told which to compare them as.
template <class T>
struct std::common_type<tessera::Field<T>, tessera::Ref<T>> : std::type_identity<tessera::Ref<T>> {
};
template <class T>
struct std::common_type<tessera::Ref<T>, tessera::Field<T>> : std::type_identity<tessera::Ref<T>> {
};
