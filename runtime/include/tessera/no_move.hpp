#pragma once

#include <cstddef>

#include "tessera/mutator.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

/// A scope in which nothing moves or is freed: Refs, plain pointers and `this` stay valid through
/// every call that takes the Mutator. Its own start and end may move objects. Collections wait for
/// it, so keep it short; to wait for anything inside it, or to collect, is a fatal misuse.
class NoMove {
 public:
  /// At least `bytes` can be allocated inside, and more while the heap has free regions. A scope
  /// inside another adds nothing to that. Throws OutOfMemory.
  explicit NoMove(Mutator& mutator, std::size_t bytes = std::size_t{32} << 10)
      : block_(detail::block_of(mutator)) {
    abi::begin_no_move(block_, bytes);
  }
  NoMove(const NoMove&) = delete;
  NoMove& operator=(const NoMove&) = delete;
  ~NoMove() { abi::end_no_move(block_); }

  template <detail::Holder S>
  [[nodiscard]] auto* pointer(const S& source) const noexcept {
    const Ref<typename S::HeldTarget> object = source;
    return object ? &*object : nullptr;
  }

  /// `object` is null, or the whole of a managed object.
  template <class T>
  [[nodiscard]] Ref<T> ref(T* object) const noexcept {
    return ref_to(object);
  }

 private:
  barriers::ThreadBlock& block_;
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
