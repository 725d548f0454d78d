// Memory outside the heap that is scanned as stacks are: whatever it points at or into stays alive
// and in place. Only a thread that is running in the heap may store or rearrange pointers there.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <limits>
#include <memory>
#include <new>
#include <type_traits>

#include "tessera/detail/abi.hpp"
#include "tessera/detail/variant.hpp"

namespace tessera::inline v1 {

/// For a container of plain pointers, or of the program's own structs that hold references. A
/// standard container of Refs or Fields uses it unasked.
template <class T>
class allocator {  // NOLINT(readability-identifier-naming): as the standard library's
 public:
  using value_type = T;
  using size_type = std::size_t;
  using difference_type = std::ptrdiff_t;
  using propagate_on_container_move_assignment = std::true_type;

  constexpr allocator() noexcept = default;
  template <class U>
  constexpr allocator(const allocator<U>& /*other*/) noexcept {}

  [[nodiscard]] T* allocate(std::size_t count) {
    if (count > std::numeric_limits<std::size_t>::max() / sizeof(T))
      throw std::bad_array_new_length();
    return static_cast<T*>(abi::allocate_scanned(count * sizeof(T), alignof(T)));
  }
  void deallocate(T* memory, std::size_t /*count*/) noexcept { abi::free_scanned(memory); }

  /// Zeroes the element too, so that a container's spare capacity keeps nothing alive.
  template <class U>
  void destroy(U* element) noexcept {
    std::destroy_at(element);
    std::memset(const_cast<void*>(static_cast<const void*>(element)), 0, sizeof(U));
  }

  template <class U>
  constexpr bool operator==(const allocator<U>& /*other*/) const noexcept {
    return true;
  }
};

/// As a base, has `new` put a class in scanned memory. As that of a coroutine's promise, it does
/// the same for the coroutine's frame.
struct Scanned {
  static void* operator new(std::size_t bytes) {
    return abi::allocate_scanned(bytes, __STDCPP_DEFAULT_NEW_ALIGNMENT__);
  }
  static void* operator new(std::size_t bytes, std::align_val_t alignment) {
    return abi::allocate_scanned(bytes, static_cast<std::size_t>(alignment));
  }
  static void* operator new[](std::size_t bytes) { return operator new(bytes); }
  static void* operator new[](std::size_t bytes, std::align_val_t alignment) {
    return operator new(bytes, alignment);
  }

  // Unsized, because GCC calls no other form when an over-aligned constructor throws.
  static void operator delete(void* memory) noexcept { abi::free_scanned(memory); }
  static void operator delete[](void* memory) noexcept { abi::free_scanned(memory); }
  static void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
    abi::free_scanned(memory);
  }
  static void operator delete[](void* memory, std::align_val_t /*alignment*/) noexcept {
    abi::free_scanned(memory);
  }
};

inline namespace TESSERA_VARIANT {

template <class T>
class Ref;
template <class T>
class Field;
template <class T>
class AtomicField;
template <class T>
class Root;

namespace detail {

/// Whether a type's name shows that it holds references. Its members cannot be asked, since a
/// container may be declared before its element is complete.
template <class T>
inline constexpr bool names_references = false;
template <class T>
inline constexpr bool names_references<const T> = names_references<T>;
template <template <class...> class Template, class... T>
inline constexpr bool names_references<Template<T...>> = (names_references<T> || ...);
template <class T, std::size_t count>
inline constexpr bool names_references<std::array<T, count>> = names_references<T>;
template <class T>
inline constexpr bool names_references<Ref<T>> = true;
template <class T>
inline constexpr bool names_references<Field<T>> = true;
template <class T>
inline constexpr bool names_references<AtomicField<T>> = true;
template <class T>
inline constexpr bool names_references<Root<T>> = false;

template <class T>
concept NeedsScanning = !std::is_const_v<T> && names_references<T>;

}  // namespace detail
}  // namespace TESSERA_VARIANT
}  // namespace tessera::inline v1

template <tessera::detail::NeedsScanning T>
class std::allocator<T> : public tessera::allocator<T> {
 public:
  /// A container rebinds its allocator to its nodes, whose names need not show what they hold.
  template <class U>
  struct rebind {  // NOLINT(readability-identifier-naming): the standard library's name
    using other = conditional_t<is_same_v<U, T>, std::allocator<T>, tessera::allocator<U>>;
  };

  constexpr allocator() noexcept = default;
  template <class U>
  constexpr allocator(const std::allocator<U>& /*other*/) noexcept {}
  template <class U>
  constexpr allocator(const tessera::allocator<U>& /*other*/) noexcept {}
};

template <tessera::detail::NeedsScanning T>
struct std::allocator_traits<std::allocator<T>> : std::allocator_traits<tessera::allocator<T>> {
  using allocator_type = std::allocator<T>;

  // libc++ insists that rebinding to T changes nothing. libstdc++ does not, and given any
  // std::allocator it skips `destroy`.
#ifdef _LIBCPP_VERSION
  template <class U>
  using rebind_alloc = typename allocator_type::template rebind<U>::other;
#endif
};
