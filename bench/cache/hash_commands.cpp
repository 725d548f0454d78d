#include <cmath>

#include "bench/cache/commands.hpp"
#include "bench/cache/members.hpp"

namespace tessera::cache {
namespace {

Ref<String> value_in(Ref<Hash> hash, std::string_view field) {
  const Ref<Hash::Node> node = member_of(hash, field);
  return node ? node->value.get() : nullptr;
}

std::string_view field_value(Ref<Hash::Node> node) { return node->value->view(); }

void hset(Call& call) {
  if (call.words.size() % 2 != 0) refuse_arity(call.name);
  Change<Hash> change(call);
  std::size_t added = 0;
  for (std::size_t i = 2; i < call.words.size(); i += 2) {
    if (change.edit()->put(call.m, call.words[i], call.words[i + 1])) ++added;
  }
  call.name == "hmset" ? call.reply.ok() : call.reply.integer(added);
}

void hsetnx(Call& call) {
  Change<Hash> change(call);
  call.reply.integer(!value_in(change.get(), call.words[2]) &&
                     change.edit()->put(call.m, call.words[2], call.words[3]));
}

void hincrby(Call& call) {
  const std::int64_t step = integer_of(call.words[3]);
  Change<Hash> change(call);
  const Ref<String> text = value_in(change.get(), call.words[2]);
  const auto before = text ? parse_integer(text->view()) : 0;
  if (!before) refuse("hash value is not an integer");
  const std::int64_t value = checked_sum(*before, step);
  change.edit()->put(call.m, call.words[2], std::to_string(value));
  call.reply.integer(value);
}

void hincrbyfloat(Call& call) {
  const long double step = float_of(call.words[3]);
  if (std::isinf(step)) refuse("value is NaN or Infinity");
  Change<Hash> change(call);
  const Ref<String> text = value_in(change.get(), call.words[2]);
  const std::string sum =
      float_sum(text ? float_of(text->view(), "hash value is not a float") : 0, step);
  change.edit()->put(call.m, call.words[2], sum);
  call.reply.bulk(sum);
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

void hstrlen(Call& call) {
  call.reply.integer(size_of(value_in(call.read<Hash>(call.keys[0]), call.words[2])));
}

template <bool names, bool values>
void list_fields(Call& call) {
  const Ref<Hash> hash = call.read<Hash>(call.keys[0]);
  names&& values ? call.reply.map(size_of(hash)) : call.reply.array(size_of(hash));
  if (!hash) return;
  hash->members.for_each(call.m, [&](Ref<Hash::Node> node) {
    if (names) call.reply_text(node->key);
    if (values) call.reply_text(node->value);
  });
}

void hrandfield(Call& call) {
  if (call.words.size() == 2) {
    const Ref<Hash> hash = call.read<Hash>(call.keys[0]);
    return hash ? call.reply_text(hash->members.pick(call.worker.random)->key) : call.reply.null();
  }
  const std::int64_t count = integer_in(call.words[2], -max_integer, max_integer);
  OptionReader options(call.words, 3);
  const bool with_values = options.take("withvalues");
  if (options.has_more()) refuse_syntax();
  if (with_values && std::abs(count) > max_integer / 2) refuse("value is out of range");
  sample_members(
      call, call.read<Hash>(call.keys[0]), count,
      [&](std::size_t size) { with_values ? call.reply.pairs(size) : call.reply.array(size); },
      [&](Ref<Hash::Node> node) {
        if (with_values) call.reply.pair();
        call.reply_text(node->key);
        if (with_values) call.reply_text(node->value);
      });
}

}  // namespace

CommandGroup hash_commands() {
  using namespace key_words;
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"hdel", -3, first, remove_members<Hash>, writes},
      {"hexists", 3, first, hexists},
      {"hget", 3, first, hget},
      {"hgetall", 2, first, list_fields<true, true>},
      {"hincrby", 4, first, hincrby, grows},
      {"hincrbyfloat", 4, first, hincrbyfloat, grows},
      {"hkeys", 2, first, list_fields<true, false>},
      {"hlen", 2, first, reply_size<Hash>},
      {"hmget", -3, first, hmget},
      {"hmset", -4, first, hset, grows},
      {"hrandfield", -2, first, hrandfield},
      {"hscan", -3, first, scan_members<Hash, field_value>},
      {"hset", -4, first, hset, grows},
      {"hsetnx", 4, first, hsetnx, grows},
      {"hstrlen", 3, first, hstrlen},
      {"hvals", 2, first, list_fields<false, true>},
  });
  return {"hash", commands};
}

}  // namespace tessera::cache
