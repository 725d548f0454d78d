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
    Kept(Mutator& /*mutator*/, const E& value) : value_(value) {
      static_assert(!has_slots<E>(), "a struct of Fields cannot be passed; fill it in in place");
    }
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

/// A loop over many elements polls once in this many.
inline constexpr std::size_t poll_stride = 1024;

}  // namespace detail

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
