#include "runtime/collectors/pacer.hpp"

namespace tessera::runtime {
namespace {

/// However little room is left, a thread may allocate this much for each slice that it loses.
constexpr std::size_t least_per_slice = 8 * kib;
constexpr int most_credit_slices = 4;  ///< Time not spent allocating pays for a short burst only.
constexpr int most_debt_slices = 10;   ///< Bounds the delay of one allocation.
constexpr os::Duration timer_slack = std::chrono::microseconds(50);  ///< A sleep's usual overrun.

}  // namespace

std::size_t Pacer::admit(MutatorThread& thread, std::size_t least, std::size_t wanted, Pace pace,
                         GoOn is_racing) {
  TESSERA_ASSERT("least-is-within-wanted", least <= wanted);
  const os::Instant now = os::Clock::now();
  const double slice = os::seconds(slice_);
  const double per_byte = std::min(pace.seconds_per_byte, slice / least_per_slice);
  if (per_byte * real(wanted) > slice && thread.is_paced) {
    wanted = std::max(least, barriers::round_to_words(static_cast<std::size_t>(slice / per_byte)));
  }

  const os::Duration cost = duration_of(per_byte * real(wanted));
  // Each of a crowd must wait its turn, or together they would go as fast as they liked.
  const os::Duration most_debt = most_debt_slices * slice_;
  const os::Duration longest =
      std::max(most_debt, in_slices_.load() * std::clamp(cost, 2 * slice_, most_debt));
  os::Instant paid = paid_until_;
  os::Instant due;
  do {
    due = std::clamp(paid, now - most_credit_slices * slice_, now + longest) + cost;
  } while (!paid_until_.compare_exchange_weak(paid, due));
  if (!thread.is_paced) return wanted;

  // What one allocation does not pay, later ones do. But for an object that there is no room for,
  // even the rest of the cycle is better than what would follow.
  if (pace.has_room || least <= least_per_slice) due = std::min(due, now + longest);
  while (os::Clock::now() < due && is_racing()) take_slice(thread, due);
  return wanted;
}

void Pacer::take_slice(MutatorThread& thread, os::Instant end) {
  const DelayScope delay(thread.delays, &Delays::pacing);
  const std::uint64_t releases = releases_;
  const std::ptrdiff_t crowd = ++in_slices_;
  const os::Instant start = os::Clock::now();
  const os::Instant help_end = std::min(end, start + slice_);
  {
    const DelayScope helping(thread.delays, &Delays::helping);
    collector_.help(thread, [&] { return !thread.is_wanted() && os::Clock::now() < help_end; });
  }
  os::Instant now = os::Clock::now();
  helped_ += (now - start).count();
  // A crowd that woke after every slice would leave the collector no core.
  const std::ptrdiff_t slices = 1 + crowd / static_cast<std::ptrdiff_t>(2 * heap_.gang.limit());
  if (now < help_end - timer_slack && !thread.is_wanted()) {
    const SafeScope safe(heap_.safepoints, thread);
    released_.await_until([&] { return releases_ != releases; },
                          std::min(end, start + slices * slice_) - timer_slack);
    now = os::Clock::now();
  }
  --in_slices_;
  charge(now - start);
  heap_.safepoints.serve(thread);
}

}  // namespace tessera::runtime
