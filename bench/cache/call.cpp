#include "bench/cache/call.hpp"

namespace tessera::cache {

void Call::check_text_size(std::size_t size) const {
  if (size > longest_text()) refuse("string exceeds maximum allowed size (proto-max-bulk-len)");
}

std::span<char> Call::writable_text(const HashedText& key, std::size_t least) {
  const Item* const item = use(key);
  const Ref<Any> old = item != nullptr ? item->object.get() : nullptr;
  const std::size_t before = text_of(old).value_or("").size();
  if (least > before + words.back().size()) admit(least - before);
  Ref<GrowingText> text = old.as<GrowingText>();
  if (!text) {
    text = m.make<GrowingText>();
    text->resize(m, std::max(least, before));
    std::ranges::copy(text_of(old).value_or(""), text->begin());
    db.put(m, key, text, now);
  } else if (least > before) {
    const std::size_t cost = cost_of(text);
    text->resize(m, least);
    db.note_change(key, cost_of(text) - cost);
  }
  return {text->begin(), text->size()};
}

Database& Call::database(int index) const {
  if (static_cast<std::size_t>(index) >= Keyspace::database_count) {
    refuse("DB index is out of range");
  }
  return keyspace.database(static_cast<std::size_t>(index));
}

Time Call::time_of(std::int64_t amount, std::int64_t unit, Time base) const {
  if (__builtin_mul_overflow(amount, unit, &amount) ||
      __builtin_add_overflow(amount, base, &base)) {
    refuse_time();
  }
  return base;
}

void Call::refuse_time() const {
  refuse("invalid expire time in '" + std::string(name) + "' command");
}

std::vector<RepeatedKey> distinct(std::span<const HashedText> keys) {
  std::vector<RepeatedKey> result;
  std::unordered_map<std::uint64_t, std::size_t> places;  // By hash.
  for (const HashedText& key : keys) {
    const std::size_t place = places.try_emplace(key.hash(), result.size()).first->second;
    if (place < result.size() && result[place].key->text() == key.text()) {
      ++result[place].times;
    } else {
      result.push_back({&key, 1});
    }
  }
  return result;
}

}  // namespace tessera::cache
