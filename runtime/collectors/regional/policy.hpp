// The regional collector's rules, as functions of plain numbers. Sizes are in bytes and times in
// seconds.
#pragma once

#include <algorithm>
#include <cmath>

#include "os/clock.hpp"
#include "os/metadata.hpp"
#include "runtime/events/records.hpp"
#include "runtime/memory/address.hpp"
#include "runtime/policy/rates.hpp"

namespace tessera::runtime::regional {

struct Candidate {
  RegionIndex region;
  double live;
  double garbage;
  double seconds = 0;  ///< To evacuate it.

  [[nodiscard]] double efficiency() const { return garbage / seconds; }
};

struct CycleBalance {
  double seconds;    ///< What finding the garbage has cost.
  double reclaimed;  ///< In wholly dead regions.
  double needed;     ///< To be reclaimed even if that is slow.
  double tolerated;  ///< Garbage that is not worth a mixed phase.
  /// Dead space will be filled again, so a region that is not needed is taken only if it is sparse.
  bool refills = false;
};

/// A region this full is never evacuated.
inline constexpr double live_threshold = 0.85;
/// A region with more live is better filled again than evacuated.
inline constexpr double sparse_share = 0.25;
/// Of a pause's target: so little that eden may always have it, and cards need no refining.
inline constexpr double small_share = 1.0 / 8;

/// Sorts `regions` by garbage reclaimed per unit of time, and keeps those worth evacuating: as many
/// as are needed, and then each that yields more for its time than the whole cycle does.
/// Together they hold at most `most_live`. Each region goes to `judged(Candidate, SetVerdict)`.
template <class Judged>
void choose_candidates(os::Vector<Candidate>& regions, CycleBalance balance, double most_live,
                       Judged&& judged) {
  double found = balance.reclaimed;
  for (const Candidate& each : regions) found += each.garbage;
  std::erase_if(regions, [&](const Candidate& each) {
    const bool is_full = each.live > live_threshold * (each.live + each.garbage);
    if (is_full) judged(each, SetVerdict::too_full);
    return is_full;
  });
  std::ranges::sort(regions, std::greater(), &Candidate::efficiency);
  std::size_t count = 0;
  std::size_t needed = 0;
  double garbage = 0;
  SetVerdict of_the_rest = SetVerdict::does_not_pay;
  for (const Candidate& each : regions) {
    const double reclaimed = balance.reclaimed + garbage;
    const bool is_needed = reclaimed < balance.needed;
    const bool is_sparse = each.live <= sparse_share * (each.live + each.garbage);
    const bool pays =
        (!balance.refills || is_sparse) && each.efficiency() * balance.seconds > reclaimed;
    if (!is_needed && !pays) break;
    if ((most_live -= each.live) < 0) {
      of_the_rest = SetVerdict::no_room;
      break;
    }
    balance.seconds += each.seconds;
    garbage += each.garbage;
    needed += is_needed ? 1 : 0;
    ++count;
  }
  // Their sets take a scan of the whole generation, which costs about as much as marking it did.
  const bool repays_scan = needed != 0 || !balance.refills || garbage > found / 2;
  const bool is_worth_it = repays_scan && garbage > balance.tolerated;
  for (std::size_t rank = 0; rank < regions.size(); ++rank) {
    judged(regions[rank], rank >= count   ? of_the_rest
                          : !is_worth_it  ? SetVerdict::too_little_garbage
                          : rank < needed ? SetVerdict::needed
                                          : SetVerdict::pays);
  }
  regions.erase(regions.begin() + (is_worth_it ? static_cast<std::ptrdiff_t>(count) : 0),
                regions.end());
}

/// The average size of object below which a dense young region is copied, and not kept in place.
/// Copying sorts the objects by size, and uses up the old generation's free runs.
inline double most_copied_object_bytes(double in_runs, double eden_bytes, bool has_room) {
  constexpr double worth_sorting = 64;   // Several share a cache line.
  constexpr double worth_filling = 512;  // Larger ones cost much to copy, and free whole regions.
  return in_runs >= eden_bytes ? worth_filling : has_room ? worth_sorting : 0;
}

/// What the next pause would cost if it came now, beyond what no choice of its time can change.
struct EdenCosts {
  /// To evacuate an eden of 0, 1, 2... regions. The last entry is the largest eden allowed.
  os::Vector<double> by_regions{0, 0};
  double region_bytes = 1;
  double per_card = 0;
  double per_slot = 0;
  double allowance = 0;
  double per_weak_entry = 0;

  [[nodiscard]] double most_bytes() const { return real(by_regions.size() - 1) * region_bytes; }

  [[nodiscard]] bool is_spent(double eden_bytes, double cards, double slots,
                              double weak_entries = 0) const {
    if (eden_bytes >= most_bytes()) return true;
    const double regions = eden_bytes / region_bytes;
    const auto whole = static_cast<std::size_t>(regions);
    const double copying =
        std::lerp(by_regions[whole], by_regions[whole + 1], regions - real(whole));
    return copying + cards * per_card + slots * per_slot + weak_entries * per_weak_entry >=
           allowance;
  }
};

/// The part of a pause of `target` that eden may take, when an empty one would cost `fixed`. If the
/// part of that which no later pause will be rid of leaves little, the goal is lost anyway, and a
/// tiny eden would only lose throughput too.
inline double eden_allowance(double target, double fixed, double unavoidable) {
  return std::max({target - fixed, small_share * target, unavoidable / 3});
}

/// Chooses how old slots with young references are remembered. Dirtying a card costs the program
/// next to nothing, but scanning it reads 64 slots. Where stores are scattered it finds one, and
/// then listing each slot in the barrier's slow path is several times as fast.
class SlotListing {
 public:
  /// What was found on cards between two evacuations, and how long the pause spent on them. Time
  /// spent beside the program does not count, since listing would move that into the program.
  struct Cards {
    double count;
    double slots;
    double seconds;
  };

  /// Call after each evacuation, `seconds` after the last. Returns whether to list slots now.
  bool choose(const Cards& cards, double seconds) {
    if (pauses_left_ != 0) return --pauses_left_ != 0;
    const bool pays =
        cards.slots < most_slots_per_card * cards.count && cards.seconds > least_share * seconds;
    stint_ = pays ? std::clamp(2 * stint_, shortest_stint, longest_stint) : 0;
    pauses_left_ = stint_;
    return pays;
  }

 private:
  /// A card costs about as much as this many listed slots.
  static constexpr double most_slots_per_card = 3;
  /// Of the time. Every store to an old object gets slower, whatever it stores.
  static constexpr double least_share = 0.2;
  /// In evacuations. Only cards show whether they would do better, so they are tried in between.
  static constexpr unsigned shortest_stint = 4;
  static constexpr unsigned longest_stint = 32;

  unsigned stint_ = 0;
  unsigned pauses_left_ = 0;
};

/// How many threads should sweep the cards now: none while a pause could scan `cards` in a small
/// part of its `target`, and otherwise enough to keep up with the program.
inline std::size_t refinement_threads(double cards, double pause_seconds_per_card, double target,
                                      double cards_a_second, double sweep_seconds_per_card) {
  if (cards * pause_seconds_per_card < small_share * target) return 0;
  return workers_needed(cards_a_second * sweep_seconds_per_card, 1, 1024);
}

}  // namespace tessera::runtime::regional
