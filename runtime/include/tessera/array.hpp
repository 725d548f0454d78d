#pragma once

#include <cstddef>

#include "tessera/detail/abi.hpp"
#include "tessera/detail/variant.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

/// A managed array of plain values, of `Field`s or of structs, made by `Mutator::make_array`.
template <class E>
class Array {
 public:
  using value_type = E;

  Array() = delete;
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  // A pointer into an array lasts as a Ref in the same place would.
  E* data() noexcept { return reinterpret_cast<E*>(this + 1); }
  const E* data() const noexcept { return reinterpret_cast<const E*>(this + 1); }
  E* begin() noexcept { return data(); }
  const E* begin() const noexcept { return data(); }
  E* end() noexcept { return data() + size_; }
  const E* end() const noexcept { return data() + size_; }

  E& operator[](std::size_t index) noexcept { return data()[in_range(index)]; }
  const E& operator[](std::size_t index) const noexcept { return data()[in_range(index)]; }

 private:
  [[nodiscard]] std::size_t in_range(std::size_t index) const noexcept {
    if (detail::checked && index >= size_) abi::misuse("array index out of range");
    return index;
  }

  std::size_t size_;
};

namespace detail {
template <class T>
inline constexpr bool is_array = false;
template <class E>
inline constexpr bool is_array<Array<E>> = true;
template <class T>
concept IsArray = is_array<T>;
}  // namespace detail

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
