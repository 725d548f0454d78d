#include "bench/cache/call.hpp"

namespace tessera::cache {
namespace {

Ref<String> value_in(Ref<Hash> hash, std::string_view field) {
  const Hash::Map::Entry* const entry = hash ? hash->map->find(field) : nullptr;
  return entry != nullptr ? entry->value.get() : nullptr;
}

/// Returns whether the field is new.
bool set_field(Call& call, Change<Hash>& change, std::string_view field, std::string_view value) {
  const Ref<Hash::Map> map = change.map();
  const Ref<String> text = String::make(call.m, value);
  Field<String>& slot = map->emplace(call.m, field).value;
  const bool is_new = !slot;
  change.charge(cost_of_text(value.size()) +
                (is_new ? cost_of_entry<Hash::Map>(field) : 0 - cost_of_text(slot->size())));
  slot = text;
  return is_new;
}

void remove_field(Change<Hash>& change, Hash::Map::Entry& entry) {
  change.refund(cost_of_entry<Hash::Map>(entry.key()->view()) + cost_of_text(entry.value->size()));
  change.object->map->erase(entry);
}

void hset(Call& call) {
  if (call.words.size() % 2 != 0) refuse_arity(call.name);
  Change<Hash> change(call);
  std::size_t added = 0;
  for (std::size_t i = 2; i < call.words.size(); i += 2) {
    if (set_field(call, change, call.words[i], call.words[i + 1])) ++added;
  }
  call.name == "hmset" ? call.reply.ok() : call.reply.integer(added);
}

void hsetnx(Call& call) {
  Change<Hash> change(call);
  call.reply.integer(!value_in(change.object, call.words[2]) &&
                     set_field(call, change, call.words[2], call.words[3]));
}

void hincrby(Call& call) {
  const std::int64_t step = integer_of(call.words[3]);
  Change<Hash> change(call);
  const Ref<String> text = value_in(change.object, call.words[2]);
  const auto before = text ? parse_integer(text->view()) : 0;
  if (!before) refuse("hash value is not an integer");
  const std::int64_t value = checked_sum(*before, step);
  set_field(call, change, call.words[2], std::to_string(value));
  call.reply.integer(value);
}

void hget(Call& call) { call.reply_text(value_in(call.read<Hash>(call.keys[0]), call.words[2])); }

void hexists(Call& call) {
  call.reply.integer(value_in(call.read<Hash>(call.keys[0]), call.words[2]) != nullptr);
}

void hmget(Call& call) {
  const Ref<Hash> hash = call.read<Hash>(call.keys[0]);
  call.reply.array(call.words.size() - 2);
  for (const std::string_view field : call.words.subspan(2)) {
    call.reply_text(value_in(hash, field));
    call.m.poll();
  }
}

template <bool names, bool values>
void list_fields(Call& call) {
  const Ref<Hash> hash = call.read<Hash>(call.keys[0]);
  if (!hash) return call.reply.array(0);
  call.reply.array(hash->size() * (names && values ? 2 : 1));
  for (const auto& entry : *hash->map) {
    if (names) call.reply_text(entry.key());
    if (values) call.reply_text(entry.value);
    call.m.poll();
  }
}

}  // namespace

std::span<const Command> hash_commands() {
  using enum Command::Keys;
  using enum Command::Memory;
  static constexpr auto commands = std::to_array<Command>({
      {"hdel", -3, first, remove_members<Hash, remove_field>},
      {"hexists", 3, first, hexists},
      {"hget", 3, first, hget},
      {"hgetall", 2, first, list_fields<true, true>},
      {"hincrby", 4, first, hincrby, takes},
      {"hkeys", 2, first, list_fields<true, false>},
      {"hlen", 2, first, reply_size<Hash>},
      {"hmget", -3, first, hmget},
      {"hmset", -4, first, hset, takes},
      {"hset", -4, first, hset, takes},
      {"hsetnx", 4, first, hsetnx, takes},
      {"hvals", 2, first, list_fields<false, true>},
  });
  return commands;
}

}  // namespace tessera::cache
