// The runtime's own memory. It comes from a private allocator, so the host's malloc stays its own,
// and a host thread that is stopped while holding a malloc lock cannot block a collection.
#pragma once

#include <cstddef>
#include <deque>
#include <new>
#include <vector>

namespace tessera::os {

/// Marks work that leaves everything whole if an allocation throws. It must not collect.
class MayFail {
 public:
  MayFail() noexcept;
  MayFail(const MayFail&) = delete;
  MayFail& operator=(const MayFail&) = delete;
  ~MayFail();

 private:
  bool before_;
};

/// When the kernel refuses, this throws std::bad_alloc inside a MayFail. Elsewhere, since a
/// collection cannot be left half done, it draws on the reserve, and aborts once that is spent.
[[nodiscard]] void* allocate_metadata(std::size_t bytes, std::size_t alignment);
/// The same, filled with zeros. Its whole pages take no memory until they are written.
[[nodiscard]] void* allocate_zeroed_metadata(std::size_t bytes, std::size_t alignment);
void free_metadata(void* memory) noexcept;

/// What is allocated now, in the whole process.
std::size_t metadata_bytes() noexcept;

/// Gives the kernel back the pages that freed metadata has left empty. Not for use in a pause.
void release_free_metadata() noexcept;
/// How far `metadata_bytes` has fallen from its highest since that was last done.
std::size_t unreleased_metadata_bytes() noexcept;

template <class T>
struct MetadataAllocator {
  using value_type = T;

  MetadataAllocator() noexcept = default;
  template <class U>
  MetadataAllocator(const MetadataAllocator<U>& /*other*/) noexcept {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(allocate_metadata(count * sizeof(T), alignof(T)));
  }
  void deallocate(T* memory, std::size_t /*count*/) noexcept { free_metadata(memory); }

  friend bool operator==(MetadataAllocator, MetadataAllocator) noexcept { return true; }
};

template <class T>
struct ZeroedAllocator : MetadataAllocator<T> {
  using MetadataAllocator<T>::MetadataAllocator;

  T* allocate(std::size_t count) {
    return static_cast<T*>(allocate_zeroed_metadata(count * sizeof(T), alignof(T)));
  }
  void construct(T* /*zeros*/) noexcept {}
};

/// A table with an entry for all that a heap could come to use, of which a small heap touches a
/// page. A new entry is all zeros, whatever T's constructor says. It must never shrink.
template <class T>
using ZeroedVector = std::vector<T, ZeroedAllocator<T>>;
template <class T>
using Vector = std::vector<T, MetadataAllocator<T>>;
template <class T>
using Deque = std::deque<T, MetadataAllocator<T>>;

/// Makes `new` of a derived class take metadata memory.
struct Metadata {
  static constexpr std::align_val_t usual{alignof(std::max_align_t)};

  static void* operator new(std::size_t bytes, std::align_val_t alignment) {
    return allocate_metadata(bytes, static_cast<std::size_t>(alignment));
  }
  // Unsized, because GCC calls no other form when an over-aligned constructor throws.
  static void operator delete(void* memory, std::align_val_t /*alignment*/) {
    free_metadata(memory);
  }
  static void* operator new(std::size_t bytes) { return operator new(bytes, usual); }
  static void operator delete(void* memory) { free_metadata(memory); }
};

inline constexpr std::size_t cache_line_bytes = 64;

}  // namespace tessera::os
