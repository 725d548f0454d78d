#include "runtime/collectors/regional/pacer.hpp"

#include "runtime/runtime.hpp"

namespace tessera::runtime::regional {
namespace {

/// However little room is left, a thread may allocate this much for each slice that it loses.
constexpr std::size_t least_per_slice = 8 * kib;

}  // namespace

Pacer::Pacer(Runtime& runtime, Cycle& cycle)
    : runtime_(runtime),
      cycle_(cycle),
      slice_(std::min<os::Duration>(runtime.options.pause / 20, std::chrono::microseconds(500))) {}

void Pacer::on_cycle_start(double expected_seconds) {
  cycle_start_ = os::Clock::now();
  expected_seconds_ = expected_seconds;
}

void Pacer::set_headroom(double bytes) { headroom_ = bytes; }

std::size_t Pacer::admit(MutatorThread& thread, std::size_t least, std::size_t wanted,
                         double share) {
  if (!cycle_.is_racing()) return wanted;
  os::Instant now = os::Clock::now();
  const double slice = os::seconds(slice_);
  const double left = seconds_left(expected_seconds_, os::seconds(now - cycle_start_));
  const double per_byte = std::min(share * pace(headroom_, left), slice / least_per_slice);
  if (per_byte * real(wanted) > slice) {
    wanted = std::max(least, barriers::round_to_words(static_cast<std::size_t>(slice / per_byte)));
  }
  const bool has_room = (headroom_ -= share * real(wanted)) >= 0;
  const os::Duration longest = 10 * slice_;

  // Time not spent allocating is credit, but only a little of it.
  const os::Duration cost = duration_of(per_byte * real(wanted));
  os::Instant paid = paid_until_;
  os::Instant due;
  do {
    due = std::clamp(paid, now - 4 * slice_, now + longest) + cost;
  } while (!paid_until_.compare_exchange_weak(paid, due));

  // What one allocation does not pay, later ones do. But for an object that there is no room for,
  // even the rest of the cycle is better than a full collection.
  if (has_room || least <= least_per_slice) due = std::min(due, now + longest);
  for (; now < due && cycle_.is_racing(); now = os::Clock::now()) {
    spend(thread, now, std::min(due, now + slice_));
    runtime_.safepoints.serve(thread);
  }
  return wanted;
}

void Pacer::spend(MutatorThread& thread, os::Instant start, os::Instant end) {
  const auto is_wanted = [&] { return (thread.flags & MutatorThread::requests) != 0; };
  cycle_.help([&] { return !is_wanted() && os::Clock::now() < end; });
  os::Instant now = os::Clock::now();
  helped_ += (now - start).count();
  if (now < end && !is_wanted()) {
    const SafeScope safe(runtime_.safepoints, thread);
    os::Notifier().await_until([] { return false; }, end);
    now = os::Clock::now();
  }
  lost_ += (now - start).count();
  runtime_.telemetry.update([&](Statistics& statistics) { statistics.paced += now - start; });
}

}  // namespace tessera::runtime::regional
