#include "tools/stress/stacks/stock.hpp"

#include <fmt/core.h>

namespace tessera::stress::stacks {
namespace {

constexpr std::array array_kinds{Kind::entries, Kind::references, Kind::bytes};
constexpr std::string_view has_two_addresses = "has another address in a slot of the heap";

}  // namespace

void mismatch(std::string_view holder, const Specimen& specimen, std::string_view problem) {
  throw Mismatch(fmt::format("{}, held by {}, {}", describe(specimen.kind, specimen.contents),
                             holder, problem));
}

void check_contents(std::string_view holder, const Item& item, Depth depth) {
  const Specimen& specimen = *item.specimen;
  if (!matches(specimen.kind, item.value, specimen.contents, depth == Depth::whole ? SIZE_MAX : 8))
    mismatch(holder, specimen, "has another type or other contents");
  if (!specimen.has_slots()) return;
  const Ref<Node> child = load(specimen.kind, item.value, specimen.child_slot).as<Node>();
  if (!child || child->stamp != specimen.child) mismatch(holder, specimen, "has lost its child");
  if (child->tagged != item.value) mismatch(holder, specimen, has_two_addresses);
}

Stock::Stock(Mutator& mutator, Ballast& ballast, Random& random, const Root<Showcase>& showcase,
             std::size_t region_bytes)
    : ballast_(ballast),
      random_(random),
      showcase_(showcase),
      region_bytes_(region_bytes),
      shelf_(mutator, mutator.make_array<Field<Tagged<>>>(shelf_slots)),
      crowd_(mutator, mutator.make_array<Field<Tagged<>>>(crowd_slots)) {}

Item Stock::make(Mutator& mutator, Kind kind, std::size_t length) {
  // A Local, so that with stacks=precise nothing goes wrong before a frame holds the object.
  const Local<Tagged<>> object(
      mutator, ballast_.allocate(mutator, [&] { return make_object(mutator, kind, length); }));
  const auto specimen = std::make_shared<Specimen>(Specimen{kind, {new_stamp(), length}});
  paint(kind, object, specimen->contents.stamp);
  if (specimen->has_slots()) {
    const Ref<Node> child = ballast_.allocate(mutator, [&] { return mutator.make<Node>(); });
    adopt({object, specimen}, child);
  }
  return {object, specimen};
}

Item Stock::make_small(Mutator& mutator) {
  if (random_.one_in(2)) return make(mutator, Kind::node, 0);
  const Kind kind = random_.among(array_kinds);
  const std::size_t least = kind == Kind::bytes ? 0 : 1;
  return make(mutator, kind, random_.between(least, random_.one_in(32) ? 128 : 8));
}

/// One that fills its regions exactly has an end that lies in another region.
Item Stock::make_big(Mutator& mutator) {
  const Kind kind = random_.among(array_kinds);
  const std::size_t bytes = random_.one_in(3)
                                ? region_bytes_ / 2 << random_.below(3)
                                : random_.between(region_bytes_ / 4, 2 * region_bytes_);
  Item item = make(mutator, kind, length_for(kind, bytes));
  big_ = item.specimen;
  return item;
}

Item Stock::shelved(std::size_t slot, Depth depth) const {
  Item item{shelf_[slot], shelved_[slot]};
  if (item.specimen) check_contents("an old array", item, depth);
  return item;
}

Item Stock::shown() {
  const Ref<Node> node = showcase_[random_.below(showcase_->size())].load();
  if (!node) return {};
  for (std::size_t slot = 0; slot < slot_count(Kind::node, 0); ++slot) {
    if (const Ref<Node> child = load(Kind::node, node, slot).as<Node>()) {
      return {node, std::make_shared<Specimen>(
                        Specimen{Kind::node, {node->stamp}, slot, child->stamp, true})};
    }
  }
  throw Mismatch("a node that another thread showed has lost its child");
}

Item Stock::draw(Mutator& mutator) {
  if (big_.expired() && random_.one_in(256)) return make_big(mutator);
  Item item;
  if (random_.one_in(3)) {
    item = shelved(random_.below(shelf_slots), Depth::glance);
  } else if (random_.one_in(8)) {
    item = shown();
  } else if (random_.one_in(16)) {
    item = {crowd_[0], crowded_};
  }
  if (!item.specimen) return make_small(mutator);
  if (random_.one_in(2)) withdraw(item);
  return item;
}

void Stock::adopt(const Item& item, Ref<Node> child) {
  Specimen& specimen = *item.specimen;
  child->stamp = specimen.child = new_stamp();
  child->tagged = item.value;
  exchange(specimen.kind, item.value, specimen.child_slot, nullptr);
  specimen.child_slot = random_.below(slot_count(specimen.kind, specimen.contents.length));
  exchange(specimen.kind, item.value, specimen.child_slot, child);
}

void Stock::repaint(const Item& item) {
  item.specimen->contents.stamp = new_stamp();
  paint(item.specimen->kind, item.value, item.specimen->contents.stamp);
}

/// Most go to a few slots, so that what is in the others has time to grow old.
void Stock::shelve(const Item& item) {
  const std::size_t slot = random_.below(random_.one_in(16) ? shelf_slots : shelf_slots / 4);
  static_cast<void>(shelved(slot, Depth::whole));
  shelf_[slot] = item.value;
  shelved_[slot] = item.specimen;
}

void Stock::crowd(const Item& item) {
  check_crowd();
  const std::size_t size = item.specimen ? random_.between(1, crowd_slots) : 0;
  for (std::size_t slot = 0; slot < std::max(size, crowd_size_); ++slot)
    crowd_[slot] = slot < size ? item.value : Value();
  crowded_ = item.specimen;
  crowd_size_ = size;
}

void Stock::show(const Item& item) {
  if (item.specimen->kind != Kind::node) return;
  item.specimen->is_shared = true;
  showcase_[random_.below(showcase_->size())].store(item.value.as<Node>());
}

void Stock::withdraw(const Item& item) {
  check_addresses(item);
  for (std::size_t slot = 0; slot < shelf_slots; ++slot) {
    if (shelved_[slot] != item.specimen) continue;
    shelf_[slot] = nullptr;
    shelved_[slot] = nullptr;
  }
  if (crowded_ == item.specimen) crowd({});
}

void Stock::check_crowd() const {
  if (!crowded_) return;
  constexpr std::string_view holder = "many slots of an old array";
  const Item item{crowd_[0], crowded_};
  for (std::size_t slot = 0; slot < crowd_size_; ++slot) {
    if (crowd_[slot] != item.value) mismatch(holder, *crowded_, has_two_addresses);
  }
  check_contents(holder, item, Depth::whole);
}

void Stock::check_addresses(const Item& item) const {
  const auto expect = [&](Value loaded) {
    if (loaded != item.value) mismatch("a stack", *item.specimen, has_two_addresses);
  };
  for (std::size_t slot = 0; slot < shelf_slots; ++slot) {
    if (shelved_[slot] == item.specimen) expect(shelf_[slot]);
  }
  // Only one of them, since a load would mend the others.
  if (crowded_ == item.specimen) expect(crowd_[random_.below(crowd_size_)]);
  if (!item.specimen->is_shared) return;
  for (const AtomicField<Node>& place : *showcase_) {
    const Ref<Node> node = place.load();
    if (node && node->stamp == item.specimen->contents.stamp) expect(node);
  }
}

void Stock::audit() const {
  for (std::size_t slot = 0; slot < shelf_slots; ++slot)
    static_cast<void>(shelved(slot, Depth::whole));
  check_crowd();
}

}  // namespace tessera::stress::stacks
