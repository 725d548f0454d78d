// Runs the destructor of a managed type that has one.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>

#include "tessera/detail/weak_abi.hpp"
#include "tessera/ref.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT::detail {

template <class T>
void destroy(T* object) noexcept {
  object->T::~T();
}

/// No trait tells `virtual ~T() = default` from a destructor that has work to do. But once it is
/// optimised its first instruction is its last, and such objects need cost nothing when they die.
template <class T>
[[gnu::always_inline]] inline bool destructor_does_nothing() noexcept {
  if constexpr (!std::has_virtual_destructor_v<T>) return false;
  constexpr std::uint8_t ret = 0xC3;
  constexpr std::array<std::uint8_t, 4> endbr64{0xF3, 0x0F, 0x1E, 0xFA};
  const auto* const code = reinterpret_cast<const volatile std::uint8_t*>(&destroy<T>);
  return code[0] == ret || (code[0] == endbr64[0] && code[1] == endbr64[1] &&
                            code[2] == endbr64[2] && code[3] == endbr64[3] && code[4] == ret);
}

/// Destroys a copy, so that the heap need not keep the object, or wait for the destructor.
template <class T>
class Destruction final : public abi::Cleanup {
 public:
  Destruction() noexcept { remains = bytes_; }
  void run(barriers::ThreadBlock* /*block*/, Word /*object*/) noexcept override {
    detail::destroy(std::launder(reinterpret_cast<T*>(bytes_.data())));
  }

 private:
  alignas(T) std::array<std::byte, sizeof(T)> bytes_;
};

/// Before construction: leaves no stale word for `check_relocatable` to take for a member's.
template <class T>
[[gnu::always_inline]] inline void prepare_for_destructor(void* place) noexcept {
  if constexpr (Destructs<T>) {
    if (destructor_does_nothing<T>()) return;
    std::memset(place, 0, sizeof(T));
    asm volatile("" : : "r"(place) : "memory");  // GCC drops stores that come before a constructor.
  }
}

template <class T>
[[gnu::always_inline]] inline Ref<T> with_destructor(Ref<T> object) {
  if constexpr (Destructs<T>) {
    if (!object || destructor_does_nothing<T>()) return object;
    abi::check_relocatable(Raw::word(object));
    try {
      abi::add_cleanup(abi::Timing::phantom, Raw::word(object), std::make_unique<Destruction<T>>());
    } catch (...) {
      detail::destroy(&*object);
      throw;
    }
  }
  return object;
}

}  // namespace tessera::inline v1::inline TESSERA_VARIANT::detail
