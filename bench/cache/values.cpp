#include "bench/cache/values.hpp"

namespace tessera::cache {
namespace {

/// With its header, its bucket and its key.
template <class Node>
std::size_t cost_of_node(Ref<Node> node) {
  return 16 + sizeof(Node) + cost_of_text(node->key->size());
}

template <class T>
Ref<typename T::Node> add_node(Mutator& m, T& collection, Ref<String> key, std::uint64_t hash) {
  const auto node = m.make<typename T::Node>();
  node->key = key;
  node->hash = hash;
  collection.members.insert(m, node);
  collection.cost += cost_of_node(node);
  return node;
}

template <class T>
void remove_node(Mutator& m, T& collection, Ref<typename T::Node> node) {
  collection.cost -= cost_of_node(node);
  collection.members.erase(m, node);
}

void add_field(Mutator& m, Hash& to, Ref<String> key, std::uint64_t hash, Ref<String> value) {
  const Ref<Hash::Node> node = add_node(m, to, key, hash);
  node->value = value;
  to.cost += cost_of_text(value->size());
}

using Scored = SortedSet::Node;

constexpr std::size_t cost_of_place = 8;

bool precedes(Ref<Scored> a, Ref<Scored> b) {
  return a->score != b->score ? a->score < b->score : a->key->view() < b->key->view();
}

/// Puts `node` in order, starting from the vacant place `at`.
void settle(Deque<Scored>& queue, Ref<Scored> node, std::size_t at) {
  const auto put = [&](Ref<Scored> other) {
    queue[at] = other;
    at = std::exchange(other->place, at);
  };
  while (at != 0 && precedes(node, queue[(at - 1) / 2])) put(queue[(at - 1) / 2]);
  for (std::size_t child = 0; (child = 2 * at + 1) < queue.size();) {
    if (child + 1 < queue.size() && precedes(queue[child + 1], queue[child])) ++child;
    if (!precedes(queue[child], node)) break;
    put(queue[child]);
  }
  put(node);
}

}  // namespace

void List::push(Mutator& m, End end, Ref<String> text) {
  elements.push(m, end, text);
  cost += cost_of(text);
}

void List::pop(End end) {
  cost -= cost_of(elements.from(end));
  elements.pop(end);
}

void Set::add(Mutator& m, const HashedText& member) {
  add_node(m, *this, String::make(m, member.text()), member.hash());
}
void Set::add(Mutator& m, Ref<Node> other) { add_node(m, *this, other->key, other->hash); }
void Set::remove(Mutator& m, Ref<Node> node) { remove_node(m, *this, node); }

bool Hash::put(Mutator& m, const HashedText& field, std::string_view value) {
  const Ref<String> text = String::make(m, value);
  if (const Ref<Node> node = members.find(field)) {
    cost += cost_of_text(value.size()) - cost_of_text(node->value->size());
    node->value = text;
    return false;
  }
  add_field(m, *this, String::make(m, field.text()), field.hash(), text);
  return true;
}

void Hash::remove(Mutator& m, Ref<Node> node) {
  cost -= cost_of_text(node->value->size());
  remove_node(m, *this, node);
}

void SortedSet::add(Mutator& m, const HashedText& member, double score) {
  queue.push(m, End::right, nullptr);
  try {
    const Ref<Node> node = add_node(m, *this, String::make(m, member.text()), member.hash());
    node->place = queue.size() - 1;
    rescore(node, score);
  } catch (const std::bad_alloc&) {
    queue.pop(End::right);
    throw;
  }
  cost += cost_of_place;
}

void SortedSet::rescore(Ref<Node> node, double score) {
  node->score = score;
  settle(queue, node, node->place);
}

void SortedSet::remove(Mutator& m, Ref<Node> node) {
  const Ref<Node> last = queue.from(End::right);
  queue.pop(End::right);
  if (last != node) settle(queue, last, node->place);
  queue.trim(m);
  cost -= cost_of_place;
  remove_node(m, *this, node);
}

std::size_t cost_of(Ref<Any> object) {
  if (const auto text = object.as<String>()) return cost_of_text(text->size());
  if (const auto text = object.as<GrowingText>()) return cost_of_text(text->capacity());
  if (const auto list = object.as<List>()) return list->cost;
  if (const auto hash = object.as<Hash>()) return hash->cost;
  if (const auto set = object.as<Set>()) return set->cost;
  return object.as<SortedSet>()->cost;
}

std::string_view type_name(Ref<Any> object) {
  return text_of(object)     ? "string"
         : object.as<List>() ? "list"
         : object.as<Hash>() ? "hash"
         : object.as<Set>()  ? "set"
                             : "zset";
}

void dismantle(Ref<Any> object) {
  if (object.as<String>()) return;
  if (const auto list = object.as<List>()) list->elements.dismantle();
  if (const auto hash = object.as<Hash>()) hash->members.dismantle();
  if (const auto set = object.as<Set>()) set->members.dismantle();
  if (const auto sorted = object.as<SortedSet>()) {
    sorted->members.dismantle();
    sorted->queue.dismantle();
  }
}

Ref<Any> copy_of(Mutator& m, Ref<Any> object) {
  if (object.as<String>()) return object;
  if (const Text text = text_of(object)) return String::make(m, *text);
  if (const auto list = object.as<List>()) {
    const Ref<List> copy = m.make<List>();
    for (std::size_t i = 0; i < list->size(); ++i) copy->push(m, End::right, list->elements[i]);
    return copy;
  }
  if (const auto hash = object.as<Hash>()) {
    const Ref<Hash> copy = m.make<Hash>();
    hash->members.for_each(
        m, [&](Ref<Hash::Node> node) { add_field(m, *copy, node->key, node->hash, node->value); });
    return copy;
  }
  if (const auto set = object.as<Set>()) {
    const Ref<Set> copy = m.make<Set>();
    set->members.for_each(m, [&](Ref<Set::Node> node) { copy->add(m, node); });
    return copy;
  }
  const Ref<SortedSet> copy = m.make<SortedSet>();
  object.as<SortedSet>()->members.for_each(
      m, [&](Ref<Scored> node) { copy->add(m, node->key->view(), node->score); });
  return copy;
}

}  // namespace tessera::cache
