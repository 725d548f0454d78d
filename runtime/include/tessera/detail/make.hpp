// Allocation and construction, behind Mutator::make and Mutator::make_array.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "tessera/barriers/fast_paths.hpp"
#include "tessera/detail/audit.hpp"
#include "tessera/detail/destruction.hpp"
#include "tessera/detail/half_built.hpp"
#include "tessera/ref.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT::detail {

using barriers::ThreadBlock;

enum class OnFailure : bool { throws, returns_null };

/// A reference among the arguments of `make`, while the object is being allocated.
template <class T>
struct Held {
  Word word;
};

/// Stands for an argument that has been complained of already.
struct Refused {};

/// Copies an argument, which may lie in an object that is about to move.
template <class A>
[[gnu::always_inline]] inline auto hold(A&& argument) {
  using Plain = std::remove_cvref_t<A>;
  if constexpr (Holder<Plain>) {
    return Held<typename Plain::HeldTarget>{storable(argument)};
  } else if constexpr (std::is_constructible_v<std::decay_t<A>, A>) {
    return std::decay_t<A>(std::forward<A>(argument));
  } else {
    static_assert(std::is_constructible_v<std::decay_t<A>, A>,
                  "make copies its arguments, and a constructor cannot take the Mutator: make the "
                  "parts first and pass their Refs, or pass std::ref of what cannot be copied");
    return Refused();
  }
}

template <class A>
[[gnu::always_inline]] inline A&& unhold(A& argument) noexcept {
  return std::move(argument);
}
template <class T>
[[gnu::always_inline]] inline Ref<T> unhold(Held<T>& held) noexcept {
  return Raw::ref<T>(held.word);
}

template <class A>
Word* held_word(A& /*argument*/) noexcept {
  return nullptr;
}
template <class T>
Word* held_word(Held<T>& held) noexcept {
  return &held.word;
}

/// Tells a checked build which object the Fields now being constructed belong to.
class Constructing {
 public:
  Constructing(ThreadBlock& block, Word object) noexcept : block_(block) {
    if constexpr (checked) block_.constructing = object;
  }
  Constructing(const Constructing&) = delete;
  Constructing& operator=(const Constructing&) = delete;
  ~Constructing() {
    if constexpr (checked) block_.constructing = 0;
  }

 private:
  ThreadBlock& block_;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wnarrowing"
#pragma GCC diagnostic ignored "-Wmissing-braces"
template <class T, class... A>
concept TakesInBraces = requires {
  T{std::declval<A>()...};
};

/// A narrowing conversion between numbers is let through, as it would be in parentheses.
template <class T, class... A>
concept Braces = TakesInBraces<T, A...> ||
    (std::is_aggregate_v<T> && (std::is_arithmetic_v<std::remove_cvref_t<A>> || ...));

/// `__restrict` tells Clang that no store here can start an audit.
template <class T, Audited audited, class... A>
[[gnu::always_inline]] inline void construct_at(void* __restrict place, A&... arguments) {
  if constexpr (audited == Audited::never) assume_no_audit();
  if constexpr (std::is_constructible_v<T, decltype(unhold(arguments))...>) {
    ::new (place) T(unhold(arguments)...);
  } else if constexpr (Braces<T, decltype(unhold(arguments))...>) {
    ::new (place) T{unhold(arguments)...};  // An aggregate, before Clang 16.
  } else {
    static_assert(audited == Audited::perhaps || (std::is_same_v<A, Refused> || ...),
                  "make<T> found no constructor of T for these arguments, among which every "
                  "reference arrives as a Ref; write ref_to(this) for `this`");
  }
}
#pragma GCC diagnostic pop

/// Without its own test, Clang takes that in `construct_at` for a use of the nulls. They must not
/// be stored there, where `__restrict` hides them from whatever the constructor calls.
template <class T, Audited audited>
[[gnu::always_inline]] inline void clear_at(ThreadBlock& block, void* __restrict place) {
  before_constructor<T>(block, place);
  if constexpr (audited == Audited::never) assume_no_audit();
}

template <class T, Audited audited, class... A>
[[gnu::always_inline]] inline Ref<T> construct(ThreadBlock& block, Word object, A&... arguments) {
  const Constructing scope(block, object);
  void* const place = barriers::dereference<void>(object + barriers::word_bytes);
  prepare_for_destructor<T>(place);
  clear_at<T, audited>(block, place);
  detail::construct_at<T, audited>(place, arguments...);
  after_constructor<T>(block);
  return Raw::ref<T>(object);
}

/// Remembers initialising stores to a range that may be old, even if a constructor throws.
class Initialising {
 public:
  Initialising(const void* begin, const void* end) noexcept : begin_(begin), end_(end) {
    asm volatile("" : : : "memory");  // So that a signal sees the thread's `building` from here on.
  }
  Initialising(const Initialising&) = delete;
  Initialising& operator=(const Initialising&) = delete;
  ~Initialising() { barriers::remember_initialised(begin_, end_); }

