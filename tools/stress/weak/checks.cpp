// The checks that nothing is cleared, run or moved too soon or twice. They hold however long the
// heap keeps its garbage.
#include <fmt/core.h>
#include <algorithm>
#include <cstring>

#include "tools/stress/weak/graph.hpp"

namespace tessera::stress::weak {
namespace {

constexpr std::string_view wrong_value = "does not have its value";

template <class T>
Ref<T> referrer_of(Ref<Any> cell, const Shadow& object) {
  const Ref<T> referrer = cell.as<Cell>()->referrer.get().as<T>();
  if (!referrer) mismatch("the referrer of", object, "is damaged");
  return referrer;
}

/// Works for any key that the caller holds, even one whose references have been cleared.
Ref<Any> value_for(const Shadow& cell, Ref<Any> key) {
  return cell.referrer == Referrer::map ? referrer_of<Table>(cell.found, cell)->get(key)
                                        : referrer_of<Pair>(cell.found, cell)->value_for(key);
}

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  for (const auto count : {&Tally::cleared, &Tally::revived, &Tally::finalized, &Tally::resurrected,
                           &Tally::freed, &Tally::overdue}) {
    this->*count += other.*count;
  }
  return *this;
}

Graph::Item Graph::checked(Referrer from, Ref<Any> value, Shadow* object) {
  if (object == nullptr) {
    if (value) throw Mismatch("a slot among the weak references should be null");
    return {};
  }
  if (id_of(value) != object->id) mismatch(name_of(from), *object, "leads to something else");
  if (object->is_freed)
    mismatch(name_of(from), *object, "is left after its phantom or destructor has run");
  if (const Ref<Buffer> buffer = value.as<Buffer>();
      buffer &&
      (buffer->size() != object->length || buffer[object->length - 1] != object->scribble))
    mismatch(name_of(from), *object, "does not show what was written at its pinned address");
  return {value, object};
}

void Graph::check_pin() const {
  const Shadow* const object = model_.pinned;
  if (object == nullptr) return;
  const auto is_at = [&](std::size_t index, std::uint64_t word) {
    return std::memcmp(&pin_.bytes()[index * sizeof word], &word, sizeof word) == 0;
  };
  if (!is_at(0, object->id) || !is_at(object->length - 1, object->scribble))
    mismatch("the pinned address of", *object, "has other bytes");
}

std::vector<Graph::Item> Graph::read_links(Item cell) {
  const Shadow& owner = *cell.object;
  std::vector<Item> given;
  std::vector<bool> is_given(owner.links.size());
  const auto give = [&](Ref<Any> key, Ref<Any> value) {
    if (!key) {
      if (value) mismatch("the ephemeron of", owner, "has a value and no key");
      return;
    }
    const auto link =
        std::ranges::find(owner.links, id_of(key), [](const Link& each) { return each.key->id; });
    const auto index = static_cast<std::size_t>(link - owner.links.begin());
    if (link == owner.links.end() || is_given[index])
      mismatch("the referrer of", owner, "gives an object that it should not have");
    is_given[index] = true;
    model_.on_given(owner.referrer, *link);
    if (!model_.has_reached(*link->key)) ++tally_.revived;
    given.push_back(checked(owner.referrer, key, link->key));
    if (link->value == nullptr) return;
    if (id_of(value) != link->value->id) mismatch(name_of(owner.referrer), *link->key, wrong_value);
    given.push_back(checked(Referrer::none, value, link->value));
  };

  if (owner.referrer == Referrer::weak) {
    give(referrer_of<Weak<Any>>(cell.value, owner)->get(), nullptr);
  } else if (owner.referrer == Referrer::soft) {
    give(referrer_of<Soft<Any>>(cell.value, owner)->get(), nullptr);
  } else if (owner.referrer == Referrer::ephemeron) {
    const Ref<Pair> pair = referrer_of<Pair>(cell.value, owner);
    give(pair->key(), pair->value());
  } else if (owner.referrer == Referrer::map) {
    const Ref<Table> table = referrer_of<Table>(cell.value, owner);
    for (std::size_t at = 0; const Ref<Pair> entry = table->next(at);)
      give(entry->key(), entry->value());
  }
  for (std::size_t i = 0; i < owner.links.size(); ++i) {
    if (is_given[i]) continue;
    Model::on_cleared(owner.referrer, owner.links[i]);
    ++tally_.cleared;
  }
  return given;
}

void Graph::compare_all(Reading reading, std::span<const Item> more) {
  const NotPreempted whole;
  ++audits_;
  model_.survey();
  std::vector<Shadow*> unscanned;
  std::vector<std::pair<const Shadow*, const Link*>> waiting;
  const auto reach = [&](Item item) {
    Shadow* const object = item.object;
    if (object == nullptr) return;
    if (std::exchange(object->audit, audits_) != audits_) {
      object->found = item.value;
      unscanned.push_back(object);
    } else if (object->found != item.value) {
      mismatch("two references to", *object, "differ");
    }
  };
  for (std::size_t slot = 0; slot < Model::root_count; ++slot) reach(read({{}, slot}));
  std::ranges::for_each(more, reach);
  while (!unscanned.empty()) {
    const Item item{unscanned.back()->found, unscanned.back()};
    unscanned.pop_back();
    if (item.object->length == 0) {
      for (std::size_t slot = 0; slot < item.object->slots.size(); ++slot)
        reach(read({item, slot}));
      if (reading == Reading::all) std::ranges::for_each(read_links(item), reach);
      for (const Link& link : item.object->links) {
        if (link.value != nullptr) waiting.emplace_back(item.object, &link);
      }
    }
    if (!unscanned.empty()) continue;
    std::erase_if(waiting, [&](const auto& each) {
      const auto [owner, link] = each;
      if (link->key->audit != audits_) return false;
      const Ref<Any> value = value_for(*owner, link->key->found);
      if (id_of(value) != link->value->id)
        mismatch(name_of(owner->referrer), *link->key, wrong_value);
      reach(checked(Referrer::none, value, link->value));
      return true;
    });
  }
  check_pin();
}

void Graph::receive(std::span<const Notice> notices) {
  if (notices.empty()) return;
  const NotPreempted whole;
  model_.survey();
  std::vector<Cleanup> freeing;
  std::vector<Item> resurrected;
  std::vector<Shadow*> held;
  for (const Notice& notice : notices) {
    const auto awaited = model_.awaited.extract(notice.number);
    if (!awaited) throw Mismatch(fmt::format("a cleanup of object {} ran twice", notice.id));
    const Cleanup& cleanup = awaited.mapped();
    if (notice.id != cleanup.object->id)
      mismatch(name_of(cleanup.kind), *cleanup.object, "was given something else");
    if (cleanup.kind != Cleanup::Kind::finalizer) {
      freeing.push_back(cleanup);
      continue;
    }
    Model::on_finalized(cleanup);
    ++tally_.finalized;
    if (!notice.resurrected) continue;
    resurrected.push_back(checked(Referrer::none, notice.resurrected, cleanup.object));
    held.push_back(cleanup.object);
  }
  model_.on_freed(freeing, held);
  tally_.freed += freeing.size();
  tally_.resurrected += resurrected.size();
  if (resurrected.empty()) return;
  compare_all(Reading::spare, resurrected);
  for (int i = 0; i < 2; ++i) insert(random_.among(resurrected));
}

void Graph::audit(Mutator& /*mutator*/) {
  receive(mailbox_->take());
  compare_all(Reading::all);
}

void Graph::expect_softs_kept(Mutator& mutator, const std::function<void()>& collect) {
  audit(mutator);  // Finds out which have lasted until now.
  model_.is_memory_ample = true;
  collect();
  drain_cleanups(mutator, heap_);
  audit(mutator);
  model_.is_memory_ample = false;
}

}  // namespace tessera::stress::weak
