#include "runtime/collectors/concurrent/selector.hpp"

namespace tessera::runtime::concurrent {
namespace {

constexpr std::size_t young_parts = 3;  ///< Of the soft heap. Survivors may take one.
// Forwarding tables take at most one part in so many of the heap, or more when room must be made.
constexpr std::size_t usual_table_parts = 20;
constexpr std::size_t thorough_table_parts = 4;

Tenuring::Tuning tenuring_for(const Geometry& geometry) {
  return {.long_lived_share = 0.7, .probe_interval = 12, .few_bytes = geometry.region_bytes() / 8};
}

/// The share of a region that may be alive for it to be emptied. The fuller it is, the more is
/// copied for each byte that is freed.
double fullest_emptied(Generation generation, Selector::Aim aim) {
  // By aim. Copying leaves about 1/256 of a region unused anyway.
  constexpr std::array shares{10.0 / 16, 13.0 / 16, 15.0 / 16, 255.0 / 256, 0.0};
  constexpr double young_share = 12.0 / 16;  // What stays would be traced again by every cycle.
  const bool is_usual_young = aim == Selector::Aim::usual && generation == Generation::young;
  return is_usual_young ? young_share : shares[static_cast<std::size_t>(aim)];
}

}  // namespace

struct Selector::Survey {
  os::Vector<Marked> movable;
  os::Vector<RegionIndex> fixed;  ///< Large objects.
  os::Vector<RegionIndex> dead;
  os::Vector<std::uint32_t> objects;  ///< By region.
  AgeTable ages{};
};

Selector::Selector(const HeapParts& heap, Marking& marking, Relocator& relocator)
    : heap_(heap),
      space_(heap.space),
      marking_(marking),
      relocator_(relocator),
      tenuring_(static_cast<unsigned>(heap.options.tenuring), tenuring_for(space_.geometry)) {}

Selector::Survey Selector::survey(Generation generation, Selection& selection, bool learns) {
  Survey found;
  found.objects.resize(space_.frames.high_water());
  const os::Instant now = os::Clock::now();
  const Suspension::Member member(heap_.suspension);
  for (const RegionIndex at : marking_.regions(generation)) {
    Region& region = space_[at];
    const std::size_t live_before = region.live != 0 ? region.live : region.used.load();
    if (region.is_large()) {
      region.live = space_.live_map.is_marked(space_.geometry.start(at)) ? region.used.load() : 0;
    } else {
      const MarkPackets::Count count = marking_.take_count(generation, at);
      region.live = count.bytes;
      found.objects[index(at)] = count.objects;
    }
    region.mark_top = 0;
    selection.live_bytes += region.live;
    if (learns && region.kind == RegionKind::survivor)
      tenuring_.longevity.count(live_before, region.live);
    if (region.live == 0 && generation == Generation::young) {
      space_.free(at, now);
      continue;
    }
    relocator_.set_unsettled(at);
    if (region.live == 0) {
      found.dead.push_back(at);
    } else if (region.is_large()) {
      found.fixed.push_back(at);
    } else {
      found.movable.push_back(
          {at, region.live, Forwarding::bytes_for(region.used, found.objects[index(at)])});
      found.ages[std::min(region.age + 1U, Header::max_age)] += region.live;
    }
  }
  return found;
}

/// A young region that stays where it is ages, and in the end is promoted there.
Move Selector::leave(Generation generation, RegionIndex at, unsigned tenuring) {
  Region& region = space_[at];
  if (generation == Generation::old) return {at};
  if (region.age >= tenuring) return {at, Move::Kind::promoted, nullptr, true};
  ++region.age;
  if (region.kind == RegionKind::eden) region.kind = RegionKind::survivor;
  return {at};
}

Selector::Selection Selector::select(Generation generation, Aim aim) {
  Selection selection;
  const bool thorough = aim >= Aim::thorough;
  const bool ages = generation == Generation::young && !thorough;
  Survey found = survey(generation, selection, ages);
  if (ages) {
    tenuring_.learn(found.ages, 0, heap_.options.soft_heap / young_parts);
    if (tenuring_.promotes_at_once()) ++long_lived_cycles_;
    selection.tenuring = tenuring_.threshold(long_lived_cycles_);
  }

  // Under stress every object moves, so that a pointer that was kept faults.
  const bool moves_all = aim == Aim::thorough && heap_.options.verify == Verify::stress;
  const double fullest = moves_all ? 1 : fullest_emptied(generation, aim);
  const std::size_t committed = space_.geometry.bytes_of(space_.frames.committed());
  std::size_t table_budget =
      std::max(space_.geometry.region_bytes(),
               committed / (thorough ? thorough_table_parts : usual_table_parts));
  const std::size_t chosen = choose_relocation_set(
      found.movable, static_cast<std::size_t>(fullest * real(space_.geometry.region_bytes())),
      table_budget);
  // An old region that is dead may still have its cards scanned, so it too is emptied by the rules.
  const auto empty = [&](RegionIndex at, std::uint32_t objects) {
    selection.moves.push_back({at, Move::Kind::emptied, nullptr, objects != 0, objects});
  };
  for (const RegionIndex at : found.dead) empty(at, 0);
  for (const Marked& each : std::span(found.movable).first(chosen)) {
    empty(each.region, found.objects[index(each.region)]);
    table_budget -= each.table_bytes;
  }

  const Suspension::Member member(heap_.suspension);
  for (const Marked& each : std::span(found.movable).subspan(chosen)) {
    // Only copying can send the objects of one region to different nodes.
    const bool is_mixed = !space_.locality.settle(each.region) && aim != Aim::promoting;
    // Nor can one with pinned objects become old where it is.
    const bool is_stuck = generation == Generation::young && space_[each.region].holds_pinned &&
                          space_[each.region].age >= selection.tenuring;
    if ((is_mixed || is_stuck) && each.table_bytes <= table_budget) {
      empty(each.region, found.objects[index(each.region)]);
      table_budget -= each.table_bytes;
    } else {
      selection.moves.push_back(leave(generation, each.region, selection.tenuring));
    }
  }
  // These cost little to age, and only an old cycle would free them once they are promoted.
  const unsigned longest = thorough ? 0 : tenuring_.limit;
  for (const RegionIndex at : found.fixed)
    selection.moves.push_back(leave(generation, at, longest));
  return selection;
}

}  // namespace tessera::runtime::concurrent
