// Runs the destructor of a managed type that has one.
#pragma once

#include <array>
#include <memory>
#include <new>

#include "tessera/detail/weak_abi.hpp"
#include "tessera/ref.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT::detail {

/// Destroys a copy, so that the heap need not keep the object, or wait for the destructor.
template <class T>
class Destruction final : public abi::Cleanup {
 public:
  Destruction() noexcept { remains = bytes_; }
  void run(barriers::ThreadBlock* /*block*/, Word /*object*/) noexcept override {
    std::destroy_at(std::launder(reinterpret_cast<T*>(bytes_.data())));
  }

 private:
  alignas(T) std::array<std::byte, sizeof(T)> bytes_;
};

template <class T>
[[gnu::always_inline]] inline Ref<T> with_destructor(Ref<T> object) {
  if constexpr (Destructs<T>) {
    try {
      if (object)
        abi::add_cleanup(abi::Timing::phantom, Raw::word(object),
                         std::make_unique<Destruction<T>>());
    } catch (...) {
      std::destroy_at(&*object);
      throw;
    }
  }
  return object;
}

}  // namespace tessera::inline v1::inline TESSERA_VARIANT::detail
