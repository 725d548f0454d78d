#include "runtime/collectors/regional/candidates.hpp"

namespace tessera::runtime::regional {

void Candidates::choose(const CycleBalance& balance) {
  const double slots_per_byte = slots_per_live_byte_.get();
  space_.for_each_region([&](RegionIndex at, const Region& region) {
    if (region.kind != RegionKind::old) return;
    const double live = real(region.live);
    const Candidate candidate{at, live, real(space_.geometry.region_bytes()) - live,
                              cost(live, live * slots_per_byte)};
    if (space_.open_old[region.node] == at) return report(candidate, SetVerdict::being_filled);
    regions_.push_back(candidate);
  });
  // Their sets should fit, but however wrong the estimate, a heap must be able to try.
  constexpr double set_share = 0.75;  // Of the limit. The young set may take the rest.
  const double fitting =
      set_share * real(sets_.limit()) / (sizeof(std::uint32_t) * std::max(slots_per_byte, 1e-6));
  choose_candidates(regions_, balance, std::max(fitting, 2 * real(space_.geometry.region_bytes())),
                    [&](const Candidate& each, SetVerdict verdict) { report(each, verdict); });

  os::Vector<RegionIndex> chosen;
  for (const Candidate& each : regions_) chosen.push_back(each.region);
  sets_.track(chosen);
}

void Candidates::settle(double goal, double tolerated) {
  // A goal that no region could meet must not leave the old generation to full collections.
  longest_ = std::max(goal, 2 * cost(real(space_.geometry.region_bytes()), 0));
  double live = 0;
  double slots = 0;
  double garbage = 0;
  for (Candidate& each : regions_) {
    if (!sets_.is_tracked(each.region)) {
      report(each, SetVerdict::outgrown);
      continue;
    }
    const double own_slots = real(sets_.of(each.region).slots());
    live += each.live;
    slots += own_slots;
    each.seconds = cost(each.live, own_slots);
    if (each.seconds > longest_) {
      report(each, SetVerdict::too_slow);
      sets_.untrack(each.region);
    } else {
      garbage += each.garbage;
    }
  }
  slots_per_live_byte_.add(slots, live);
  std::erase_if(regions_, [&](const Candidate& each) { return !sets_.is_tracked(each.region); });
  std::ranges::sort(regions_, std::greater(), &Candidate::efficiency);
  sets_.complete();
  const bool is_worth_it = garbage > tolerated;
  for (const Candidate& each : regions_)
    report(each, is_worth_it ? SetVerdict::complete : SetVerdict::too_little_left);
  if (!is_worth_it) drop_all();
}

void Candidates::drop_all() {
  regions_.clear();
  sets_.untrack_all();
}

void Candidates::take(Budget budget, EvacuationPlan& plan, Work& work) {
  auto next = regions_.begin();
  for (; next != regions_.end(); ++next) {
    const double slots = real(sets_.of(next->region).slots());
    const bool is_too_slow = cost(next->live, slots) > longest_;
    if (is_too_slow) sets_.untrack(next->region);
    if (sets_.tracking(next->region) != Tracking::complete) {
      report(*next, is_too_slow ? SetVerdict::too_slow : SetVerdict::outgrown);
      continue;
    }
    budget.seconds -= cost(next->live, slots);
    budget.bytes -= next->live;
    if (!std::exchange(budget.at_least_one, false) && (budget.seconds < 0 || budget.bytes < 0))
      break;
    TESSERA_ASSERT("candidates-are-old", space_[next->region].kind == RegionKind::old);
    plan.regions.push_back({next->region, Fate::copied});
    work.regions += 1;
    work.slots += slots;
    work.old_bytes_copied += next->live;
  }
  regions_.erase(regions_.begin(), next);
}

double Candidates::seconds() const {
  double total = 0;
  for (const Candidate& each : regions_) total += each.seconds;
  return total;
}

double Candidates::live_within(double seconds) const {
  double live = 0;
  for (auto each = regions_.begin(); each != regions_.end() && seconds > 0; ++each) {
    live += each->live;
    seconds -= each->seconds;
  }
  return live;
}

}  // namespace tessera::runtime::regional
