#pragma once

#include <algorithm>
#include <cstddef>

#include "tessera/detail/containers_abi.hpp"
#include "tessera/detail/element.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

/// Returns an array of at least `length` elements that begins with those of `array`; the rest are
/// as `make_array` leaves them. That is `array` itself if it is long enough, or is large and can
/// have more memory mapped after it, and otherwise a copy. Throws OutOfMemory.
template <class E>
Ref<Array<E>> grow_array(Mutator& mutator, Handle<Array<E>> array, std::size_t length) {
  mutator.poll();
  const std::size_t before = array ? array->size() : 0;
  if (array && length <= before) return array;
  if (array && abi::extend_array(detail::Raw::word(array), length)) {
    if constexpr (!detail::zero_will_do<E>) {
      detail::construct_long_array<E>(*barriers::current_block(), detail::Raw::word(array), before,
                                      length);
    }
    return array;
  }
  const Local<Array<E>> copy(mutator, mutator.make_array<E>(length));
  for (std::size_t done = 0; done < before; done += detail::poll_stride) {
    const std::size_t count = std::min(detail::poll_stride, before - done);
    const E* const from = array->data() + done;
    E* const to = copy->data() + done;
    if constexpr (std::is_copy_assignable_v<E>) {
      std::copy_n(from, count, to);
    } else {
      for (std::size_t i = 0; i < count; ++i) to[i].store(from[i].load());
    }
    mutator.poll();
  }
  return copy;
}

/// The same for a Ref or a Field.
template <class E, detail::Holder S>
requires detail::is_ref<detail::Lent<S>> Ref<Array<E>> grow_array(Mutator& mutator, const S& array,
                                                                  std::size_t length) {
  return grow_array<E>(mutator, Local<Array<E>>(mutator, array), length);
}

/// A managed array that grows, of whatever an Array can hold. `make<Vector<E>>()` makes an empty
/// one, and one can be a member of a managed type.
template <class E>
class Vector {
  // An element past the end is as `make_array` left it, and there is always one.
  Field<Array<E>> items_;
  std::size_t size_ = 0;

 public:
  using value_type = E;
  static constexpr auto fields = tessera::fields<Vector>(&Vector::items_);

  Vector() = default;
  Vector(const Vector&) = delete;  // The two would share their elements.
  Vector& operator=(const Vector&) = default;

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::size_t capacity() const noexcept { return items_ ? items_->size() - 1 : 0; }

  // As with std::vector, growth leaves pointers and references to the elements behind.
  [[nodiscard]] E* begin() const noexcept { return items_ ? items_->data() : nullptr; }
  [[nodiscard]] E* end() const noexcept { return begin() + size_; }
  [[nodiscard]] E& front() const noexcept { return (*this)[0]; }
  [[nodiscard]] E& back() const noexcept { return (*this)[size_ - 1]; }
  E& operator[](std::size_t index) const noexcept {
    if (detail::checked && index >= size_) abi::misuse("vector index out of range");
    return items_[index];
  }

  void pop_back() noexcept {
    back() = items_[size_];
    --size_;
  }

  /// Both return where the element after the last one erased now is.
  E* erase(E* position) noexcept { return erase(position, position + 1); }
  E* erase(E* first, E* last) noexcept {
    const E* const new_end = std::move(last, end(), first);
    while (end() != new_end) pop_back();
    return first;
  }

  /// Gives up the storage too.
  void clear() noexcept {
    items_ = nullptr;
    size_ = 0;
  }

  // These throw OutOfMemory, and then leave the vector as it was.

  /// Grows by at least half where memory allows, so that reserving a little at a time is cheap.
  void reserve(Mutator& mutator, std::size_t capacity) {
    reserve(mutator, detail::self(this), capacity);
  }
  /// New elements are null, zero or default-constructed.
  void resize(Mutator& mutator, std::size_t size) { resize(mutator, detail::self(this), size); }
  void push_back(Mutator& mutator, typename detail::Element<E>::Value value) {
    push_back(mutator, detail::self(this), value);
  }

  // The same for a vector in a Local or a Root, as `stacks=precise` needs.

  template <detail::Leads<Vector> S>
  static void reserve(Mutator& mutator, const S& source, std::size_t capacity) {
    const detail::Lent<S> vector = source;
    if (capacity > vector->capacity() && capacity < vector->roomier()) {
      try {
        return grow(mutator, vector, vector->roomier());
      } catch (const OutOfMemory&) {
      }
    }
    grow(mutator, vector, capacity);
  }

  template <detail::Leads<Vector> S>
  static void resize(Mutator& mutator, const S& source, std::size_t size) {
    const detail::Lent<S> vector = source;
    if constexpr (detail::checked) mutator.poll();
    if (size > vector->capacity()) grow(mutator, vector, std::max(size, vector->roomier()));
    while (vector->size_ > size) {
      vector->pop_back();
      if (vector->size_ % detail::poll_stride == 0) mutator.poll();
    }
    vector->size_ = size;
  }

  template <detail::Leads<Vector> S>
  static void push_back(Mutator& mutator, const S& source,
                        typename detail::Element<E>::Value value) {
    const detail::Lent<S> vector = source;
    if (detail::checked || vector->size_ == vector->capacity()) [[unlikely]] {
      const typename detail::Element<E>::Kept kept(mutator, value);
      resize(mutator, vector, vector->size_ + 1);
      vector->back() = kept.get();
      return;
    }
    Vector& self = *vector;
    self.items_[self.size_++] = value;
  }

 private:
  [[nodiscard]] std::size_t roomier() const noexcept { return capacity() + capacity() / 2 + 3; }

  template <class Lent>
  static void grow(Mutator& mutator, Lent vector, std::size_t capacity) {
    const Local<Array<E>> items(mutator, vector->items_);
    vector->items_ = grow_array<E>(mutator, items, std::max(capacity, capacity + 1));
  }
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
