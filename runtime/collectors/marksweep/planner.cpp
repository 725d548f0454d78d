#include "runtime/collectors/marksweep/planner.hpp"

#include "runtime/policy/spare_room.hpp"

namespace tessera::runtime::marksweep {
namespace {

/// What a protected page's first write costs the program.
constexpr double fault_seconds = 1e-6;

/// A major collection begins when old objects have taken this part of the spare room.
constexpr std::size_t trigger_divisor = 2;
/// This part of it is kept for what is promoted during a cycle.
constexpr std::size_t reserve_divisor = 6;
/// The young objects have at least this part of it, even while a cycle runs late.
constexpr std::size_t least_budget_divisor = 6;

}  // namespace

double Planner::full_seconds(Amount old) const {
  return fixed_seconds_ + seconds_per_byte_.get() * real(old.scanned);
}

std::size_t Planner::trigger() const { return live_ + (capacity() - live_) / trigger_divisor; }

bool Planner::is_full_bearable(Amount old, const Wishes& wishes) const {
  return full_seconds(old) < os::seconds(wishes.pause) / 2;
}

void Planner::learn_pause(const Report& report) {
  constexpr std::size_t telling_bytes = 256 * kib;  // A shorter marking is all cache misses.
  if (report.scanned >= telling_bytes)
    seconds_per_byte_.add(os::seconds(report.marking), real(report.scanned));
  fixed_seconds_ = os::seconds(report.pause - report.marking - report.protecting);
  allocation_rate_.add(real(report.allocated), os::seconds(report.running));
  has_filled_floor_ |= report.old.total() + report.allocated >= floor_;
}

void Planner::learn_young(const Report& report, const Wishes& wishes) {
  learn_pause(report);
  ++young_collections_;
  allocated_ += report.allocated;
  promoted_in_cycle_ += report.promoted;
  surviving_sixteenths_ =
      1 + 15 * std::min(report.promoted, report.allocated) / (report.allocated + 1);

  // The part of the pause that a later one would have had to do as well.
  const double repeated =
      os::seconds(report.pause) - seconds_per_byte_.get() * real(report.promoted);
  bound_budgets(report, repeated, wishes);
  judge_young(report, repeated, wishes);
}

void Planner::bound_budgets(const Report& report, double repeated, const Wishes& wishes) {
  // Everything may survive the next one. Even then it should keep the goal, or be a small part of
  // a full one. But the work that more frequent pauses would only repeat gets at most half the
  // time.
  constexpr double share_of_full = 1.0 / 8;
  const double allowed =
      std::max(os::seconds(wishes.pause), share_of_full * full_seconds(report.old));
  young_work_.add(os::seconds(report.marking + report.protecting), real(report.allocated));
  shortest_budget_ = static_cast<std::size_t>(std::max(0.0, allocation_rate_.get() * repeated));
  longest_budget_ = std::max(
      least_spare,
      static_cast<std::size_t>(allowed / std::max(seconds_per_byte_.get(), young_work_.get())));
  paced_budget_ = std::max(least_spare, static_cast<std::size_t>(os::seconds(wishes.pause) / 2 /
                                                                 seconds_per_byte_.get()));
}

void Planner::judge_young(const Report& report, double repeated, const Wishes& wishes) {
  const double full = full_seconds(report.old);
  // What is promoted brings the next major collection nearer.
  constexpr double cycle_share = 0.2;  // Of a cycle's work, that the program feels.
  const double majors = real(trigger_divisor * report.promoted) / real(spare_);
  const double faults = fault_seconds * real(report.protected_pages);
  young_cost_.add(os::seconds(report.pause) + faults +
                      (is_full_short(report.old, wishes) ? 1 : cycle_share) * majors * full,
                  real(report.allocated));
  young_overhead_.add(repeated + faults, real(report.allocated));
  constexpr std::size_t fair_trial = 3;
  constexpr std::size_t long_success = 16;
  constexpr std::size_t longest_abstinence = 32;
  constexpr double nearly = 0.75;
  if (++young_trials_ == long_success) next_abstinence_ = 2;
  // In doubt, the shorter pauses win.
  constexpr double margin = 1.3;
  if (young_trials_ < fair_trial || young_cost_.get() <= margin * full / real(spare_)) return;
  // A program that writes all over its old objects would pay too much for short pauses.
  constexpr double ruinous = 4;
  young_is_futile_ = young_overhead_.get() * real(report.allocated) > nearly * full ||
                     young_overhead_.get() > ruinous * full / real(spare_);
  if (!young_is_futile_ && !is_full_bearable(report.old, wishes)) return;
  fulls_to_go_ =
      std::exchange(next_abstinence_, std::min(2 * next_abstinence_, longest_abstinence));
  young_trials_ = 0;
  young_cost_ = young_overhead_ = Rate();
}

void Planner::learn_major(const Report& report, bool was_concurrent, const Wishes& wishes) {
  if (!was_concurrent) learn_pause(report);
  if (fulls_to_go_ != 0) --fulls_to_go_;
  young_collections_ = allocated_ = 0;
  finalizers_ = report.finalizers;
  live_ = report.old.total();
  uses_cycles_ = !is_full_short(report.old, wishes);

  // These programs were sized for libgc, so its own rule, which its divisor sets, is a ceiling.
  constexpr std::size_t atomic_discount = 4;
  const std::size_t ceiling =
      (2 * report.old.scanned + report.old.atomic / atomic_discount + report.root_bytes) /
      wishes.space_divisor;
  const double in_flight = allocation_rate_.get() * full_seconds(report.old);
  // Fragments take about half of the least room, and more than the most buys little time.
  constexpr RoomRule rule{.time_price = 16, .least_share = 1.0 / 5, .most_share = 3};
  const auto worthwhile = static_cast<std::size_t>(spare_room(real(live_), in_flight, rule));
  spare_ = least_spare + (wishes.grows ? std::min(worthwhile, ceiling) : 0);
  // A cycle also keeps what was promoted while it ran. Unless it found the heap only growing, most
  // of that has replaced older data, and to make room for it would make the next cycle longer
  // still.
  constexpr std::size_t little_divisor = 16;
  if (was_concurrent && live_ + old_at_cycle_ / little_divisor < old_at_cycle_ + promoted_in_cycle_)
    spare_ -= std::min(promoted_in_cycle_, spare_) / 2;
  // A live set that has fallen often rises again, and the memory is there already.
  std::shift_right(capacities_.begin(), capacities_.end(), 1);
  capacities_.front() = live_ + spare_;
  spare_ = std::ranges::max(capacities_) - live_;
  if (live_ < wishes.most_bytes) {
    // Near the limit, some room is left for the spans' unused parts.
    spare_ = std::min(spare_, std::max((wishes.most_bytes - live_) / 4 * 3, os::page_bytes));
  }
}

std::size_t Planner::budget(Amount old, bool is_young, const Wishes& wishes) const {
  if (wishes.fixed_budget != 0) return wishes.fixed_budget;
  const std::size_t reserve = is_young && uses_cycles_ ? spare_ / reserve_divisor : 0;
  const std::size_t room = capacity() - std::min(capacity(), old.total() + reserve);
  std::size_t bytes = std::max(room, spare_ / least_budget_divisor);
  const std::size_t shortest = std::min(bytes, shortest_budget_);
  if (is_young && has_filled_floor_) {
    bytes = std::min(bytes, longest_budget_);
    // A cycle should not begin long after it is due.
    if (uses_cycles_ && old.total() < trigger())
      bytes = std::min(bytes, (trigger() - old.total()) * 16 / surviving_sixteenths_ + reserve);
  }
  if (is_young && is_behind(old)) {
    // The further the heap has outgrown its size, the more of the time goes to ending the cycle.
    constexpr std::size_t most_halvings = 2;
    const std::size_t excess = old.total() - std::min(old.total(), capacity());
    bytes =
        std::min(bytes, paced_budget_ >> std::min(most_halvings, divide_up(2 * excess, spare_)));
  }
  return std::max({bytes, shortest, wishes.least_budget});
}

bool Planner::prefers_young(Amount old, const Wishes& wishes) const {
  return fulls_to_go_ == 0 || !(young_is_futile_ || is_full_bearable(old, wishes));
}

bool Planner::is_major_due(Amount old, std::size_t finalizers, const Wishes& wishes) const {
  // Old garbage that nothing pushes out may still hold descriptors, or have links to be cleared.
  constexpr std::size_t turnovers = 32;
  // A program that is building up a stock of finalizers does not need them run.
  const std::size_t usual_finalizers = finalizers_ + finalizers_ / 2;
  const std::size_t native =
      (finalizers - std::min(finalizers, usual_finalizers)) * wishes.bytes_per_finalizer;
  return old.total() + native >= trigger() || allocated_ >= turnovers * capacity() ||
         young_collections_ >= wishes.most_young;
}

bool Planner::is_full_short(Amount old, const Wishes& wishes) const {
  constexpr double share_of_goal = 0.2;  // About what a cycle's extra pauses come to.
  return full_seconds(old) < share_of_goal * os::seconds(wishes.pause);
}

std::size_t Planner::retained_bytes() const {
  constexpr std::size_t slack_divisor = 4;  // For the unused parts of spans.
  return capacity() + capacity() / slack_divisor + 2 * first_spare;
}

}  // namespace tessera::runtime::marksweep
