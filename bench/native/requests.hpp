#pragma once

#include <algorithm>
#include <utility>

#include "bench/harness/workload.hpp"
#include "bench/native/objects.hpp"

namespace tessera::bench::native {

template <class Memory>
class Requests final : public Workload {
  using New = Objects<Memory>;

 public:
  explicit Requests(std::uint32_t live)
      : sessions_(*New::template make_array<Session>(65'536 * live)), state_key_(make_key(names)) {
    for (Session*& session : sessions_) session = log_in();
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
    Bytes* text = nullptr;
    Array<Value*>* items = nullptr;
    Array<Member*>* buckets = nullptr;
    std::uint32_t number = 0;
  };
  struct Member {
    Bytes* key;
    Value* value;
    Member* chain;
  };
  struct Session {
    Bytes* token;
    Array<Value*>* recent;
    std::uint32_t requests = 0;
  };

  static void drop(Value* value) {
    if constexpr (Memory::manual) {
      if (value->text != nullptr) New::drop(value->text);
      if (value->items != nullptr) drop(value->items);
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

  static void drop(Array<Value*>* values) {
    for (Value* value : *values) drop(value);
    New::drop(values);
  }

  static Bytes* make_string(std::uint32_t length, std::uint32_t letter) {
    Bytes* text = New::make_bytes(length);
    std::fill(text->begin(), text->end(), static_cast<std::uint8_t>('a' + letter));
    return text;
  }

  static Bytes* make_key(std::uint32_t name) { return make_string(4 + name % 8, name); }

  static Member*& bucket(Value* map, Bytes* key) {
    std::uint32_t hash = 0;
    for (const std::uint8_t letter : *key) hash = hash * 31 + letter;
    return (*map->buckets)[(hash >> 4) % bucket_count];
  }

  static Member* find(Value* map, Bytes* key) {
    Member* member = bucket(map, key);
    while (member != nullptr && !std::ranges::equal(*member->key, *key)) member = member->chain;
    return member;
  }

  static void put(Value* map, Bytes* key, Value* value) {
    if (Member* member = find(map, key)) {
      New::drop(key);
      drop(std::exchange(member->value, value));
    } else {
      Member*& first = bucket(map, key);
      first = New::template make<Member>(key, value, first);
    }
  }

  Value* make_map(std::uint32_t members, int depth) {
    auto* map = New::template make<Value>();
    map->buckets = New::template make_array<Member>(bucket_count);
    for (std::uint32_t i = 0; i < members; ++i) {
      Bytes* key = make_key(random() % names);
      put(map, key, parse(depth));
    }
    return map;
  }

  Value* parse(int depth) {
    const std::uint32_t kind = random() % (depth == 0 ? 2 : 4);
    const std::uint32_t size = random();
    if (kind == 3) return make_map(1 + size % 6, depth - 1);
    auto* value = New::template make<Value>();
    if (kind == 0) {
      value->number = size;
    } else if (kind == 1) {
      value->text = make_string(4 + size % 64, size % 26);
    } else {
      value->items = New::template make_array<Value>(1 + size % 6);
      for (Value*& item : *value->items) item = parse(depth - 1);
    }
    return value;
  }

  static std::uint32_t append(Bytes* text, std::uint8_t* out, std::uint32_t at) {
    if (out != nullptr) std::copy(text->begin(), text->end(), out + at);
    return at + text->size;
  }

  static std::uint32_t render(Value* value, std::uint8_t* out, std::uint32_t at) {
    if (value->text != nullptr) return append(value->text, out, at);
    if (value->items != nullptr) {
      for (Value* item : *value->items) at = render(item, out, at);
      return at;
    }
    if (value->buckets != nullptr) {
      for (Member* member : *value->buckets) {
        for (; member != nullptr; member = member->chain) {
          at = render(member->value, out, append(member->key, out, at));
        }
      }
      return at;
    }
    if (out != nullptr) out[at] = static_cast<std::uint8_t>(value->number);
    return at + 1;
  }

  Session* log_in() {
    Bytes* token = make_string(32, random() % 26);
    Array<Value*>* recent = New::template make_array<Value>(recent_count);
    for (Value*& value : *recent) value = parse(1);
    return New::template make<Session>(token, recent);
  }

  void serve() {
    const std::uint32_t range = 1 + random() % sessions_.size;
    Session*& session = sessions_[random() % range];
    if (random() % 64 == 0) {
      New::drop(session->token);
      drop(session->recent);
      New::drop(std::exchange(session, log_in()));
    }
    Value* request = make_map(8, 2);
    Bytes* key = make_key(names);
    put(request, key, parse(1));

    Value*& kept = (*session->recent)[session->requests++ % recent_count];
    Bytes* response =
        New::make_bytes(render(request, nullptr, render(kept, nullptr, session->token->size)));
    std::uint8_t* out = response->begin();
    render(request, out, render(kept, out, append(session->token, out, 0)));
    add_to_checksum(response->size + out[random() % response->size]);

    if (random() % 2 == 0) {
      Value*& state = find(request, state_key_)->value;
      // The request takes the displaced value with it.
      Value* displaced = std::exchange(kept, state);
      if constexpr (Memory::manual) state = displaced;
    }
    New::drop(response);
    drop(request);
  }

  Array<Session*>& sessions_;
  Bytes* state_key_;
};

}  // namespace tessera::bench::native
