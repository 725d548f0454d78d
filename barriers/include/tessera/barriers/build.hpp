// Which parts of the barriers a piece of code was compiled with.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

// The API passes the standard library's strings and containers, which each of these lays out in its
// own way. Making a heap or entering one takes a Build, so with a tag in that name, code fails to
// link with a library that was compiled otherwise, and the linker's message gives the reason.
#if defined(_LIBCPP_VERSION)
#define TESSERA_STANDARD_LIBRARY [[gnu::abi_tag("needs_tessera_built_with_libcxx")]]
#elif !_GLIBCXX_USE_CXX11_ABI
#define TESSERA_STANDARD_LIBRARY [[gnu::abi_tag("needs_tessera_built_with_the_old_string_abi")]]
#elif defined(_GLIBCXX_DEBUG)
#define TESSERA_STANDARD_LIBRARY [[gnu::abi_tag("needs_tessera_built_with_GLIBCXX_DEBUG")]]
#else
#define TESSERA_STANDARD_LIBRARY
#endif

namespace tessera::inline v1::barriers {

struct TESSERA_STANDARD_LIBRARY Build {
  /// Whether the code can run under a collector whose threads use slots while it does.
  [[nodiscard]] constexpr bool shares_slots() const noexcept { return load || snapshot; }

  bool load = true;      ///< Heals stale references.
  bool card = true;      ///< Remembers young references in old objects.
  bool snapshot = true;  ///< Reports stores to a concurrent cycle.
  bool counts_paths = false;
};

#undef TESSERA_STANDARD_LIBRARY

/// A fast path ends at its first test, a medium one stays inline, and a slow one calls the runtime.
enum class Path : std::uint8_t {
  load_fast,
  load_slow,
  store_fast,
  store_medium,
  store_slow,
  card_mark,  ///< Those of the medium paths that dirtied a card.
  poll_fast,
  poll_slow,
};
inline constexpr std::size_t path_count = 8;

extern "C" {
/// By all of the process's code that counts its paths. cmake/polls/as knows its name and layout.
inline constinit std::array<std::atomic<std::uint64_t>, path_count> tessera_paths_v1{};
}

template <Build build>
[[gnu::always_inline]] inline void count(Path path) noexcept {
  // Relaxed: the counts order nothing.
  if constexpr (build.counts_paths) {
    tessera_paths_v1[static_cast<std::size_t>(path)].fetch_add(1, std::memory_order_relaxed);
  }
}

}  // namespace tessera::inline v1::barriers
