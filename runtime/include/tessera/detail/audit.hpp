// Finds a Field that is missing from its type's `fields`. A checked build audits every object, and
// any other the first of each type, which is always made on a slow path.
#pragma once

#include <atomic>

#include "tessera/detail/abi.hpp"
#include "tessera/detail/layout.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT::detail {

/// For a Field's constructor, in a build that is not checked.
[[gnu::always_inline]] inline void audit_field(const barriers::Word* slot) noexcept {
  if (abi::tessera_auditing_v1 != abi::Auditing::no && abi::is_forgotten(slot))
    abi::name_forgotten(slot);
}

enum class Audited : bool { never, perhaps };

/// Lets the compiler drop that test from the constructors that it inlines after this.
[[gnu::always_inline]] inline void assume_no_audit() noexcept {
#ifdef __OPTIMIZE__
  if (abi::tessera_auditing_v1 != abi::Auditing::no) __builtin_unreachable();
#endif
}

template <class T>
inline constinit std::atomic<bool> was_audited{false};

/// A type with no list has been shown to have no Fields when it was compiled.
template <class T>
[[gnu::always_inline]] inline bool needs_audit() noexcept {
  // Relaxed: a second audit does no harm.
  return !checked &&
         (ListsFields<T> || Repeats<T>)&&!was_audited<T>.load(std::memory_order_relaxed);
}

/// Surrounds the construction of a T, or of some Ts, in `object`.
template <class T>
class Audit {
 public:
  explicit Audit(barriers::Word object) noexcept : is_wanted_(needs_audit<T>()) {
    if (is_wanted_) abi::begin_audit(object);
  }
  Audit(const Audit&) = delete;
  Audit& operator=(const Audit&) = delete;
  ~Audit() {
    if (!is_wanted_) return;
    abi::end_audit();
    was_audited<T>.store(true, std::memory_order_relaxed);
  }

 private:
  bool is_wanted_;
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT::detail
