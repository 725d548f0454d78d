#include "runtime/collectors/concurrent/director.hpp"

namespace tessera::runtime::concurrent {
namespace {

constexpr auto no_look = std::numeric_limits<std::uint64_t>::max();
constexpr std::size_t young = index(Generation::young);
constexpr std::size_t old = index(Generation::old);

constexpr std::size_t frames_per_kept = 48;  ///< One in so many is left for relocation to start in.
constexpr double cycles_of_capacity = 6;     ///< Of allocation, so that cycles are mostly apart.
constexpr double most_racing_bytes = 64 * mib;  ///< Beyond this, only live data earns room.
constexpr double cycles_of_young_room = 3;      ///< Of allocation, which old objects must leave.
constexpr double overgrowth = 1.25;             ///< Of what a cycle left, so the next can wait.
constexpr double least_eden_share = 1.0 / 8;    ///< Of the room, or cycles would never stop.
constexpr double charged_share = 0.25;          ///< Of a cycle's time, since the program runs on.

}  // namespace

Director::Director(const HeapParts& heap, const Pacer& pacer)
    : heap_(heap),
      space_(heap.space),
      pacer_(pacer),
      uses_all_workers_(heap.gang.merited({}) == heap.gang.limit()),
      capacity_(heap.options, heap.space.topology.homes().size()) {
  progress_[young].start = os::Clock::now();
  space_.service.expect(capacity_.regions_for(0));
}

bool Director::on_allocation(std::size_t bytes) {
  return (allocated_ += bytes) >= look_at_ && look_at_.exchange(no_look) != no_look;
}

/// What is free, less a little for relocation to start with.
double Director::headroom() const {
  const Geometry& geometry = space_.geometry;
  const std::size_t frames = space_.frames.limit();
  const std::size_t kept = 1 + frames / frames_per_kept + heap_.references.regions_for_finalizers();
  const double hard = real(geometry.bytes_of(frames - std::min(frames, kept)));
  return std::min(hard, paced_ceiling(heap_.options.soft_heap, live())) - real(space_.used_bytes());
}

Pacer::Pace Director::pace(std::size_t bytes) const {
  const os::Instant now = os::Clock::now();
  const double left = std::max(progress_[young].seconds_left(now),
                               promoted_share_ * progress_[old].seconds_left(now));
  const double room = headroom();
  return {runtime::pace(room, left), room >= real(bytes)};
}

double Director::wanted_capacity() const {
  // A small live set still needs room for what is allocated during a cycle.
  const double racing =
      std::min(cycles_of_capacity * rate_.mean() * young_seconds_.mean(), most_racing_bytes);
  const std::size_t spare =
      std::min(space_.service.limit(), heap_.options.soft_heap / heap_.options.region);
  const std::size_t by_live = capacity_.regions_for(
      space_.geometry.regions_for(static_cast<std::size_t>(live())), spare, space_.frames.limit());
  return std::max(real(space_.geometry.bytes_of(by_live)),
                  std::min(live() + racing, real(space_.geometry.bytes_of(spare))));
}

/// A heap that is over what it should be goes on growing until an old cycle has shown what is live.
double Director::capacity() const {
  return std::min(std::max(wanted_capacity(), overgrowth * used_at_end_),
                  real(space_.geometry.bytes_of(space_.frames.limit())));
}

double Director::old_bytes() const {
  std::size_t regions = 0;
  bool is_old = false;  // Of the last region that was not a tail. Only kinds are safe to read here.
  space_.for_each_index([&](RegionIndex at) {
    if (const RegionKind kind = space_[at].kind; kind != RegionKind::large_tail)
      is_old = kind >= RegionKind::old;
    regions += is_old ? 1 : 0;
  });
  return std::max(0.0, real(space_.geometry.bytes_of(regions)) -
                           real(heap_.space.holes(Generation::old).bytes()));
}

Gauges Director::gauges() const {
  const double bytes = capacity();
  return {.capacity = bytes,
          .used = real(space_.used_bytes()),
          .allocated = real(allocated_ - allocated_at_start_),
          .least_eden = std::max(real(space_.geometry.region_bytes()),
                                 least_eden_share * (bytes - used_at_end_)),
          .fixed_eden = real(heap_.options.young),
          .rate = rate_.padded(),
          .young_seconds = young_seconds_.padded(),
          .cycles = cycles_};
}

std::optional<std::string_view> Director::due() {
  for (;;) {
    const std::uint64_t seen = allocated_;
    const Gauges heap = gauges();
    if (const auto rule = due_rule(heap)) return rule;
    look_at_ =
        seen + 1 +
        static_cast<std::uint64_t>(std::min(until_warm_up(heap), until_allocation_rate(heap)));
    if (allocated_ < look_at_) return std::nullopt;
  }
}

bool Director::old_is_due() const {
  const double bytes = old_bytes();
  const double young_bytes = std::max(0.0, real(space_.used_bytes()) - bytes);
  return bytes > 0 &&
         bytes >= old_.threshold({bytes, wanted_capacity(), real(allocated_ - allocated_at_major_),
                                  young_bytes,
                                  cycles_of_young_room * rate_.mean() * young_seconds_.mean()});
}

std::size_t Director::workers(bool hurried) const {
  const std::size_t limit = heap_.gang.limit();
  if (uses_all_workers_) return limit;
  // A worker that takes a mutator's core stalls it for a whole time slice.
  const std::size_t shared = heap_.options.gc_cpus.empty() ? heap_.safepoints.attached() : 0;
  const std::size_t spare = std::max<std::size_t>(1, limit - std::min(limit, shared));
  if (hurried) return std::max(spare, limit - 1);
  const double work = young_work_.padded() * (progress_[old].is_on ? 2 : 1);
  return workers_needed(
      work, (capacity() - real(space_.used_bytes())) / std::max(rate_.padded(), 1.0), spare);
}

void Director::on_start(bool major) {
  const os::Instant now = os::Clock::now();
  const os::Duration since = now - progress_[young].start.load();
  const double seconds = pacer_.unpaced_seconds(since, lost_at_start_);
  const double allocated = real(allocated_ - std::exchange(allocated_at_start_, allocated_));
  const double bytes = old_bytes();
  rate_.add(allocated / seconds);
  old_.on_growth(allocated, std::exchange(grown_, 0), 0, seconds);
  promoted_share_ = old_.promoted_share();
  look_at_ = no_look;

  for (std::size_t race = young; race <= (major ? old : young); ++race) {
    progress_[race].start = now;
    progress_[race].expected_seconds =
        race == young ? young_seconds_.padded() : old_.cycle_seconds(bytes);
    progress_[race].is_on = true;
    helped_at_start_[race] = pacer_.helped();
  }
  if (major) {
    allocated_at_major_ = allocated_;
    old_.on_cycle_start(bytes);
  }
}

void Director::on_end(Generation generation, os::Duration work) {
  Progress& race = progress_[index(generation)];
  const os::Instant now = os::Clock::now();
  const os::Duration elapsed = now - race.start.load();
  const double unhelped =
      os::seconds(elapsed + pacer_.helped() - helped_at_start_[index(generation)]);
  const double bytes = old_bytes();
  race.is_on = false;
  if (generation == Generation::young) {
    ++cycles_;
    pinned_young_ = real(heap_.pinning.amount(Generation::young).bytes);
    young_seconds_.add(unhelped);
    young_work_.add(os::seconds(work));
    capacity_.learn(share_of(elapsed, charged_share), now - std::exchange(last_young_end_, now));
    grown_ += std::max(0.0, bytes - old_at_end_);
  } else {
    old_.on_cycle_end(unhelped);
    old_.on_reclaimed(bytes, old_live_);
  }
  old_at_end_ = bytes;
  // What has been allocated since the young snapshot is mostly garbage, so it does not count.
  used_at_end_ =
      std::max(bytes, real(space_.used_bytes()) - real(allocated_ - allocated_at_start_));
  space_.service.expect(space_.geometry.regions_for(static_cast<std::size_t>(capacity())));
  space_.service.wake();
}

}  // namespace tessera::runtime::concurrent
