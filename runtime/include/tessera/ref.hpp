#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "tessera/allocator.hpp"
#include "tessera/array.hpp"
#include "tessera/barriers/fast_paths.hpp"
#include "tessera/detail/layout.hpp"
#include "tessera/detail/ref_word.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

/// As a target, as in `Field<Any>`: an object of any type. `as<T>()` gets it back.
struct Any;

/// As a target, as in `Field<Tagged<T>>`: null, a reference to a T, or a word that the collector
/// leaves alone.
template <class T = Any>
struct Tagged {
  static constexpr std::int64_t max = (std::int64_t{1} << 62) - 1;
  static constexpr std::int64_t min = -max - 1;

  static Ref<Tagged> integer(std::int64_t value) noexcept;
  /// Any word with one of its low 3 or top 16 bits set.
  static Ref<Tagged> immediate(std::uint64_t bits) noexcept;
  /// The address of something outside every heap, aligned to 8 bytes.
  static Ref<Tagged> pointer(const void* address) noexcept;
};

namespace detail {

template <class T>
inline constexpr bool is_tagged = false;
template <class T>
inline constexpr bool is_tagged<Tagged<T>> = true;

template <class T>
inline constexpr bool is_ref = false;
template <class T>
inline constexpr bool is_ref<Ref<T>> = true;

template <class T>
inline constexpr bool is_root = false;
template <class T>
inline constexpr bool is_root<Root<T>> = true;

template <class T>
concept Concrete = !is_tagged<T> && !std::is_same_v<T, Any>;

template <class From, class To>
inline constexpr bool widens = std::is_same_v<From, To> || Extends<From, To> ||
                               (std::is_same_v<To, Any> && !is_tagged<From>);
template <class From, class To>
inline constexpr bool widens<From, Tagged<To>> = widens<From, To>;
template <class From, class To>
inline constexpr bool widens<Tagged<From>, Tagged<To>> = widens<From, To>;

/// A Ref, or anything that a Ref can be loaded from.
template <class S>
concept Holder = requires {
  typename S::HeldTarget;
};

template <class S, class T>
concept RefTo = std::is_null_pointer_v<S> ||(Holder<S>&& widens<typename S::HeldTarget, T>);

template <class T>
inline constexpr auto slot_kind =
    is_tagged<T> ? barriers::SlotKind::tagged : barriers::SlotKind::reference;

/// Converts between Refs and words, for the API's own classes.
struct Raw {
  template <class T>
  [[gnu::always_inline]] static Ref<T> ref(Word word) noexcept {
    return Ref<T>(Raw{}, word);
  }
  template <Holder S>
  [[gnu::always_inline]] static Word word(const S& source) noexcept {
    if constexpr (is_ref<S>) {
      return source.word_.get();
    } else {
      return source.get().word_.get();
    }
  }
  static constexpr Word word(std::nullptr_t) noexcept { return 0; }
};

/// The word to put in a slot of the running thread's heap.
template <class S>
[[gnu::always_inline]] inline Word storable(const S& source) noexcept {
  const Word word = Raw::word(source);
  if constexpr (checked) abi::check_same_heap(word);
  return word;
}

template <class T, int order = __ATOMIC_RELAXED>
[[gnu::always_inline]] inline Ref<T> load(Word* slot) noexcept {
  return Raw::ref<T>(barriers::load<slot_kind<T>, order, build>(slot));
}

/// For what may be a Root's slot, which one thread may assign while another reads it.
template <class T>
[[gnu::always_inline]] inline Ref<T> load_root(Word* slot) noexcept {
  return Raw::ref<T>(barriers::load_once<slot_kind<T>, __ATOMIC_RELAXED, build>(slot));
}

/// The operations common to everything that has `Ref<T> get()`.
template <class Self, class T>
class Reads {
 public:
  using HeldTarget = T;

  [[gnu::always_inline]] T* operator->() const noexcept requires Concrete<T> {
    const Word object = held();
    if (checked && object == 0) abi::misuse("a null reference was dereferenced");
    return barriers::body_of<T>(object);
  }
  [[gnu::always_inline]] auto& operator*() const noexcept requires Concrete<T> {
    return *operator->();
  }
  [[gnu::always_inline]] auto& operator[](std::size_t index) const noexcept requires Concrete<T> {
    return (*operator->())[index];
  }

  /// False for null alone; an integer, even zero, is true.
  [[gnu::always_inline]] explicit operator bool() const noexcept { return held() != 0; }

