// How containers pass their elements about: a Field as a Ref, anything else as itself.
#pragma once

#include "tessera/field.hpp"
#include "tessera/roots.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

namespace detail {

template <class E>
struct Element {
  using Value = E;

  /// Keeps a value through a call that may move objects.
  class Kept {
   public:
    Kept(Mutator& /*mutator*/, const E& value) : value_(value) {}
    [[nodiscard]] const E& get() const noexcept { return value_; }

   private:
    E value_;
  };
};

template <class T>
struct Element<Field<T>> {
  using Value = Ref<T>;
  using Kept = Local<T>;
};

/// What a container's functions reach it by: any reference to it, or `this`.
template <class S, class Container>
concept Leads = std::is_same_v<S, Container*> ||
    (Holder<S>&& widens<typename S::HeldTarget, Container>);

/// The form in which a Leads is passed on.
template <class S>
struct LentAs : std::type_identity<S> {};
template <class T>
struct LentAs<Local<T>> : std::type_identity<Handle<T>> {};
template <class T>
struct LentAs<Root<T>> : std::type_identity<Handle<T>> {};
template <class T>
struct LentAs<Field<T>> : std::type_identity<Ref<T>> {};
template <class T>
struct LentAs<AtomicField<T>> : std::type_identity<Ref<T>> {};
template <class S>
using Lent = typename LentAs<S>::type;

/// `this`, for a member function that may move objects.
template <class Container>
[[gnu::always_inline]] inline Container* self(Container* container) noexcept {
  if constexpr (checked) abi::check_stacks_are_scanned();
  return container;
}

/// A loop over many elements polls once in this many.
inline constexpr std::size_t poll_stride = 1024;

}  // namespace detail

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
