#pragma once

#include <algorithm>
#include <utility>

#include "bench/harness/workload.hpp"
#include "bench/native/objects.hpp"

namespace tessera::bench::native {

template <class Memory>
class Requests final : public Workload {
  using New = Objects<Memory>;
  template <class T>
  using Ptr = Owner<Memory, T>;

 public:
  explicit Requests(std::uint32_t live)
      : sessions_(New::template make_array<Session>(65'536 * live)), state_key_(make_key(names)) {
    for (Ptr<Session>& session : *sessions_) session = log_in();
  }

  void step(int /*index*/) override {
    for (int i = 0; i < 8; ++i) serve();
  }

 private:
  static constexpr std::uint32_t names = 16;
  static constexpr std::uint32_t bucket_count = 4;
  static constexpr std::uint32_t recent_count = 4;

  struct Member;
  struct Value {
    Ptr<Bytes> text{};
    Ptr<Array<Ptr<Value>>> items{};
    Ptr<Array<Ptr<Member>>> buckets{};
    std::uint32_t number = 0;
  };
  struct Member {
    Ptr<Bytes> key;
    Ptr<Value> value;
    Ptr<Member> chain;
  };
  struct Session {
    Ptr<Bytes> token;
    Ptr<Array<Ptr<Value>>> recent;
    std::uint32_t requests = 0;
  };

  static void drop(Value* value) {
    if constexpr (manual<Memory>) {
      if (value->text != nullptr) New::drop(value->text);
      if (value->items != nullptr) drop(&*value->items);
      if (value->buckets != nullptr) {
        for (Member* member : *value->buckets) {
          while (member != nullptr) {
            New::drop(member->key);
            drop(member->value);
            New::drop(std::exchange(member, member->chain));
          }
        }
        New::drop(value->buckets);
      }
      New::drop(value);
    }
  }

  static void drop(Array<Ptr<Value>>* values) {
    for (const Ptr<Value>& value : *values) drop(&*value);
    New::drop(values);
  }

  static Ptr<Bytes> make_string(std::uint32_t length, std::uint32_t letter) {
    Ptr<Bytes> text = New::make_bytes(length);
    std::fill(text->begin(), text->end(), static_cast<std::uint8_t>('a' + letter));
    return text;
  }

  static Ptr<Bytes> make_key(std::uint32_t name) { return make_string(4 + name % 8, name); }

  static Ptr<Member>& bucket(Value* map, Bytes* key) {
    std::uint32_t hash = 0;
    for (const std::uint8_t letter : *key) hash = hash * 31 + letter;
    return (*map->buckets)[(hash >> 4) % bucket_count];
  }

  static Member* find(Value* map, Bytes* key) {
    Member* member = std::to_address(bucket(map, key));
    while (member != nullptr && !std::ranges::equal(*member->key, *key)) {
      member = std::to_address(member->chain);
    }
    return member;
  }

  static void put(Value* map, Ptr<Bytes> key, Ptr<Value> value) {
    if (Member* member = find(map, &*key)) {
      New::drop(key);
      drop(&*std::exchange(member->value, std::move(value)));
    } else {
      Ptr<Member>& first = bucket(map, &*key);
      first = New::template make<Member>(std::move(key), std::move(value), std::move(first));
    }
  }

  Ptr<Value> make_map(std::uint32_t members, int depth) {
    Ptr<Value> map = New::template make<Value>();
    map->buckets = New::template make_array<Member>(bucket_count);
    for (std::uint32_t i = 0; i < members; ++i) {
      Ptr<Bytes> key = make_key(random() % names);
      put(&*map, std::move(key), parse(depth));
    }
    return map;
  }

  Ptr<Value> parse(int depth) {
    const std::uint32_t kind = random() % (depth == 0 ? 2 : 4);
    const std::uint32_t size = random();
    if (kind == 3) return make_map(1 + size % 6, depth - 1);
    Ptr<Value> value = New::template make<Value>();
    if (kind == 0) {
      value->number = size;
    } else if (kind == 1) {
      value->text = make_string(4 + size % 64, size % 26);
    } else {
      value->items = New::template make_array<Value>(1 + size % 6);
      for (Ptr<Value>& item : *value->items) item = parse(depth - 1);
    }
    return value;
  }

  static std::uint32_t append(Bytes* text, std::uint8_t* out, std::uint32_t at) {
    if (out != nullptr) std::copy(text->begin(), text->end(), out + at);
    return at + text->size;
  }

  static std::uint32_t render(Value* value, std::uint8_t* out, std::uint32_t at) {
    if (value->text != nullptr) return append(&*value->text, out, at);
    if (value->items != nullptr) {
      for (const Ptr<Value>& item : *value->items) at = render(&*item, out, at);
      return at;
    }
    if (value->buckets != nullptr) {
      for (const Ptr<Member>& first : *value->buckets) {
        for (Member* member = std::to_address(first); member != nullptr;
             member = std::to_address(member->chain)) {
          at = render(&*member->value, out, append(&*member->key, out, at));
        }
      }
      return at;
    }
    if (out != nullptr) out[at] = static_cast<std::uint8_t>(value->number);
    return at + 1;
  }

  Ptr<Session> log_in() {
    Ptr<Bytes> token = make_string(32, random() % 26);
    auto recent = New::template make_array<Value>(recent_count);
    for (Ptr<Value>& value : *recent) value = parse(1);
    return New::template make<Session>(std::move(token), std::move(recent));
  }

  void serve() {
    const std::uint32_t range = 1 + random() % sessions_->size;
    Ptr<Session>& session = (*sessions_)[random() % range];
    if (random() % 64 == 0) {
      New::drop(session->token);
      drop(&*session->recent);
      New::drop(std::exchange(session, log_in()));
    }
    const Ptr<Value> request = make_map(8, 2);
    Ptr<Bytes> key = make_key(names);
    put(&*request, std::move(key), parse(1));

    Ptr<Value>& kept = (*session->recent)[session->requests++ % recent_count];
    const Ptr<Bytes> response =
        New::make_bytes(render(&*request, nullptr, render(&*kept, nullptr, session->token->size)));
    std::uint8_t* out = response->begin();
    render(&*request, out, render(&*kept, out, append(&*session->token, out, 0)));
    add_to_checksum(response->size + out[random() % response->size]);

    if (random() % 2 == 0) {
      Ptr<Value>& state = find(&*request, &*state_key_)->value;
      // The request takes the displaced value with it.
      Ptr<Value> displaced = std::exchange(kept, std::move(state));
      if constexpr (manual<Memory>) state = displaced;
    }
    New::drop(response);
    drop(&*request);
  }

  Ptr<Array<Ptr<Session>>> sessions_;
  Ptr<Bytes> state_key_;
};

}  // namespace tessera::bench::native
