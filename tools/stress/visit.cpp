#include "tools/stress/visit.hpp"

#include <utility>

namespace tessera::stress {
namespace {

bool has_slots(Expected expected) {
  return expected.object != nullptr && !expected.object->slots.empty();
}

}  // namespace

Visit::Visit(Mutator& mutator, Graph& graph, Ballast& ballast)
    : mutator_(mutator),
      graph_(graph),
      ballast_(ballast),
      random_(graph.random_),
      locals_{
          {{Local<Tagged<>>(mutator)}, {Local<Tagged<>>(mutator)}, {Local<Tagged<>>(mutator)}}} {}

Visit::Item Visit::read(Place place) {
  const Shadow& owner = *place.owner.expected.object;
  const Item item{load(owner.kind, place.owner.value, place.slot), owner.slots[place.slot]};
  compare(item.value, item.expected, {&owner, place.slot}, Depth::glance);
  return item;
}

Visit::Item Visit::replace(Place place, Item item) {
  Shadow& owner = *place.owner.expected.object;
  if (item.expected.object == nullptr && !takes_integers(owner.kind, place.slot)) item = {};
  const Item previous{exchange(owner.kind, place.owner.value, place.slot, item.value),
                      std::exchange(owner.slots[place.slot], item.expected)};
  compare(previous.value, previous.expected, {&owner, place.slot}, Depth::glance);
  return previous;
}

template <template <class> class Holder>
Visit::Item Visit::read(const Tracked<Holder>& root) {
  compare(root.holder, root.expected, {}, Depth::glance);
  return {root.holder, root.expected};
}

template <template <class> class Holder>
Visit::Item Visit::replace(Tracked<Holder>& root, Item item) {
  const Item previous = read(root);
  root.holder = item.value;
  root.expected = item.expected;
  return previous;
}

Visit::Place Visit::walk(std::size_t steps) {
  Item start;
  if (random_.one_in(8)) {
    start = random_.one_in(2) ? read(random_.among(graph_.roots_)) : read(random_.among(locals_));
  } else if (random_.one_in(8)) {
    start = read(graph_.latest_big_);
  }
  Place place = slot_of(has_slots(start.expected) ? start : read(graph_.table_));
  for (; steps > 0; --steps) {
    const Item next = read(place);
    if (!has_slots(next.expected)) break;
    place = slot_of(next);
  }
  return place;
}

Visit::Item Visit::make(Kind kind, std::size_t length) {
  const Value object =
      ballast_.allocate(mutator_, [&] { return make_object(mutator_, kind, length); });
  return {object, {&graph_.adopt(kind, length, object)}};
}

/// Makes an object whose constructor stores the only reference to what a Local held.
template <class T>
void Visit::wrap_local(Kind kind) {
  Tracked<Local>& local = random_.among(locals_);
  local.holder = ballast_.allocate(mutator_, [&] { return mutator_.make<T>(local.holder); });
  Shadow& wrapper = graph_.adopt(kind, 0, local.holder);
  wrapper.slots[0] = std::exchange(local.expected, {&wrapper});
}

void Visit::insert(Item fresh) {
  if (!has_slots(fresh.expected)) {
    replace(leaf(), fresh);
    return;
  }
  const Item displaced = replace(anywhere(), fresh);
  replace(slot_of(fresh), displaced);
}

void Visit::insert_small() {
  const std::size_t scale = random_.one_in(32) ? 256 : 8;
  switch (random_.below(8)) {
    case 0:
      return insert(make(Kind::entries, random_.between(1, scale)));
    case 1:
      return insert(make(Kind::references, random_.between(1, 2 * scale)));
    case 2:
      return insert(make(Kind::bytes, random_.below(16 * scale)));
    case 3:
      return wrap_local<Node>(Kind::node);
    default:
      return insert(make(Kind::node, 0));
  }
}

void Visit::insert_big() {
  if (random_.one_in(5)) {
    if (graph_.has_room_for_big(sizeof(Wide))) wrap_local<Wide>(Kind::wide);
    return;
  }
  constexpr std::array kinds{Kind::entries, Kind::references, Kind::bytes};
  const Kind kind = random_.among(kinds);
  const std::size_t half = graph_.region_bytes_ / 2;
  const std::size_t bytes = random_.one_in(4)   ? random_.between(half - 32, half + 32)
                            : random_.one_in(2) ? random_.between(half / 2, half)
                                                : random_.between(half, 5 * half);
  const std::size_t length = length_for(kind, bytes);
  if (!graph_.has_room_for_big(size_of(kind, length))) return;
  const Item fresh = make(kind, length);
  insert(fresh);
  replace(graph_.latest_big_, fresh);
}

void Visit::make_garbage() {
  const std::size_t bytes = random_.below(random_.one_in(1024) ? graph_.region_bytes_ : 8192);
  // Not zero, so that whatever is made here next has to be initialised.
  ballast_.allocate(mutator_,
                    [&] { return mutator_.make_array<std::byte>(bytes, std::byte{0xA8}); });
}

void Visit::swap_slots() {
  const Place first = anywhere();
  const Place second = anywhere();
  replace(first, replace(second, read(first)));
}

void Visit::swap_with_local() {
  Tracked<Local>& local = random_.among(locals_);
  replace(local, replace(anywhere(), read(local)));
}

void Visit::swap_with_root() {
  Tracked<Root>& root = random_.among(graph_.roots_);
  replace(root, replace(anywhere(), read(root)));
}

/// Passes a value from a Root, most likely made by another thread, to a new one by way of a Local.
void Visit::retire_root() {
  Tracked<Root>& root = random_.among(graph_.roots_);
  const Local<Tagged<>> value(mutator_, root.holder);
  if (random_.one_in(2)) {
    mutator_.blocking([&] { const Root<Tagged<>> destroyed(std::move(root.holder)); });
  }
  root.holder = Root<Tagged<>>(mutator_, value);
  std::swap(root, random_.among(graph_.roots_));
}

void Visit::share() {
  const Item item = read(anywhere());
  replace(leaf(), item);
}

void Visit::overwrite() {
  const std::int64_t integer = random_.one_in(2) ? graph_.new_stamp() : -graph_.new_stamp();
  const Item item =
      random_.one_in(2) ? Item{Tagged<>::integer(integer), {nullptr, integer}} : Item{};
  replace(random_.one_in(8) ? anywhere() : leaf(), item);
}

void Visit::repaint() {
  const Item item = read(anywhere());
  Shadow* const object = item.expected.object;
  if (object == nullptr) return;
  compare(item.value, item.expected, {}, Depth::whole);
  object->contents.stamp = graph_.new_stamp();
  paint(object->kind, item.value, object->contents.stamp);
}

/// Ends a pin, and perhaps pins a new array, or one of any age.
void Visit::pin() {
  TrackedPin& pinned = random_.among(graph_.pins_);
  pinned.check();
  pinned = {};
  if (random_.one_in(2)) return;
  Item item = random_.one_in(4) ? read(graph_.latest_big_) : read(leaf());
  if (item.expected.object == nullptr || item.expected.object->kind != Kind::bytes) {
    item = make(Kind::bytes, random_.below(512));
    if (!random_.one_in(4)) insert(item);  // Otherwise only the pin keeps it alive.
  }
  pinned = {Pin(mutator_, item.value.as<Bytes>()), item.expected.object};
}

/// Had the object moved, what is written at its pinned address would not be seen through the graph.
void Visit::write_pinned() {
  const TrackedPin& pinned = random_.among(graph_.pins_);
  if (pinned.object == nullptr) return;
  mutator_.blocking([&] {
    pinned.check();
    pinned.object->contents.stamp = graph_.new_stamp();
    paint(pinned.pin.bytes(), pinned.object->contents.stamp);
  });
}

void Visit::step() {
  struct Choice {
    std::size_t in_1000;
    void (Visit::*operation)();
  };
  static constexpr std::array<Choice, 12> choices{{
      {300, &Visit::swap_slots},
      {220, &Visit::insert_small},
      {150, &Visit::make_garbage},
      {120, &Visit::swap_with_local},
      {100, &Visit::swap_with_root},
      {30, &Visit::overwrite},
      {25, &Visit::share},
      {25, &Visit::repaint},
      {20, &Visit::retire_root},
      {6, &Visit::write_pinned},
      {3, &Visit::pin},
      {1, &Visit::insert_big},
  }};
  std::size_t drawn = random_.below(1000);
  const Choice* choice = choices.data();
  for (; drawn >= choice->in_1000; ++choice) drawn -= choice->in_1000;
  (this->*choice->operation)();
  graph_.tend(locals_);
  if (random_.one_in(4)) mutator_.poll();
}

void Visit::finish() {
  for (Tracked<Local>& local : locals_) {
    const Item item = replace(local, {});
    replace(leaf(), item);
  }
}

}  // namespace tessera::stress
