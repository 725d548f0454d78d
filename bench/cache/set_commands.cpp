#include "bench/cache/call.hpp"

namespace tessera::cache {
namespace {

bool has_member(Ref<Set> set, const HashedText& member) {
  return set && set->map->find(member) != nullptr;
}

void remove_member(Change<Set>& change, Set::Map::Entry& entry) {
  change.refund(cost_of_entry<Set::Map>(entry.key()->view()));
  change.object->map->erase(entry);
}

void sadd(Call& call) {
  Change<Set> change(call);
  const Ref<Set::Map> map = change.map();
  const std::size_t before = map->size();
  for (const std::string_view word : call.words.subspan(2)) {
    if (map->put(call.m, word, true)) change.charge(cost_of_entry<Set::Map>(word));
    call.m.poll();
  }
  call.reply.integer(map->size() - before);
}

void sismember(Call& call) {
  const Ref<Set> set = call.read<Set>(call.keys[0]);
  if (call.name == "smismember") call.reply.array(call.words.size() - 2);
  for (const std::string_view word : call.words.subspan(2)) {
    call.reply.integer(has_member(set, word));
    call.m.poll();
  }
}

/// Each is as likely as any other. The map is not empty.
Set::Map::Entry& random_member(const Set::Map& map, std::minstd_rand& random) {
  for (;;) {
    const std::size_t chosen = random() % map.positions();
    std::size_t at = chosen;
    if (auto* const entry = map.next(at); entry != nullptr && at == chosen + 1) return *entry;
  }
}

void spop(Call& call) {
  if (call.words.size() > 3) refuse_syntax();
  const bool counted = call.words.size() == 3;
  std::size_t count = counted ? count_of(call.words[2]) : 1;
  Change<Set> change(call);
  if (!change.object) return counted ? call.reply.array(0) : call.reply.null();
  const Ref<Set::Map> map = change.object->map;
  count = std::min(count, map->size());
  if (counted) call.reply.array(count);
  for (; count != 0; --count, call.m.poll()) {
    Set::Map::Entry& entry = random_member(*map, call.worker.random);
    call.reply_text(entry.key());
    remove_member(change, entry);
    trim(call.m, map);
  }
}

using Sets = Array<Field<Set>>;

/// Null for each key that is not there.
Ref<Sets> read_sets(Call& call) {
  const Ref<Sets> sets = call.m.make_array<Field<Set>>(call.keys.size());
  for (std::size_t i = 0; i < call.keys.size(); ++i, call.m.poll()) {
    sets[i] = call.read<Set>(call.keys[i]);
  }
  return sets;
}

/// Writes the members of a set that `passes`, and returns how many did.
template <class Passes>
std::size_t list_members(Call& call, Ref<Set> source, Passes passes) {
  if (!source) return 0;
  std::size_t count = 0;
  for (const auto& entry : *source->map) {
    call.m.poll();
    if (!passes(HashedText(entry.key()->view()))) continue;
    call.reply_text(entry.key());
    ++count;
  }
  return count;
}

std::size_t size_of(Ref<Set> set) { return set ? set->size() : 0; }

/// Writes the members of the first set that all the others have, or that all lack.
void filter_first(Call& call, Ref<Sets> sets, bool wanted) {
  call.reply.array_of([&] {
    return list_members(call, sets[0], [&](const HashedText& member) {
      return std::all_of(sets->begin() + 1, sets->end(),
                         [&](const Field<Set>& set) { return has_member(set, member) == wanted; });
    });
  });
}

void sinter(Call& call) {
  const Ref<Sets> sets = read_sets(call);
  Field<Set>& smallest = *std::ranges::min_element(*sets, {}, size_of);
  const Ref<Set> other = sets[0];
  sets[0] = smallest;
  smallest = other;
  filter_first(call, sets, true);
}

void sdiff(Call& call) {
  constexpr std::size_t finds_per_put = 4;  // Roughly, in time.
  const Ref<Sets> sets = read_sets(call);
  std::size_t members = 0;
  for (const Field<Set>& set : *sets) members += size_of(set);
  if (size_of(sets[0]) * (sets->size() - 1) <= finds_per_put * members)
    return filter_first(call, sets, false);

  // Asking each of many small sets about each member would cost more than uniting them.
  const Ref<Set::Map> others = call.m.make<Set::Map>();
  for (std::size_t i = 1; i < sets->size(); ++i, call.m.poll()) {
    list_members(call, sets[i], [&](const HashedText& member) {
      others->put(call.m, member, true);
      return false;
    });
  }
  call.reply.array_of([&] {
    return list_members(call, sets[0],
                        [&](const HashedText& member) { return others->find(member) == nullptr; });
  });
}

void sunion(Call& call) {
  const Ref<Sets> sets = read_sets(call);
  const Ref<Set::Map> seen = call.m.make<Set::Map>();
  call.reply.array_of([&] {
    for (std::size_t i = 0; i < sets->size(); ++i) {
      list_members(call, sets[i],
                   [&](const HashedText& member) { return seen->put(call.m, member, true); });
    }
    return seen->size();
  });
}

void smembers(Call& call) {
  const Ref<Set> set = call.read<Set>(call.keys[0]);
  if (!set) return call.reply.array(0);
  call.reply.array(set->size());
  for (const auto& entry : *set->map) {
    call.reply_text(entry.key());
    call.m.poll();
  }
}

}  // namespace

std::span<const Command> set_commands() {
  using enum Command::Keys;
  using enum Command::Memory;
  static constexpr auto commands = std::to_array<Command>({
      {"sadd", -3, first, sadd, takes},
      {"scard", 2, first, reply_size<Set>},
      {"sdiff", -2, rest, sdiff},
      {"sinter", -2, rest, sinter},
      {"sismember", 3, first, sismember},
      {"smembers", 2, first, smembers},
      {"smismember", -3, first, sismember},
      {"spop", -2, first, spop},
      {"srem", -3, first, remove_members<Set, remove_member>},
      {"sunion", -2, rest, sunion},
  });
  return commands;
}

}  // namespace tessera::cache
