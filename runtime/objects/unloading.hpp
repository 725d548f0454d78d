// Freeing the types that have been released and have no objects. docs/architecture.md has the
// argument.
//
// 1. Releasing a type stamps it with the time on a clock that the process's heaps share.
// 2. A collection that traces a whole heap is a survey. It stamps the released type of each object
//    that it keeps, and by its end has overwritten the headers of all that it does not.
// 3. So a type whose stamp is older than the start of a heap's last survey is in none of that
//    heap's headers, living or dead. That is the invariant `loaded-types`.
// 4. When that holds of every heap, and no type derives from it, the type is unloaded.
#pragma once

#include <atomic>
#include <cstdint>

#include "os/process.hpp"
#include "runtime/objects/types.hpp"

namespace tessera::runtime {

/// Relaxed: a release that comes before a survey is ordered by the clock, and a later one may be
/// missed.
inline bool is_released(const Type& type) {
  return __atomic_load_n(&type.is_released, __ATOMIC_RELAXED);
}

[[gnu::cold]] void stamp_type(const Type& type) noexcept;

/// For each object that a survey keeps.
[[gnu::always_inline]] inline void keep_type(const Type& type) {
  if (is_released(type)) [[unlikely]] {
    stamp_type(type);
  }
}

/// One heap's say in what may be unloaded.
class TypeSurveys {
 public:
  /// For a heap that is still empty. Throws std::system_error.
  TypeSurveys();
  TypeSurveys(const TypeSurveys&) = delete;
  TypeSurveys& operator=(const TypeSurveys&) = delete;
  ~TypeSurveys() { withdraw(); }

  /// In the pause that takes the snapshot. A survey that has not ended is abandoned.
  void begin() noexcept;
  /// When no header of an object that it did not keep is left, or is still being read.
  void end() noexcept { cleared_before_ = begun_at_; }
  /// When the heap's headers will never be read again.
  void withdraw() noexcept;

  /// Whether the last survey has found that no header names `type`.
  [[nodiscard]] bool has_cleared(const Type& type) const noexcept;
  /// How many types have been defined since a survey last began, or `forget_growth` was called.
  [[nodiscard]] std::uint64_t growth() const noexcept;
  void forget_growth() noexcept;

  /// How many have yet to withdraw.
  static std::size_t count(const os::ProcessLock& lock) noexcept;
  /// A type that was last needed before this time is in no heap.
  static std::uint64_t horizon(const os::ProcessLock& lock) noexcept;
  /// For a forked child, which never reads its parent's heaps.
  static void withdraw_all(const os::ProcessLock& lock) noexcept;

 private:
  TypeSurveys* next_ = nullptr;
  std::uint64_t begun_at_ = 0;
  std::atomic<std::uint64_t> cleared_before_{0};
  std::atomic<std::uint64_t> defined_before_{0};
};

/// `on_unload`, if there is one, is called with the type's data once it has gone.
void release_type(const DynamicType& type, void (*on_unload)(void* data)) noexcept;

/// Looks at a few released types, and unloads those that it may. Returns false if none was left to
/// look at. It runs code of the host's, so it is not for use in a pause.
bool unload_some_types() noexcept;
inline void unload_types() noexcept {
  while (unload_some_types()) {
  }
}

/// Counts of the process's dynamic types, from its start.
struct TypeTotals {
  std::atomic<std::uint64_t> defined{0};
  std::atomic<std::uint64_t> released{0};
  std::atomic<std::uint64_t> unloaded{0};

  /// Released, and still loaded.
  [[nodiscard]] std::uint64_t waiting() const {
    const std::uint64_t gone = unloaded;
    return released - gone;
  }
};
[[gnu::visibility("hidden")]] extern constinit TypeTotals type_totals;

}  // namespace tessera::runtime
