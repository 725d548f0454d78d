// The operations on a weak graph, each done to the heap and to the model.
#include <algorithm>

#include "tools/stress/weak/graph.hpp"

namespace tessera::stress::weak {
namespace {

/// Ten times what a cell takes with its referrer and its destructed object.
constexpr std::size_t share_per_object = 1024;
/// Every read of a referrer traces the model, so even a large heap has a small graph.
constexpr std::size_t fewest_objects = 256;
constexpr std::size_t most_objects = 1024;
constexpr std::size_t most_entries = 24;  ///< Enough for a WeakMap to grow several times.
constexpr std::size_t longest_small_buffer = 16;
constexpr std::uint64_t steps_per_mail = 16;
constexpr std::uint64_t steps_per_audit = 256;

bool is_cell(const Shadow* object) { return object != nullptr && object->length == 0; }
bool has_table(const Shadow& cell) { return cell.referrer == Referrer::map; }

auto link_to(Shadow& cell, const Shadow* key) {
  return std::ranges::find(cell.links, key, &Link::key);
}

}  // namespace

Graph::Graph(const Heap& heap, Ballast& ballast, std::uint64_t seed, std::size_t share_bytes)
    : heap_(heap),
      ballast_(ballast),
      random_(seed),
      most_objects_(std::clamp(share_bytes / share_per_object, fewest_objects, most_objects)) {}

Graph::Item Graph::read(Place place) {
  const auto [cell, owner] = place.owner;
  if (owner == nullptr)
    return checked(Referrer::none, roots_[place.slot], model_.roots[place.slot]);
  return checked(Referrer::none, cell.as<Cell>()->slot(place.slot), owner->slots[place.slot]);
}

void Graph::write(Place place, Item item) {
  if (const auto [cell, owner] = place.owner; owner != nullptr) {
    cell.as<Cell>()->slot(place.slot) = item.value;
    owner->slots[place.slot] = item.object;
  } else {
    roots_[place.slot] = item.value;
    model_.roots[place.slot] = item.object;
  }
}

Graph::Place Graph::walk(std::size_t steps) {
  Place place{{}, random_.below(Model::root_count)};
  for (; steps > 0; --steps) {
    const Item next = read(place);
    if (!is_cell(next.object)) break;
    place = {next, random_.below(next.object->slots.size())};
  }
  return place;
}

Graph::Item Graph::pick() {
  const Place place = random_.one_in(3) ? hand() : anywhere();
  const Item item = read(place);
  return item.object != nullptr ? item : place.owner;
}

/// Null if a few tries find none.
Graph::Item Graph::pick_cell(bool (*suits)(const Shadow&)) {
  for (int tries = 0; tries < 8; ++tries) {
    if (const Item item = pick(); is_cell(item.object) && suits(*item.object)) return item;
  }
  return {};
}

/// Takes `item` in hand, and mostly gives it a place too. A cell takes in what was there.
void Graph::insert(Item item) {
  const Place place = is_cell(item.object) ? anywhere() : walk(Model::root_count);
  write(hand(), item);
  if (random_.one_in(4)) return;
  if (is_cell(item.object)) write({item, random_.below(item.object->slots.size())}, read(place));
  write(place, item);
}

void Graph::make_cell(Mutator& mutator) {
  if (model_.objects().size() >= most_objects_) return;
  const Ref<Cell> cell = ballast_.allocate(mutator, [&] { return mutator.make<Cell>(); });
  Shadow& object = model_.add(0);
  cell->id = object.id;
  insert({cell, &object});
}

void Graph::make_buffer(Mutator& mutator) {
  if (model_.objects().size() >= most_objects_) return;
  const auto is_small = [](const auto& object) { return object->length <= longest_small_buffer; };
  const std::size_t length = random_.one_in(16) && std::ranges::all_of(model_.objects(), is_small)
                                 ? heap_.options().region / 2 / sizeof(std::uint64_t)
                                 : random_.between(2, longest_small_buffer);
  const Ref<Buffer> buffer =
      ballast_.allocate(mutator, [&] { return mutator.make_array<std::uint64_t>(length); });
  Shadow& object = model_.add(length);
  buffer[0] = object.id;
  insert({buffer, &object});
}

void Graph::swap_places(Mutator& /*mutator*/) {
  const Place first = anywhere();
  const Place second = anywhere();
  const Item item = read(first);
  write(first, read(second));
  write(second, item);
}

void Graph::share(Mutator& /*mutator*/) {
  const Item item = pick();
  write(walk(Model::root_count), item);
}

/// Takes a cell out of the graph, alone or with what hangs from it.
void Graph::cut(Mutator& /*mutator*/) {
  const Place place = anywhere();
  const Item item = read(place);
  write(place, is_cell(item.object) && !random_.one_in(4) ? read({item, 0}) : Item{});
}

void Graph::make_referrer(Mutator& mutator) {
  const Held cell(mutator, pick_cell([](const Shadow& each) { return !has_table(each); }));
  const Held key(mutator, pick());
  const Held value(mutator, pick());
  if (cell.object == nullptr || key.object == nullptr || value.object == nullptr) return;
  constexpr std::array kinds{Referrer::weak,      Referrer::weak,      Referrer::soft,
                             Referrer::ephemeron, Referrer::ephemeron, Referrer::map};
  const Referrer kind = random_.among(kinds);
  const Ref<Any> referrer = ballast_.allocate(mutator, [&]() -> Ref<Any> {
    if (kind == Referrer::weak) return Weak<Any>::make(mutator, key.local);
    if (kind == Referrer::soft) return Soft<Any>::make(mutator, key.local);
    if (kind == Referrer::ephemeron) return Pair::make(mutator, key.local, value.local);
    return mutator.make<Table>();
  });
  cell.local.get().as<Cell>()->referrer = referrer;
  cell.object->referrer = kind;
  cell.object->links.clear();
  if (kind == Referrer::map) return;
  cell.object->links.push_back({key.object, kind == Referrer::ephemeron ? value.object : nullptr,
                                model_.watch(*key.object)});
}

void Graph::put_entry(Mutator& mutator) {
  const Item cell = pick_cell(has_table);
  if (cell.object == nullptr || cell.object->links.size() >= most_entries) return;
  const Local<Table> table(mutator, cell.value.as<Cell>()->referrer.get().as<Table>());
  const Held key(mutator, pick());
  const Held value(mutator, pick());
  if (key.object == nullptr || value.object == nullptr) return;
  ballast_.allocate(mutator, [&] { Table::put(mutator, table, key.local, value.local); });
  const auto old = link_to(*cell.object, key.object);
  (old != cell.object->links.end() ? *old : cell.object->links.emplace_back()) =
      Link{key.object, value.object, model_.watch(*key.object)};
}

void Graph::erase_entry(Mutator& /*mutator*/) {
  const Item cell = pick_cell(has_table);
  const Item key = pick();
  if (cell.object == nullptr || key.object == nullptr) return;
  const auto link = link_to(*cell.object, key.object);
  const bool is_there = link != cell.object->links.end();
  if (cell.value.as<Cell>()->referrer.get().as<Table>()->erase(key.value) != is_there)
    mismatch(name_of(Referrer::map), *key.object, is_there ? "is missing" : "was never put");
  if (is_there) cell.object->links.erase(link);
}

/// If that revives an object during a marking, the marker has to hear of it.
void Graph::read_referrer(Mutator& /*mutator*/) {
  const Item cell = pick_cell([](const Shadow& each) { return !each.links.empty(); });
  if (cell.object == nullptr) return;
  model_.survey();
  const NotPreempted whole;
  const std::vector<Item> given = read_links(cell);
  if (given.empty()) return;
  const Item item = random_.among(given);
  write(model_.has_reached(*item.object) ? hand() : anywhere(), item);
}

void Graph::add_cleanup(Mutator& mutator) {
  using Kind = Cleanup::Kind;
  const Held held(mutator, pick());
  if (held.object == nullptr || model_.awaited.size() >= most_objects_) return;
  const std::uint64_t number = ++cleanups_added_;
  const std::uint64_t id = held.object->id;
  Kind kind = random_.one_in(2) ? Kind::finalizer : Kind::phantom;
  if (kind == Kind::finalizer) {
    add_finalizer(mutator, held.local,
                  [mailbox = mailbox_, number, resurrects = random_.one_in(2),
                   allocates = random_.one_in(32)](Mutator& own, Handle<Any> object) {
                    if (allocates) static_cast<void>(own.try_make<Cell>());
                    mailbox->post(own, number, id_of(object), resurrects ? object.get() : nullptr);
                  });
  } else if (is_cell(held.object) && !held.object->has_destructor && random_.one_in(2)) {
    kind = Kind::destructor;
    const bool is_native = random_.one_in(2);
    const Ref<Any> destructed = ballast_.allocate(mutator, [&]() -> Ref<Any> {
      if (is_native) return mutator.make<Native<Farewell>>(mailbox_, number, id);
      return mutator.make<Farewell>(mailbox_, number, id);
    });
    held.local.get().as<Cell>()->destructed = destructed;
    held.object->has_destructor = true;
  } else {
    add_phantom(mutator, held.local,
                [mailbox = mailbox_, number, id] { mailbox->post(number, id); });
    mailbox_->owe();
  }
  model_.awaited[number] = {kind, held.object, model_.watch(*held.object)};
}

/// A pin lasts until the next, often well after the last strong reference to its buffer.
void Graph::pin(Mutator& mutator) {
  const Item item = pick();
  if (item.object == nullptr || is_cell(item.object)) return;
  check_pin();
  pin_ = Pin(mutator, item.value.as<Buffer>());
  model_.pinned = item.object;
}

/// Had the buffer moved, this would not be seen through any reference to it.
void Graph::scribble(Mutator& mutator) {
  if (model_.pinned == nullptr) return;
  mutator.blocking([&] {
    check_pin();
    model_.pinned->scribble = random_.next();
    std::ranges::copy(std::as_bytes(std::span(&model_.pinned->scribble, 1)),
                      pin_.bytes().last(sizeof(std::uint64_t)).begin());
  });
}

void Graph::step(Mutator& mutator) {
  struct Choice {
    std::size_t in_100;
    void (Graph::*operation)(Mutator&);
  };
  static constexpr std::array<Choice, 12> choices{{
      {22, &Graph::make_cell},
      {16, &Graph::make_referrer},
      {14, &Graph::add_cleanup},
      {10, &Graph::read_referrer},
      {10, &Graph::swap_places},
      {8, &Graph::put_entry},
      {6, &Graph::cut},
      {4, &Graph::make_buffer},
      {4, &Graph::pin},
      {2, &Graph::share},
      {2, &Graph::erase_entry},
      {2, &Graph::scribble},
  }};
  std::size_t drawn = random_.below(100);
  const Choice* choice = choices.data();
  for (; drawn >= choice->in_100; ++choice) drawn -= choice->in_100;
  (this->*choice->operation)(mutator);

  if (++steps_ % steps_per_mail != 0) return;
  if (heap_.options().finalizers == Finalizers::manual || random_.one_in(4)) run_cleanups(mutator);
  receive(mailbox_->take());
  if (steps_ % steps_per_audit != 0) return;
  compare_all(random_.one_in(4) ? Reading::all : Reading::spare);
  while (model_.survey() > most_objects_ / 4) write({{}, random_.below(Model::root_count)}, {});
  model_.forget();
}

}  // namespace tessera::stress::weak
