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
constexpr double overgrowth = 1.25;             ///< Of what a cycle left, whatever the soft limit.
constexpr double least_eden_share = 1.0 / 8;    ///< Of the room, or cycles would never stop.
constexpr double rate_memory_seconds = 0.1;     ///< A shorter lull says little about the rate.
constexpr double most_speed_up = 4;  ///< Of the present rate, which a cycle is started in time for.
// The heap's size is reviewed after this share of the live set is allocated, or in this long.
constexpr double look_share = 1.0 / 32;
constexpr double look_seconds = 0.01;
constexpr double lead_in_looks = 1.5;  ///< What is committed ahead, since a review may be late.

/// By the soft limit, and by what the machine can spare.
std::size_t allowed_regions(const HeapParts& heap) {
  return std::min(heap.space.service.limit(), heap.options.soft_heap / heap.options.region);
}

}  // namespace

Director::Director(const HeapParts& heap, const Pacer& pacer)
    : heap_(heap),
      space_(heap.space),
      pacer_(pacer),
      uses_all_workers_(heap.gang.merited({}) == heap.gang.limit()),
      capacity_(heap.options, heap.space.topology.homes().size()) {
  progress_[young].start = os::Clock::now();
  progress_[young].expected_seconds = young_seconds_.padded();
  resize();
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

bool Director::is_overdue() const {
  return look_at_ == no_look && real(space_.used_bytes()) > last_capacity_;
}

Pacer::Pace Director::pace(std::size_t bytes) const {
  const os::Instant now = os::Clock::now();
  const Progress& race = progress_[young];
  const double left = std::max(race.is_on     ? race.seconds_left(now)
                               : is_overdue() ? race.expected_seconds.load()
                                              : 0,
                               promoted_share_ * progress_[old].seconds_left(now));
  const double room = headroom();
  const double slack = overrun_ceiling(last_capacity_) - real(space_.used_bytes());
  return {runtime::pace(std::min(room, slack), left), room >= real(bytes)};
}

/// The average over cycles is no guide to a program that has slowed down, since that has few.
void Director::measure_rate() {
  const os::Instant now = os::Clock::now();
  const os::Duration since = now - measured_.time;
  if (since <= os::Duration()) return;
  const double seconds = pacer_.unpaced_seconds(since, measured_.lost);
  const std::uint64_t allocated = allocated_;
  present_rate_ = std::lerp(real(allocated - measured_.allocated) / seconds, present_rate_,
                            std::exp(-os::seconds(since) / rate_memory_seconds));
  measured_.time = now;
  measured_.allocated = allocated;
}

void Director::resize() {
  measure_rate();
  capacity_.expect_concurrent(
      present_rate_ * (young_cost_.mean() + old_.promoted_share() * old_cost_.get() * live()));
  const double bytes = capacity();
  last_capacity_ = std::max(bytes, used_at_end_ + real(heap_.options.young));
  // Room that a burst has earned is not committed until the program is on its way to using it.
  const double soon = real(space_.used_bytes()) + lead_in_looks * until_next_look();
  const double expected = std::min(bytes, std::max(soon, real(space_.committed_bytes())));
  space_.service.expect(space_.geometry.regions_for(static_cast<std::size_t>(expected)));
}

double Director::until_next_look() const {
  return std::max({look_share * live(), look_seconds * present_rate_,
                   2 * real(space_.geometry.region_bytes())});
}

double Director::wanted_capacity() const {
  // A small live set still needs room for what is allocated during a cycle.
  const double racing =
      std::min(cycles_of_capacity * present_rate_ * young_seconds_.mean(), most_racing_bytes);
  const std::size_t spare = allowed_regions(heap_);
  const std::size_t by_live = capacity_.regions_for(
      space_.geometry.regions_for(static_cast<std::size_t>(live())), spare, space_.frames.limit());
  return std::max(real(space_.geometry.bytes_of(by_live)),
                  std::min(live() + racing, real(space_.geometry.bytes_of(spare))));
}

/// A heap that is over what it should be goes on growing until an old cycle has shown what is live.
double Director::capacity() const {
  const double allowed = real(space_.geometry.bytes_of(allowed_regions(heap_)));
  const double overgrown = std::min(used_at_end_ + capacity_.spare_for(used_at_end_) / 2,
                                    std::max(allowed, overgrowth * used_at_end_));
  return std::min(std::max(wanted_capacity(), overgrown),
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
          .rate = std::clamp(rate_.padded(), present_rate_, most_speed_up * present_rate_),
          .young_seconds = young_seconds_.padded(),
          .cycles = cycles_};
}

std::optional<std::string_view> Director::due() {
  for (;;) {
    const std::uint64_t seen = allocated_;
    resize();
    const Gauges heap = gauges();
    if (const auto rule = due_rule(heap)) return rule;
    look_at_ = seen + 1 +
               static_cast<std::uint64_t>(
                   std::min({until_warm_up(heap), until_allocation_rate(heap), until_next_look()}));
    if (allocated_ < look_at_) return std::nullopt;
  }
}

bool Director::old_is_due() const {
  const double bytes = old_bytes();
  const double young_bytes = std::max(0.0, real(space_.used_bytes()) - bytes);
  return bytes > 0 &&
         bytes >= old_.threshold({bytes, wanted_capacity(), real(allocated_ - allocated_at_major_),
                                  young_bytes,
                                  cycles_of_young_room * present_rate_ * young_seconds_.mean()});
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
  // The cycle takes the holes away, and they count as used until it has found them again.
  last_capacity_ += real(space_.holes(Generation::young).bytes() +
                         (major ? space_.holes(Generation::old).bytes() : 0));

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
  const os::Duration helped = pacer_.helped() - helped_at_start_[index(generation)];
  const double unhelped = os::seconds(elapsed + helped);
  const double bytes = old_bytes();
  race.is_on = false;
  if (generation == Generation::young) {
    ++cycles_;
    pinned_young_ = real(heap_.pinning.amount(Generation::young).bytes);
    young_seconds_.add(unhelped);
    young_work_.add(os::seconds(work));
    young_cost_.add(os::seconds(work + helped));
    grown_ += std::max(0.0, bytes - old_at_end_);
  } else {
    old_.on_cycle_end(unhelped);
    old_cost_.add(os::seconds(work + helped), old_live_);
    old_.on_reclaimed(bytes, old_live_);
  }
  old_at_end_ = bytes;
  // What has been allocated since the young snapshot is mostly garbage, so it does not count.
  used_at_end_ =
      std::max(bytes, real(space_.used_bytes()) - real(allocated_ - allocated_at_start_));
  resize();
  space_.service.wake();
}

}  // namespace tessera::runtime::concurrent
