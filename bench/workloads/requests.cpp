#include <algorithm>

#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

constexpr std::uint32_t names = 16;
constexpr std::uint32_t bucket_count = 4;
constexpr std::uint32_t recent_count = 4;

struct Member;

/// A string, a list or a map, or a number when all three are null.
struct Value {
  Field<Bytes> text;
  Field<Refs<Value>> items;
  Field<Refs<Member>> buckets;
  std::uint32_t number;
  static constexpr auto fields =
      tessera::fields<Value>(&Value::text, &Value::items, &Value::buckets);
};

struct Member {
  Field<Bytes> key;
  Field<Value> value;
  Field<Member> chain;
  static constexpr auto fields =
      tessera::fields<Member>(&Member::key, &Member::value, &Member::chain);
};

struct Session {
  Field<Bytes> token;
  Field<Refs<Value>> recent;
  std::uint32_t requests;
  static constexpr auto fields = tessera::fields<Session>(&Session::token, &Session::recent);
};

std::uint32_t bucket(const Bytes& key) {
  std::uint32_t hash = 0;
  for (const std::uint8_t letter : key) hash = hash * 31 + letter;
  return (hash >> 4) % bucket_count;
}

Ref<Member> find(Ref<Value> map, const Bytes& key) {
  Ref<Member> member = map->buckets[bucket(key)];
  while (member && !std::ranges::equal(*member->key, key)) member = member->chain;
  return member;
}

/// Copies the text to `out`, unless that is null, and returns where it ends.
std::size_t append(const Bytes& text, std::uint8_t* out, std::size_t at) {
  if (out != nullptr) std::copy(text.begin(), text.end(), out + at);
  return at + text.size();
}

/// Serialises the value as `append` does a string.
std::size_t render(Ref<Value> value, std::uint8_t* out, std::size_t at) {
  if (const Ref<Bytes> text = value->text) return append(*text, out, at);
  if (const Ref<Refs<Value>> items = value->items) {
    for (const Ref<Value> item : *items) at = render(item, out, at);
    return at;
  }
  if (const Ref<Refs<Member>> buckets = value->buckets) {
    for (Ref<Member> member : *buckets) {
      for (; member; member = member->chain) {
        at = render(member->value, out, append(*member->key, out, at));
      }
    }
    return at;
  }
  if (out != nullptr) out[at] = static_cast<std::uint8_t>(value->number);
  return at + 1;
}

/// A server: documents of strings, lists and maps come and go around a long-lived session table.
class Requests final : public HeapWorkload {
 public:
  explicit Requests(const Setting& setting)
      : HeapWorkload(setting.heap),
        sessions_(m.make_array<Field<Session>>(65'536 * setting.live)),
        state_key_(make_key(names)) {
    for (std::size_t i = 0; i < sessions_->size(); ++i) sessions_[i] = log_in();
  }

  void step(int /*index*/) override {
    m.poll();
    for (int i = 0; i < 8; ++i) serve();
  }

 private:
  Ref<Bytes> make_string(std::uint32_t length, std::uint32_t letter) {
    return m.make_array<std::uint8_t>(length, static_cast<std::uint8_t>('a' + letter));
  }

  Ref<Bytes> make_key(std::uint32_t name) { return make_string(4 + name % 8, name); }

  /// Parses a value into the map, under the key with that name.
  void put(Ref<Value> map, std::uint32_t name, int depth) {
    const Ref<Bytes> key = make_key(name);
    const Ref<Value> value = parse(depth);
    if (const Ref<Member> member = find(map, *key)) {
      member->value = value;
    } else {
      const std::uint32_t index = bucket(*key);
      map->buckets[index] = m.make<Member>(key, value, map->buckets[index]);
    }
  }

  Ref<Value> make_map(std::uint32_t members, int depth) {
    const Ref<Value> map =
        m.make<Value>(nullptr, nullptr, m.make_array<Field<Member>>(bucket_count));
    for (std::uint32_t i = 0; i < members; ++i) put(map, random() % names, depth);
    return map;
  }

  Ref<Refs<Value>> parse_many(std::uint32_t count, int depth) {
    const Ref<Refs<Value>> values = m.make_array<Field<Value>>(count);
    for (std::uint32_t i = 0; i < count; ++i) values[i] = parse(depth);
    return values;
  }

  /// Makes what a parser would, with containers nested at most `depth` deep.
  Ref<Value> parse(int depth) {
    const std::uint32_t kind = random() % (depth == 0 ? 2 : 4);
    const std::uint32_t size = random();
    if (kind == 0) return m.make<Value>(nullptr, nullptr, nullptr, size);
    if (kind == 1) return m.make<Value>(make_string(4 + size % 64, size % 26));
    if (kind == 2) return m.make<Value>(nullptr, parse_many(1 + size % 6, depth - 1));
    return make_map(1 + size % 6, depth - 1);
  }

  Ref<Session> log_in() {
    const Ref<Bytes> token = make_string(32, random() % 26);
    return m.make<Session>(token, parse_many(recent_count, 1));
  }

  /// Answers with the token, a value the session kept, and the request. May keep part of that.
  void serve() {
    const std::uint32_t range = 1 + random_below(sessions_->size());
    const std::uint32_t id = random() % range;
    if (random() % 64 == 0) sessions_[id] = log_in();
    const Ref<Value> request = make_map(8, 2);
    put(request, names, 1);

    const Ref<Session> session = sessions_[id];
    const std::uint32_t slot = session->requests++ % recent_count;
    const Ref<Value> kept = session->recent[slot];
    Bytes& response = *m.make_array<std::uint8_t>(
        render(request, nullptr, render(kept, nullptr, session->token->size())));
    std::uint8_t* out = response.data();
    render(request, out, render(kept, out, append(*session->token, out, 0)));
    add_to_checksum(std::ssize(response) + response[random_below(response.size())]);

    if (random() % 2 == 0) session->recent[slot] = find(request, *state_key_)->value;
  }

  Ref<Refs<Session>> sessions_;
  Ref<Bytes> state_key_;
};

}  // namespace

void run_requests(Copy& copy, const Setting& setting) { run_workload<Requests>(copy, setting); }

}  // namespace tessera::bench
