#include "bench/cache/commands.hpp"

namespace tessera::cache {
namespace {

enum class From : bool { now, epoch };

template <std::int64_t unit, From from>
void expire(Call& call) {
  bool nx = false;
  bool xx = false;
  bool gt = false;
  bool lt = false;
  for (const std::string_view word : call.words.subspan(3)) {
    bool* const flag = is_word(word, "nx")   ? &nx
                       : is_word(word, "xx") ? &xx
                       : is_word(word, "gt") ? &gt
                       : is_word(word, "lt") ? &lt
                                             : nullptr;
    if (flag == nullptr) refuse("Unsupported option " + excerpt(word));
    *flag = true;
  }
  if (nx && (xx || gt || lt))
    refuse("NX and XX, GT or LT options at the same time are not compatible");
  if (gt && lt) refuse("GT and LT options at the same time are not compatible");
  const Time when =
      call.time_of(integer_of(call.words[2]), unit, from == From::now ? call.now.time : 0);

  Item* const item = call.use(call.keys[0]);
  if (item == nullptr || (item->expires == never ? xx || gt
                                                 : nx || (gt && when <= item->expires) ||
                                                       (lt && when >= item->expires))) {
    return call.reply.integer(0);
  }
  if (when <= call.now.time) {
    call.db.erase(call.keys[0], call.now);
  } else {
    call.db.set_expiry(call.keys[0], *item, when);
  }
  call.reply.integer(1);
}

template <std::uint64_t unit, From from>
void ttl(Call& call) {
  const Item* const item = call.db.find(call.keys[0], call.now);
  if (item == nullptr) return call.reply.integer(-2);
  if (item->expires == never) return call.reply.integer(-1);
  const Time left = item->expires - (from == From::now ? call.now.time : 0);
  call.reply.integer((static_cast<std::uint64_t>(left) + unit / 2) / unit);
}

void persist(Call& call) {
  Item* const item = call.use(call.keys[0]);
  const bool expires = item != nullptr && item->expires != never;
  if (expires) call.db.set_expiry(call.keys[0], *item, never);
  call.reply.integer(expires);
}

}  // namespace

CommandGroup expiry_commands() {
  using namespace key_words;
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"expire", -3, first, expire<1000, From::now>, writes},
      {"expireat", -3, first, expire<1000, From::epoch>, writes},
      {"expiretime", 2, first, ttl<1000, From::epoch>},
      {"persist", 2, first, persist, writes},
      {"pexpire", -3, first, expire<1, From::now>, writes},
      {"pexpireat", -3, first, expire<1, From::epoch>, writes},
      {"pexpiretime", 2, first, ttl<1, From::epoch>},
      {"pttl", 2, first, ttl<1, From::now>},
      {"ttl", 2, first, ttl<1000, From::now>},
  });
  return {"generic", commands};
}

}  // namespace tessera::cache
