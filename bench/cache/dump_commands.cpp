#include "bench/cache/commands.hpp"
#include "bench/cache/dump.hpp"

namespace tessera::cache {
namespace {

void dump(Call& call) {
  const Item* const item = call.use(call.keys[0]);
  if (item == nullptr) return call.reply.null();
  call.reply.bulk(dump_of(call.m, item->object, call.longest_text()));
}

void restore(Call& call) {
  constexpr std::int64_t second = 1'000'000'000;
  bool replaces = false;
  bool is_absolute = false;
  bool has_frequency = false;
  std::optional<std::int64_t> idle;
  for (OptionReader options(call.words, 4); options.has_more();) {
    if (options.take("replace")) {
      replaces = true;
    } else if (options.take("absttl")) {
      is_absolute = true;
    } else if (!has_frequency && options.take("idletime", 1)) {
      idle = integer_of(options.next());
      if (idle < 0) refuse("Invalid IDLETIME value, must be >= 0");
    } else if (!idle && options.take("freq", 1)) {
      const std::int64_t frequency = integer_of(options.next());
      if (frequency < 0 || frequency > 255) refuse("Invalid FREQ value, must be >= 0 and <= 255");
      has_frequency = true;
    } else {
      refuse_syntax();
    }
  }
  const HashedText& key = call.keys[0];
  if (!replaces && call.use(key) != nullptr)
    throw Refusal{"BUSYKEY Target key name already exists."};
  const std::int64_t life = integer_of(call.words[2]);
  if (life < 0) refuse("Invalid TTL value, must be >= 0");
  const Time expires = life == 0 ? never : call.time_of(life, 1, is_absolute ? 0 : call.now.time);
  const Ref<Any> object = value_of_dump(call, call.words[3]);
  if (expires != never && expires <= call.now.time) {
    call.db.erase(key, call.now);
  } else {
    Item& item = call.db.replace(call.m, key, object, call.now, expires);
    item.used -= std::min(idle.value_or(0), item.used / second) * second;
  }
  call.reply.ok();
}

}  // namespace

CommandGroup dump_commands() {
  using namespace key_words;
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"dump", 2, first, dump},
      {"restore", -4, first, restore, grows},
  });
  return {"generic", commands};
}

}  // namespace tessera::cache
