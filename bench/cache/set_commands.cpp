#include "bench/cache/commands.hpp"
#include "bench/cache/members.hpp"

namespace tessera::cache {
namespace {

using Member = Ref<Set::Node>;

void sadd(Call& call) {
  Change<Set> change(call);
  const std::size_t before = size_of(change.get());
  for (const HashedText member : call.words.subspan(2)) {
    if (!member_of(change.get(), member)) change.edit()->add(call.m, member);
    call.m.poll();
  }
  call.reply.integer(change.get()->size() - before);
}

void sismember(Call& call) {
  const Ref<Set> set = call.read<Set>(call.keys[0]);
  if (call.name == "smismember") call.reply.array(call.words.size() - 2);
  for (const std::string_view word : call.words.subspan(2)) {
    call.reply.integer(member_of(set, word) != nullptr);
    call.m.poll();
  }
}

void smove(Call& call) {
  Change<Set> source(call);
  if (!source.get()) return call.reply.integer(0);
  Change<Set> target(call, call.keys[1]);
  const Member member = member_of(source.get(), call.words[3]);
  if (member && source.get() != target.get()) {
    if (!target.get() || !target.get()->has(member)) target.edit()->add(call.m, member);
    source.edit()->remove(call.m, member);
  }
  call.reply.integer(member != nullptr);
}

void spop(Call& call) {
  if (call.words.size() > 3) refuse_syntax();
  const bool counted = call.words.size() == 3;
  std::size_t count = counted ? count_of(call.words[2]) : 1;
  Change<Set> change(call);
  if (!change.get() && !counted) return call.reply.null();
  count = std::min(count, size_of(change.get()));
  if (counted) call.reply.set(count);
  for (; count != 0; --count, call.m.poll()) {
    const Member member = change.get()->members.pick(call.worker.random);
    call.reply_text(member->key);
    change.edit()->remove(call.m, member);
  }
}

void srandmember(Call& call) {
  if (call.words.size() > 3) refuse_syntax();
  if (call.words.size() == 2) {
    const Ref<Set> set = call.read<Set>(call.keys[0]);
    return set ? call.reply_text(set->members.pick(call.worker.random)->key) : call.reply.null();
  }
  const std::int64_t count = integer_in(call.words[2], -max_integer, max_integer);
  sample_members(
      call, call.read<Set>(call.keys[0]), count, [&](std::size_t size) { call.reply.array(size); },
      [&](Member member) { call.reply_text(member->key); });
}

void reply_members(Call& call, Ref<Set> set) {
  call.reply.set(size_of(set));
  if (set) set->members.for_each(call.m, [&](Member member) { call.reply_text(member->key); });
}

void smembers(Call& call) { reply_members(call, call.read<Set>(call.keys[0])); }

using KeySpan = std::span<const HashedText>;
using Sets = Array<Field<Set>>;

/// Each once, and null for a key that is not there.
Ref<Sets> read_sets(Call& call, KeySpan keys) {
  const std::vector<RepeatedKey> each = distinct(keys);
  const Ref<Sets> sets = call.m.make_array<Field<Set>>(each.size());
  for (std::size_t i = 0; i < each.size(); ++i, call.m.poll()) {
    sets[i] = call.read<Set>(*each[i].key);
  }
  return sets;
}

/// Stops when `visit` returns false.
template <class Visit>
void for_each_common(Call& call, KeySpan keys, Visit visit) {
  const Ref<Sets> sets = read_sets(call, keys);
  const Ref<Set> smallest = *std::ranges::min_element(*sets, {}, size_of<Set>);
  if (!smallest) return;
  smallest->members.for_each_while(call.m, [&](Member member) {
    const auto has = [&](Ref<Set> set) { return set == smallest || set->has(member); };
    return !std::ranges::all_of(*sets, has) || visit(member);
  });
}

Ref<Set> intersection_of(Call& call, KeySpan keys) {
  const Ref<Set> result = call.m.make<Set>();
  for_each_common(call, keys, [&](Member member) { return result->add(call.m, member), true; });
  return result;
}

Ref<Set> union_of(Call& call, KeySpan keys) {
  const Ref<Sets> sets = read_sets(call, keys);
  const Ref<Set> result = call.m.make<Set>();
  for (std::size_t i = 0; i < sets->size(); ++i) {
    if (!sets[i]) continue;
    sets[i]->members.for_each(call.m, [&](Member member) {
      if (!result->has(member)) result->add(call.m, member);
    });
  }
  return result;
}

/// For each other set, this walks the smaller of it and the first.
Ref<Set> difference_of(Call& call, KeySpan keys) {
  const Ref<Set> source = call.read<Set>(keys[0]);
  const Ref<Sets> others = read_sets(call, keys.subspan(1));
  const Ref<Set> result = call.m.make<Set>();
  if (!source) return result;
  const auto is_large = [&](Ref<Set> set) { return size_of(set) >= source->size(); };
  std::vector<Ref<Set>> large;
  std::ranges::copy_if(*others, std::back_inserter(large), is_large);
  source->members.for_each(call.m, [&](Member member) {
    if (std::ranges::none_of(large, [&](Ref<Set> set) { return set->has(member); })) {
      result->add(call.m, member);
    }
  });
  for (std::size_t i = 0; i < others->size(); ++i) {
    if (!others[i] || is_large(others[i])) continue;
    others[i]->members.for_each(call.m, [&](Member other) {
      if (const Member member = result->members.find(other->key->view(), other->hash)) {
        result->remove(call.m, member);
      }
    });
  }
  return result;
}

template <Ref<Set> (*operation)(Call&, KeySpan)>
void reply_result(Call& call) {
  reply_members(call, operation(call, call.keys));
}

template <Ref<Set> (*operation)(Call&, KeySpan)>
void store_result(Call& call) {
  call.store(call.keys[0], operation(call, call.keys.subspan(1)));
}

void sinter(Call& call) {
  std::size_t count = 0;
  const auto write = [&](Member member) { return call.reply_text(member->key), ++count, true; };
  call.reply.backfill([&] { for_each_common(call, call.keys, write); },
                      [&] { call.reply.set(count); });
}

void sintercard(Call& call) {
  const std::size_t keys = count_of(call.words[1], 1, "numkeys should be greater than 0");
  if (keys + 2 > call.words.size()) refuse("Number of keys can't be greater than number of args");
  std::size_t limit = 0;
  for (OptionReader options(call.words, keys + 2); options.has_more();) {
    if (!options.take("limit", 1)) refuse_syntax();
    limit = count_of(options.next(), 0, "LIMIT can't be negative");
  }
  std::size_t count = 0;
  for_each_common(call, call.keys, [&](Member /*member*/) { return ++count != limit; });
  call.reply.integer(count);
}

}  // namespace

CommandGroup set_commands() {
  using namespace key_words;
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"sadd", -3, first, sadd, grows},
      {"scard", 2, first, reply_size<Set>},
      {"sdiff", -2, rest, reply_result<difference_of>},
      {"sdiffstore", -3, rest, store_result<difference_of>, grows},
      {"sinter", -2, rest, sinter},
      {"sintercard", -3, counted, sintercard},
      {"sinterstore", -3, rest, store_result<intersection_of>, grows},
      {"sismember", 3, first, sismember},
      {"smembers", 2, first, smembers},
      {"smismember", -3, first, sismember},
      {"smove", 4, first_two, smove, writes},
      {"spop", -2, first, spop, writes},
      {"srandmember", -2, first, srandmember},
      {"srem", -3, first, remove_members<Set>, writes},
      {"sscan", -3, first, scan_members<Set>},
      {"sunion", -2, rest, reply_result<union_of>},
      {"sunionstore", -3, rest, store_result<union_of>, grows},
  });
  return {"set", commands};
}

}  // namespace tessera::cache
