// The native peers' workloads are templates over a Memory, which provides:
//
//   reclaim                                who frees garbage
//   allocate(bytes), allocate_data(bytes)  uninitialised memory with and without pointers, unless
//                                          std::shared_ptr gets its own
//   free(address, bytes)                   if garbage is freed by hand
//   Thread                                 a scope in which a thread may use the memory
//
// A workload lives on its thread's stack, where a conservative collector finds it. Its live set is
// left to the end of the process.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace tessera::bench::native {

enum class Reclaim : std::uint8_t { collector, hand, shared_ptr };

template <class Memory>
inline constexpr bool collected = Memory::reclaim == Reclaim::collector;
template <class Memory>
inline constexpr bool manual = Memory::reclaim == Reclaim::hand;
template <class Memory>
inline constexpr bool uses_shared_ptr = Memory::reclaim == Reclaim::shared_ptr;

/// A pointer from an object's one owner, who passes it to `drop` in the end. A link that only
/// borrows, or that would close a cycle, is a plain pointer under every Memory.
template <class Memory, class T>
using Owner = std::conditional_t<uses_shared_ptr<Memory>, std::shared_ptr<T>, T*>;

struct Nothing {};

/// A length, followed in the same allocation by that many elements.
template <class T, class Header = Nothing>
struct alignas(std::max({alignof(T), alignof(Header), alignof(std::uint32_t)})) Array : Header {
  std::uint32_t size;

  explicit Array(std::uint32_t length) : size(length) {}
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { std::destroy(begin(), end()); }

  static std::size_t bytes(std::uint32_t length) { return sizeof(Array) + length * sizeof(T); }

  T* begin() { return reinterpret_cast<T*>(this + 1); }
  T* end() { return begin() + size; }
  T& operator[](std::uint32_t index) { return begin()[index]; }
};

using Bytes = Array<std::uint8_t>;

/// Leaves room for an array's elements after std::allocate_shared's block, which ends with the
/// object. So an array is one allocation, as a std::vector in its owner would be.
template <class T>
struct WithTail {
  using value_type = T;

  explicit WithTail(std::size_t bytes) : tail_bytes(static_cast<std::uint32_t>(bytes)) {}
  template <class U>
  WithTail(const WithTail<U>& other) : tail_bytes(other.tail_bytes) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T) + tail_bytes));
  }
  void deallocate(T* block, std::size_t /*count*/) { ::operator delete(block); }
  bool operator==(const WithTail&) const = default;

  std::uint32_t tail_bytes;
};

template <class Memory>
struct Objects {
  template <class T>
  using Ptr = Owner<Memory, T>;

  template <class T, class... Fields>
  static Ptr<T> make(Fields&&... fields) {
    if constexpr (uses_shared_ptr<Memory>) {
      return std::make_shared<T>(T{std::forward<Fields>(fields)...});
    } else {
      return new (Memory::allocate(sizeof(T))) T{std::forward<Fields>(fields)...};
    }
  }

  /// An Array whose elements the caller constructs.
  template <class A>
  static Ptr<A> make_unfilled(std::uint32_t size) {
    if constexpr (uses_shared_ptr<Memory>) {
      return std::allocate_shared<A>(WithTail<A>(A::bytes(size) - sizeof(A)), size);
    } else if constexpr (std::is_arithmetic_v<
                             std::iter_value_t<decltype(std::declval<A>().end())>>) {
      return new (Memory::allocate_data(A::bytes(size))) A(size);
    } else {
      return new (Memory::allocate(A::bytes(size))) A(size);
    }
  }

  /// An Array of null pointers, of any kind.
  template <class A>
  static Ptr<A> make_nulls(std::uint32_t size) {
    Ptr<A> array = make_unfilled<A>(size);
    // A collector has cleared it already.
    if constexpr (!collected<Memory>) std::uninitialized_value_construct_n(array->begin(), size);
    return array;
  }

  template <class T>
  static Ptr<Array<Ptr<T>>> make_array(std::uint32_t size) {
    return make_nulls<Array<Ptr<T>>>(size);
  }

  /// Not cleared: no workload reads a byte that it has not written.
  static Ptr<Bytes> make_bytes(std::uint32_t size) { return make_unfilled<Bytes>(size); }

  /// Frees one object, if that is done by hand.
  template <class Pointer>
  static void drop(const Pointer& object) {
    if constexpr (manual<Memory>) {
      std::size_t bytes = sizeof(*object);
      if constexpr (requires { object->bytes(0); }) bytes = object->bytes(object->size);
      std::destroy_at(object);
      Memory::free(object, bytes);
    }
  }
};

}  // namespace tessera::bench::native