 private:
  const void* begin_;
  const void* end_;
};

/// A small object in the old generation, if its type is being pretenured. It is to be initialised
/// while this lasts.
template <class T>
class Pretenured {
 public:
  [[gnu::always_inline]] Pretenured(ThreadBlock& block, std::size_t length) noexcept
      : block_(block), object_(barriers::allocate_old(block, type_key<T>, length)) {}
  Pretenured(const Pretenured&) = delete;
  Pretenured& operator=(const Pretenured&) = delete;
  [[gnu::always_inline]] ~Pretenured() {
    if (object_ != 0) barriers::finish_old(block_);
  }

  /// Or zero.
  [[nodiscard]] Word object() const noexcept { return object_; }

 private:
  ThreadBlock& block_;
  Word object_;
};

template <class T, OnFailure on_failure>
Word allocate_slow(ThreadBlock& block, std::size_t length, std::span<Word> roots) {
  const Word object =
      barriers::allocate_slow(block, registered_key<T>(), length, roots, barriers::Birth::either);
  if (object == 0 && on_failure == OnFailure::throws) {
    abi::throw_out_of_memory(block, type_key<T>, length);
  }
  return object;
}

template <class T>
inline constexpr bool always_young = sizeof(T) + barriers::word_bytes
                                     <= barriers::always_young_bytes;

template <class T, OnFailure on_failure, class... A>
[[gnu::noinline]] Ref<T> make_slow(ThreadBlock& block, A... arguments) {
  const std::array<Word*, sizeof...(A)> held{held_word(arguments)...};
  std::array<Word, sizeof...(A)> roots{};
  std::ranges::transform(held, roots.begin(),
                         [](Word* word) { return word != nullptr ? *word : 0; });
  const Word object = allocate_slow<T, on_failure>(block, 0, roots);
  if (object == 0) return {};
  auto root = roots.begin();
  for (Word* word : held) {
    if (word != nullptr) *word = *root;
    ++root;
  }
  const Audit<T> audit(object);
  if constexpr (!always_young<T> && has_slots<T>()) {
    const T* const place = barriers::dereference<T>(object + barriers::word_bytes);
    const Untraceable<true> unremembered(block);
    const Initialising scope(place, place + 1);
    return construct<T, Audited::perhaps>(block, object, arguments...);
  } else {
    return construct<T, Audited::perhaps>(block, object, arguments...);
  }
}

template <class T, OnFailure on_failure, class... A>
[[gnu::noinline]] Ref<T> make_outside_buffer(ThreadBlock& block, A... arguments) {
  if constexpr (always_young<T>) {
    if (const Pretenured<T> old(block, 0); old.object() != 0)
      return construct<T, Audited::never>(block, old.object(), arguments...);
  }
  return make_slow<T, on_failure>(block, std::move(arguments)...);
}

template <class T, OnFailure on_failure, class... A>
[[gnu::always_inline]] inline Ref<T> make(ThreadBlock& block, A... arguments) {
  if constexpr (checked) ++block.calls;
  Word object = 0;
  if (always_young<T> && barriers::try_allocate(block, type_key<T>, 0, object)) [[likely]] {
    return construct<T, Audited::never>(block, object, arguments...);
  }
  return make_outside_buffer<T, on_failure>(block, std::move(arguments)...);
}

template <class E, Audited audited, class... Value>
[[gnu::always_inline]] inline void construct_each(E* __restrict elements, std::size_t from,
                                                  std::size_t to, const Value&... value) {
  if constexpr (audited == Audited::never) assume_no_audit();
  for (std::size_t i = from; i < to; ++i) ::new (static_cast<void*>(elements + i)) E(value...);
}

/// Constructs elements [from, to) as copies of `value`, or by default when there is none.
template <class E, Audited audited = Audited::never, class... Value>
[[gnu::always_inline]] inline void construct_elements(ThreadBlock& block, Word array,
                                                      std::size_t from, std::size_t to,
                                                      const Value&... value) {
  const Constructing scope(block, array);
  E* const elements = barriers::dereference<E>(array + 2 * barriers::word_bytes);
  constexpr bool may_throw = !std::is_nothrow_constructible_v<E, const Value&...>;
  if constexpr (has_slots<E>() && may_throw) clear_elements(elements + from, to - from);
  const Untraceable<has_slots<E>() && !Slot<E> && !may_throw> unset(block);
  construct_each<E, audited>(elements, from, to, value...);
}

/// The same for a slow path, where the elements may be the first of their type.
template <class E, class... Value>
void construct_and_audit(ThreadBlock& block, Word array, std::size_t from, std::size_t to,
                         const Value&... value) {
  if (from < to && needs_audit<E>()) {
    const Audit<E> audit(array);
    construct_elements<E, Audited::perhaps>(block, array, from, from + 1, value...);
    ++from;
  }
  construct_elements<E>(block, array, from, to, value...);
}

template <class E>
inline constexpr std::size_t always_young_length = (barriers::always_young_bytes -
                                                    2 * barriers::word_bytes) /
                                                   sizeof(E);

template <class E>
inline constexpr bool zero_will_do = Slot<E> || std::is_arithmetic_v<E> || std::is_enum_v<E>;

/// Constructs the elements of a long array in slices, so that it does not hold up a safepoint.
template <class E, class... Value>
Word construct_long_array(ThreadBlock& block, Word array, std::size_t first, std::size_t length,
                          const Value&... value) {
  constexpr std::size_t slice = always_young_length<E> + 1;
  for (std::size_t from = first; from < length; from += slice) {
    array = barriers::poll_holding(block, array);
    const std::size_t to = std::min(length, from + slice);
    E* const elements = barriers::dereference<E>(array + 2 * barriers::word_bytes);
    const Untraceable<has_slots<E>()> unremembered(block);
    const Initialising scope(elements + from, elements + (has_slots<E>() ? to : from));
    if constexpr (barriers::single_view && sizeof...(Value) == 0) {
      // E() would zero the zeros again, which ThreadSanitizer takes for a race with a scan.
      const Constructing constructing(block, array);
      const Audit<E> audit(array);
      std::uninitialized_default_construct(elements + from, elements + to);
    } else {
      construct_and_audit<E>(block, array, from, to, value...);
    }
  }
  return array;
}

template <class E, OnFailure on_failure, class... Value>
[[gnu::noinline]] Ref<Array<E>> make_array_slow(ThreadBlock& block, std::size_t length,
                                                Value... value) {
  if (const Pretenured<Array<E>> old(block, length); old.object() != 0) {
    construct_and_audit<E>(block, old.object(), 0, length, value...);
    return Raw::ref<Array<E>>(old.object());
  }
  Word array = allocate_slow<Array<E>, on_failure>(block, length, {});
  if (array == 0) return {};
  if (length <= always_young_length<E>) {
    construct_and_audit<E>(block, array, 0, length, value...);
  } else if constexpr (sizeof...(Value) != 0 || !zero_will_do<E>) {
    array = construct_long_array<E>(block, array, 0, length, value...);
  }
  return Raw::ref<Array<E>>(array);
}

/// Hides the range of a length. GCC fills what it knows to be a few KiB at most with `rep stos`,
/// which takes longer to start than `memset` does to finish.
template <class E>
[[gnu::always_inline]] inline std::size_t unbounded(std::size_t length) noexcept {
  constexpr std::size_t unrolled_bytes = 80;  // The most that it fills with plain stores.
  if (!__builtin_constant_p(length) || length * sizeof(E) > unrolled_bytes) asm("" : "+r"(length));
  return length;
}

template <class E, OnFailure on_failure, class... Value>
[[gnu::always_inline]] inline Ref<Array<E>> make_array(ThreadBlock& block, std::size_t length,
                                                       Value... value) {
  static_assert(!std::is_array_v<E>, "use std::array for an element that is itself an array");
  if constexpr (checked) ++block.calls;
  Word array = 0;
  if (length <= always_young_length<E> &&
      barriers::try_allocate(block, type_key<Array<E>>,
                             barriers::round_to_words(length * sizeof(E)), array)) [[likely]] {
    barriers::complete_store(*barriers::dereference<Word>(array + barriers::word_bytes) = length);
    construct_elements<E>(block, array, 0, unbounded<E>(length), value...);
    return Raw::ref<Array<E>>(array);
  }
  return make_array_slow<E, on_failure>(block, length, value...);
}

}  // namespace tessera::inline v1::inline TESSERA_VARIANT::detail