  /// The object, if there is one and it is a U or extends U; otherwise null.
  template <Concrete U>
  [[nodiscard]] Ref<U> as() const noexcept requires(!Concrete<T> || widens<U, T>) {
    const Word word = held();
    return Raw::ref<U>(word != 0 && abi::has_type(word, type_key<U>) ? word : 0);
  }

  [[nodiscard]] std::uint64_t bits() const noexcept requires is_tagged<T> { return held(); }
  /// What `Tagged::pointer` was given, or null for anything else.
  [[nodiscard]] void* pointer() const noexcept requires is_tagged<T> {
    auto* const address = reinterpret_cast<void*>(held());
    return barriers::is_immediate(held()) || abi::is_in_heap(address) ? nullptr : address;
  }
  [[nodiscard]] bool is_integer() const noexcept requires is_tagged<T> { return (held() & 1) != 0; }
  [[nodiscard]] std::int64_t integer() const noexcept requires is_tagged<T> {
    if (checked && !is_integer()) abi::misuse("integer() of a tagged value that holds none");
    return static_cast<std::int64_t>(held()) >> 1;
  }

 private:
  [[gnu::always_inline]] [[nodiscard]] Word held() const noexcept {
    return Raw::word(static_cast<const Self&>(*this));
  }
};

}  // namespace detail

/// What a load or `make` returns: one word. On a stack or in scanned memory, such as a standard
/// container's, it keeps its object alive and in place. Anywhere else, or with `stacks=precise`, it
/// is dead after the next call that takes the Mutator.
template <class T>
class Ref : public detail::Reads<Ref<T>, T> {
 public:
  Ref() noexcept = default;

  template <detail::RefTo<T> S>
  [[gnu::always_inline]] Ref(const S& source) noexcept
      : Ref(detail::Raw{}, detail::Raw::word(source)) {}

  [[nodiscard]] Ref get() const noexcept { return *this; }

  /// By address, so the order lasts as long as both Refs do.
  friend std::strong_ordering operator<=>(const Ref& a, const Ref& b) noexcept {
    return a.word_.get() <=> b.word_.get();
  }

 private:
  friend detail::Raw;

  Ref(detail::Raw /*key*/, detail::Word word) noexcept : word_(word) {}

  detail::RefWord<detail::checked> word_;
};

/// A Ref to `object`, which is null or the whole of a managed object: `ref_to(this)`.
template <class T>
[[nodiscard]] Ref<std::remove_const_t<T>> ref_to(T* object) noexcept {
  using Plain = std::remove_const_t<T>;
  if (object == nullptr) return nullptr;
  const auto* const header = reinterpret_cast<const detail::Word*>(object) - 1;
  const detail::Word word = barriers::single_view ? barriers::coloured_slot(header)
                                                  : reinterpret_cast<detail::Word>(header);
  if constexpr (detail::checked) abi::check_whole_object(word);
  return detail::Raw::ref<Plain>(word);
}

/// Identity of objects, and equality of tagged integers.
template <detail::Holder A, class B>
requires detail::RefTo<B, typename A::HeldTarget> ||
    (detail::Holder<B>&& detail::RefTo<A, typename B::HeldTarget>)
        [[gnu::always_inline]] inline bool
        operator==(const A& a, const B& b) noexcept {
  return detail::Raw::word(a) == detail::Raw::word(b);
}

template <class T>
Ref<Tagged<T>> Tagged<T>::integer(std::int64_t value) noexcept {
  if (detail::checked && (value < min || value > max)) abi::misuse("tagged integer out of range");
  return detail::Raw::ref<Tagged>(static_cast<detail::Word>(value) << 1 | 1);
}

template <class T>
Ref<Tagged<T>> Tagged<T>::immediate(std::uint64_t bits) noexcept {
  if (detail::checked && !barriers::is_immediate(bits))
    abi::misuse("an immediate has none of its low 3 or top 16 bits set");
  return detail::Raw::ref<Tagged>(bits);
}

template <class T>
Ref<Tagged<T>> Tagged<T>::pointer(const void* address) noexcept {
  const auto word = reinterpret_cast<detail::Word>(address);
  if (detail::checked && (barriers::is_immediate(word) || abi::is_in_any_heap(word))) {
    abi::misuse("a tagged pointer is not aligned, or points into a heap");
  }
  return detail::Raw::ref<Tagged>(word);
}

}  // namespace tessera::inline v1::inline TESSERA_VARIANT

/// By address, which lasts as long as the Ref does.
template <class R>
requires tessera::detail::is_ref<R>
struct std::hash<R> {
  std::size_t operator()(const R& ref) const noexcept { return tessera::detail::Raw::word(ref); }
};
