// The native peers' workloads are templates over a Memory, which provides:
//
//   allocate(bytes), allocate_data(bytes)  uninitialised memory with and without pointers
//   free(address, bytes)                   which a collector ignores
//   manual                                 whether garbage has to be found and freed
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

namespace tessera::bench::native {

/// A length, followed in the same allocation by that many elements.
template <class T>
struct alignas(std::max(alignof(T), alignof(std::uint32_t))) Array {
  std::uint32_t size;

  static std::size_t bytes(std::uint32_t length) { return sizeof(Array) + length * sizeof(T); }

  T* begin() { return reinterpret_cast<T*>(this + 1); }
  T* end() { return begin() + size; }
  T& operator[](std::uint32_t index) { return begin()[index]; }
};

using Bytes = Array<std::uint8_t>;

template <class Memory>
struct Objects {
  template <class T, class... Fields>
  static T* make(Fields... fields) {
    return new (Memory::allocate(sizeof(T))) T{fields...};
  }

  template <class T>
  static Array<T*>* make_array(std::uint32_t size) {
    auto* array = new (Memory::allocate(Array<T*>::bytes(size))) Array<T*>{size};
    // A collector has cleared it already.
    if constexpr (Memory::manual) std::uninitialized_fill_n(array->begin(), size, nullptr);
    return array;
  }

  /// Not cleared: no workload reads a byte that it has not written.
  static Bytes* make_bytes(std::uint32_t size) {
    return new (Memory::allocate_data(Bytes::bytes(size))) Bytes{size};
  }

  template <class T>
  static void drop(T* object) {
    Memory::free(object, sizeof(T));
  }

  template <class T>
  static void drop(Array<T>* array) {
    Memory::free(array, Array<T>::bytes(array->size));
  }
};

}  // namespace tessera::bench::native
