// What a command is written against.
#pragma once

#include <span>
#include <string>

#include "bench/cache/reply.hpp"
#include "bench/cache/state.hpp"

namespace tessera::cache {

/// Becomes the command's whole reply.
struct Refusal {
  std::string text;
};

[[noreturn]] void refuse(std::string_view why);
[[noreturn]] void refuse_syntax();
[[noreturn]] void refuse_type();
[[noreturn]] void refuse_arity(std::string_view command);

/// Whether `word` is `lower`, in any case.
bool is_word(std::string_view word, std::string_view lower);
/// As much of a client's word as an error shows.
std::string excerpt(std::string_view word, std::size_t most = 128);
/// Redis's patterns: `*`, `?`, `[a-z]`, `[^a]` and `\`.
bool matches_glob(std::string_view pattern, std::string_view text);

std::int64_t integer_of(std::string_view word);
std::size_t count_of(std::string_view word);
std::int64_t checked_sum(std::int64_t a, std::int64_t b);

/// One command in progress, with the locks of its keys held.
struct Call {
  Worker& worker;
  Mutator& m;
  Keyspace& keyspace;
  std::string_view name;  ///< In lower case.
  std::span<const std::string_view> words;
  std::span<const HashedText> keys;
  Reply reply;
  Instant now;

  /// The key's item, which this counts as a use of, or null.
  Item* use(const HashedText& key) {
    Item* const item = keyspace.find(key, now);
    if (item != nullptr) item->used = now.nanoseconds;
    return item;
  }

  /// Null if there is no such key. Refuses a key of another type.
  template <class T>
  Ref<T> find(const HashedText& key) {
    const Item* const item = use(key);
    if (item == nullptr) return nullptr;
    const Ref<T> object = item->object.as<T>();
    if (!object) refuse_type();
    return object;
  }

  /// The same, for a command that only reads.
  template <class T>
  Ref<T> read(const HashedText& key) {
    const Ref<T> object = find<T>(key);
    ++(object ? worker.counters.hits : worker.counters.misses);
    return object;
  }

  void reply_text(Ref<String> text) { text ? reply.bulk(text->view()) : reply.null(); }

  /// `amount` of `unit` milliseconds after `base`. Refuses an overflow.
  [[nodiscard]] Time time_of(std::int64_t amount, std::int64_t unit, Time base) const;
  [[noreturn]] void refuse_time() const;
};

/// The collection at the first key, which a command is changing. However the command ends, an empty
/// collection is not left behind.
template <class T>
class Change {
 public:
  explicit Change(Call& call) : object(call.find<T>(call.keys[0])), call_(call) {}
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
  ~Change() {
    if (object && object->size() == 0) call_.keyspace.erase(call_.keys[0], call_.now);
  }

  /// Adds the key if it is not there.
  void create() {
    if (object) return;
    object = call_.m.make<T>();
    call_.keyspace.put(call_.m, call_.keys[0], object, call_.now);
  }

  /// The collection's map, which is made if need be, as the key is.
  auto map() {
    create();
    if (!object->map) object->map = call_.m.make<typename T::Map>();
    return object->map.get();
  }

  void charge(std::size_t bytes) {
    object->cost += bytes;
    call_.keyspace.charge(bytes);
  }
  void refund(std::size_t bytes) { charge(0 - bytes); }

  Ref<T> object;

 private:
  Call& call_;
};

/// Answers with the size of the collection at the first key.
template <class T>
void reply_size(Call& call) {
  const Ref<T> object = call.read<T>(call.keys[0]);
  call.reply.integer(object ? object->size() : 0);
}

/// Removes the members that the words after the key name, each by `remove(change, entry)`.
template <class T, auto remove>
void remove_members(Call& call) {
  Change<T> change(call);
  if (!change.object) return call.reply.integer(0);
  const Ref<typename T::Map> map = change.object->map;
  const std::size_t before = map->size();
  for (const std::string_view word : call.words.subspan(2)) {
    if (auto* const entry = map->find(word)) remove(change, *entry);
    call.m.poll();
  }
  trim(call.m, map);
  call.reply.integer(before - map->size());
}

struct Command {
  /// Which words are keys.
  enum class Keys : std::uint8_t { none, first, rest, alternate, whole_keyspace };
  enum class Memory : bool { keeps, takes };

  std::string_view name;
  int arity;  ///< Words, with the name. A negative number is the least.
  Keys keys;
  void (*run)(Call&);
  Memory memory = Memory::keeps;
};

std::span<const Command> hash_commands();
std::span<const Command> key_commands();
std::span<const Command> list_commands();
std::span<const Command> server_commands();
std::span<const Command> set_commands();
std::span<const Command> sorted_set_commands();
std::span<const Command> string_commands();

/// Answers the worker's request, which has at least one word. Returns whether the connection is to
/// stay open. Throws Overflow.
bool execute(Worker& worker, Buffer& out);

}  // namespace tessera::cache
