#include "runtime/trace/pinning/pinning.hpp"

#include <algorithm>

#include "runtime/threads/roots/ambiguous_roots.hpp"

namespace tessera::runtime {

void Pinning::forget_roots() {
  roots_.reset();
  fresh_ = {};
}

std::span<const AmbiguousRoot> Pinning::roots() {
  if (!scans_stacks_) return {};
  if (!roots_)
    roots_ = read_ambiguous_roots(safepoints_.threads(), ScannedMemory::included, space_.geometry,
                                  space_.topology, deep_stacks_);
  return *roots_;
}

bool Pinning::find(Generation generation, Carry carry, const MovingHeap* moving) {
  Objects found;
  found.reserve(of(generation).size());
  ObjectFinder(space_, moving)
      .find(roots(), generation, [&](const Object& object, Hold hold, AmbiguousRoot root) {
        if (found.empty() || found.back().address != object.address)
          found.push_back({.address = object.address, .bytes = object.bytes, .keeps_colour = true});
        if (hold != Hold::alive) return;
        found.back().is_root = found.back().is_pointed_at = true;
        if (root.node()) found.back().reacher = root.node();
      });
  // Words of several colours can find an object again after the next.
  if (!std::ranges::is_sorted(found, {}, [&](const auto& each) { return offset_of(each); }))
    merge(found);
  const std::ptrdiff_t pointed_at = std::ssize(found);

  pins.for_each(generation, [&](Offset offset) {
    const Address address = space_.address_of(offset);
    found.push_back({.address = address, .bytes = Object(address).bytes, .is_root = true});
  });
  bool has_thawed = false;
  std::ptrdiff_t next = 0;
  for (PinnedObject object : of(generation)) {
    object.is_pointed_at = false;
    object.is_root = is_cemented(object) || object.is_thawing;
    if (!object.is_root && !(carry.off_colour && is_off_colour(object, generation))) continue;
    const auto rest = [&] { return std::span(found).subspan(static_cast<std::size_t>(next)); };
    while (next < pointed_at && offset_of(rest().front()) < offset_of(object)) ++next;
    const PinnedObject* const same =
        next < pointed_at && rest().front().address == object.address ? rest().data() : nullptr;
    if (!object.is_root) {
      object.referrers = 0;
      if (same == nullptr) found.push_back(object);
    } else if (carry.cemented || (same != nullptr && same->is_root)) {
      // One that is still pointed at would only be cemented again. An array may have grown.
      object.bytes = Object(object.address).bytes;
      found.push_back(object);
    } else {
      has_thawed = true;
    }
  }
  if (std::ssize(found) != pointed_at) merge(found);
  replace(generation, std::move(found));
  if (!carry.off_colour) list_off_colour(generation);
  fresh_[index(generation)] = true;
  thaws_ += has_thawed ? 1 : 0;
  return has_thawed;
}

/// Puts them in order, with one entry for each object.
void Pinning::merge(Objects& objects) const {
  const auto offset = [&](const PinnedObject& object) { return offset_of(object); };
  const auto unsorted = std::ranges::is_sorted_until(objects, {}, offset);
  if (!std::ranges::is_sorted(unsorted, objects.end(), {}, offset))
    std::ranges::sort(unsorted, objects.end(), {}, offset);
  Objects merged(objects.size());
  std::ranges::merge(objects.begin(), unsorted, unsorted, objects.end(), merged.begin(), {}, offset,
                     offset);
  objects.clear();
  for (const PinnedObject& next : merged) {
    if (objects.empty() || offset(objects.back()) != offset(next)) objects.push_back(next);
    PinnedObject& object = objects.back();
    if (next.keeps_colour) object.address = next.address;
    object.is_root |= next.is_root;
    object.keeps_colour |= next.keeps_colour;
    object.is_pointed_at |= next.is_pointed_at;
    object.is_thawing |= next.is_thawing;
    object.referrers = std::max(object.referrers, next.referrers);
  }
}

void Pinning::replace(Generation generation, Objects objects) {
  const auto flag_regions = [&](bool holds) {
    if (generation != Generation::young) return;
    for (const PinnedObject& object : of(generation))
      space_[space_.geometry.region(object.address)].holds_pinned = holds;
  };
  flag_regions(false);
  objects_[index(generation)] = std::move(objects);
  flag_regions(true);

  PinnedAmount& amount = amounts_[index(generation)] = {};
  for (const PinnedObject& object : of(generation)) {
    if (object.is_root) amount = {amount.objects + 1, amount.bytes + object.bytes};
  }
}

void Pinning::list_off_colour(Generation generation) {
  os::Vector<Address> addresses;
  for (const PinnedObject& object : of(generation)) {
    if (is_off_colour(object, generation)) addresses.push_back(object.address);
  }
  space_.off_colour[index(generation)] = AddressSet(addresses);
}

void Pinning::age() {
  for (const PinnedObject& object : of(Generation::young)) {
    const Header header = Header::of(object.address);
    if (header.age() < Header::max_age)
      store_word(object.address, header.with_age(header.age() + 1).bits());
  }
}

void Pinning::drop_if(Generation generation, os::FunctionRef<bool(Word)> is_dead) {
  const auto is_dropped = [&](const PinnedObject& object) {
    return !object.is_root && is_dead(object.address.raw());
  };
  if (std::ranges::none_of(of(generation), is_dropped)) return;
  Objects alive = objects_[index(generation)];
  std::erase_if(alive, is_dropped);
  replace(generation, std::move(alive));
  list_off_colour(generation);
}

void Pinning::on_flip(Generation generation) {
  for (PinnedObject& object : objects_[index(generation)]) {
    if (!object.keeps_colour)
      object.address = space_.geometry.address(offset_of(object), space_.colours.of(generation));
  }
  list_off_colour(generation);
}

void Pinning::for_each_pointed_at(const MovingHeap* moving, os::FunctionRef<void(Word)> visit) {
  visit_held(roots(), moving, visit);
}

void Pinning::for_each_pointed_at_by(MutatorThread* thread, const MovingHeap* moving,
                                     os::FunctionRef<void(Word)> visit) {
  if (!scans_stacks_) return;
  visit_held(
      read_ambiguous_roots({&thread, thread != nullptr ? 1U : 0U},
                           thread != nullptr ? ScannedMemory::left_out : ScannedMemory::included,
                           space_.geometry, space_.topology, deep_stacks_),
      moving, visit);
}

void Pinning::visit_held(std::span<const AmbiguousRoot> words, const MovingHeap* moving,
                         os::FunctionRef<void(Word)> visit) const {
  for (const Generation generation : {Generation::young, Generation::old}) {
    ObjectFinder(space_, moving)
        .find(words, generation, [&](const Object& object, Hold hold, AmbiguousRoot /*root*/) {
          const bool is_leaving = moving != nullptr &&
                                  moving->is_emptying(space_.geometry.region(object.address)) &&
                                  position_of(generation, object.address) == of(generation).size();
          if (hold == Hold::alive && !is_leaving) visit(object.address.raw());
        });
  }
}

bool Pinning::begin_thaw() {
  bool any = false;
  for (PinnedObject& object : objects_[index(Generation::young)]) {
    if (!is_cemented(object) || object.is_pointed_at) continue;
    object.referrers = 0;
    any = object.is_thawing = true;
  }
  thaws_ += any ? 1 : 0;
  return any;
}

void Pinning::end_thaw() {
  for (PinnedObject& object : objects_[index(Generation::young)]) object.is_thawing = false;
}

std::span<const PinnedObject> Pinning::in(Generation generation, RegionIndex region) const {
  const auto region_of = [&](const PinnedObject& object) {
    return space_.geometry.region(object.address);
  };
  return {std::ranges::lower_bound(of(generation), region, {}, region_of),
          std::ranges::upper_bound(of(generation), region, {}, region_of)};
}

bool Pinning::keeps_young(RegionIndex region) const {
  return space_[region].holds_pinned &&
         std::ranges::any_of(in(Generation::young, region), &PinnedObject::keeps_colour);
}

std::size_t Pinning::position_of(Generation generation, Address address) const {
  const std::span<const PinnedObject> all = of(generation);
  const auto found = std::ranges::lower_bound(all, space_.geometry.offset(address), {},
                                              [&](const auto& each) { return offset_of(each); });
  return found != all.end() && found->address == address
             ? static_cast<std::size_t>(found - all.begin())
             : all.size();
}

bool Pinning::needs_no_card(Address young) const {
  const std::span<const PinnedObject> all = of(Generation::young);
  const std::size_t at = position_of(Generation::young, young);
  return at != all.size() && (is_cemented(all[at]) || all[at].is_thawing);
}

bool Pinning::count_referrer(Address young) {
  Objects& all = objects_[index(Generation::young)];
  const std::size_t at = position_of(Generation::young, young);
  if (at == all.size() || !all[at].keeps_colour || all[at].is_thawing) return false;
  // Relaxed: the count only grows, and the next pause reads it.
  const std::atomic_ref referrers(all[at].referrers);
  return referrers.load(std::memory_order_relaxed) >= referrers_to_cement ||
         referrers.fetch_add(1, std::memory_order_relaxed) >= referrers_to_cement;
}

PinnedAmount Pinning::amount() const {
  const auto& [young, old] = amounts_;
  return {young.objects + old.objects, young.bytes + old.bytes};
}

}  // namespace tessera::runtime
