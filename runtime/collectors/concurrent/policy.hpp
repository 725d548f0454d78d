// The concurrent collector's rules, as functions of plain numbers. Sizes are in bytes and times in
// seconds.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/memory/address.hpp"
#include "runtime/policy/rates.hpp"

namespace tessera::runtime::concurrent {

/// What the rules for starting a cycle go by.
struct Gauges {
  double capacity = 0;
  double used = 0;
  double allocated = 0;  ///< Since the last young cycle started.
  double least_eden = 0;
  double fixed_eden = 0;  ///< Or zero.
  double rate = 0;        ///< Of allocation, erring high.
  double young_seconds = 0;
  std::size_t cycles = 0;
};

inline constexpr double never = std::numeric_limits<double>::infinity();
inline constexpr std::size_t warm_up_cycles = 3;   ///< Enough for an average and its deviation.
inline constexpr double warm_up_share = 1.0 / 8;   ///< Of the capacity, allocated before each.
inline constexpr double usable_share = 15.0 / 16;  ///< Of the capacity. The rest is for bursts.
inline constexpr double slow_cycle_margin = 1.5;   ///< Running out costs more than starting early.

// The rules give how much more may be allocated before they start a young cycle.

/// Cycles come early until there are some to learn from.
inline double until_warm_up(const Gauges& heap) {
  if (heap.cycles >= warm_up_cycles || heap.fixed_eden != 0) return never;
  return std::max(warm_up_share * heap.capacity, heap.least_eden) - heap.allocated;
}

/// A cycle starts when what is free would only just outlast it.
inline double until_allocation_rate(const Gauges& heap) {
  if (heap.fixed_eden != 0) return heap.fixed_eden - heap.allocated;
  const double spare =
      usable_share * heap.capacity - heap.used - slow_cycle_margin * heap.rate * heap.young_seconds;
  return std::max(spare, heap.least_eden - heap.allocated);
}

/// The name of a rule that starts a cycle now.
inline std::optional<std::string_view> due_rule(const Gauges& heap) {
  if (until_allocation_rate(heap) <= 0) return "allocation rate";
  if (until_warm_up(heap) <= 0) return "warm-up";
  return std::nullopt;
}

/// The size that pacing keeps a heap under when a cycle is late, as when many threads allocate and
/// the collector's are short of a core.
inline double overrun_ceiling(double capacity) {
  constexpr double least_overrun = 48 * mib;  // Some tens of milliseconds for the fastest thread.
  return capacity + std::max(capacity / 4, least_overrun);
}

struct Marked {
  RegionIndex region;
  std::size_t live;
  std::size_t table_bytes;  ///< For its forwarding.
};

/// Sorts `regions` emptiest first, and returns how many of them to empty: those with at most
/// `most_live`, while their forwarding tables fit in `table_budget`.
inline std::size_t choose_relocation_set(std::span<Marked> regions, std::size_t most_live,
                                         std::size_t table_budget) {
  std::ranges::sort(regions, {}, &Marked::live);
  std::size_t count = 0;
  for (; count < regions.size() && regions[count].live <= most_live &&
         regions[count].table_bytes <= table_budget;
       ++count) {
    table_budget -= regions[count].table_bytes;
  }
  return count;
}

}  // namespace tessera::runtime::concurrent
