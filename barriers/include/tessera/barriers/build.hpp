// Which parts of the barriers a piece of code was compiled with.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tessera::inline v1::barriers {

struct Build {
  /// Whether the code can run under a collector whose threads use slots while it does.
  [[nodiscard]] constexpr bool shares_slots() const noexcept { return load || snapshot; }

  bool load = true;      ///< Heals stale references.
  bool card = true;      ///< Remembers young references in old objects.
  bool snapshot = true;  ///< Reports stores to a concurrent cycle.
  bool counts_paths = false;
};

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
