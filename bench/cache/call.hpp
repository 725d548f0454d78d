// What a command is written against.
#pragma once

#include "bench/cache/session.hpp"
#include "bench/cache/words.hpp"

namespace tessera::cache {

/// One command in progress, with the locks of its keys held.
struct Call {
  Session& session;
  Worker& worker;
  Mutator& m;
  Keyspace& keyspace;
  Database& db;
  std::string_view name;  ///< In lower case.
  WordSpan words;
  std::span<const HashedText> keys;
  Reply& reply;
  Instant now;

  /// The key's item, which this counts as a use of, or null.
  Item* use(const HashedText& key) {
    Item* const item = db.find(key, now);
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
  Text find_text(const HashedText& key) {
    const Item* const item = use(key);
    if (item == nullptr) return std::nullopt;
    const Text text = text_of(item->object);
    if (!text) refuse_type();
    return text;
  }

  // The same, for a command that only reads.
  template <class T>
  Ref<T> read(const HashedText& key) {
    const Ref<T> object = find<T>(key);
    ++(object ? worker.counters.hits : worker.counters.misses);
    return object;
  }
  Text read_text(const HashedText& key) {
    const Text text = find_text(key);
    ++(text ? worker.counters.hits : worker.counters.misses);
    return text;
  }

  /// The text of a key that holds no collection, with zeros after it up to `least` bytes. Note any
  /// change to it. If memory runs out, the key holds what it did.
  std::span<char> writable_text(const HashedText& key, std::size_t least);
  [[nodiscard]] std::size_t longest_text() const { return worker.state.config.client_buffer; }
  void check_text_size(std::size_t size) const;

  /// Refuses to add bytes that the request's own size did not foretell, if they are too many.
  void admit(std::size_t bytes) const {
    if (!keyspace.can_overdraw(bytes)) refuse_memory();
  }

  /// Gives the key a new collection, or removes it if that is empty, and answers with the size.
  template <class T>
  void store(const HashedText& key, Ref<T> collection) {
    if (collection->size() == 0) {
      db.erase(key, now);
    } else {
      admit(collection->cost);
      db.replace(m, key, collection, now);
    }
    reply.integer(collection->size());
  }

  void reply_text(Ref<String> text) { text ? reply.bulk(text->view()) : reply.null(); }
  void reply_with(Text text) { text ? reply.bulk(*text) : reply.null(); }

  /// Refuses an index that there is not.
  [[nodiscard]] Database& database(int index) const;

  /// `amount` of `unit` milliseconds after `base`. Refuses an overflow.
  [[nodiscard]] Time time_of(std::int64_t amount, std::int64_t unit, Time base) const;
  [[noreturn]] void refuse_time() const;
};

struct RepeatedKey {
  const HashedText* key;
  std::size_t times;
};

/// Each once, so that naming a large key many times costs little.
std::vector<RepeatedKey> distinct(std::span<const HashedText> keys);

/// The collection at a key, which a command may change. However the command ends, the change is
/// noted, and an empty collection is not left behind.
template <class T>
class Change {
 public:
  Change(Call& call, const HashedText& key)
      : call_(call), key_(key), object_(call.find<T>(key)), cost_(object_ ? object_->cost : 0) {}
  explicit Change(Call& call) : Change(call, call.keys[0]) {}
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
  ~Change() {
    if (!is_edited_) return;
    call_.db.note_change(key_, object_->cost - cost_);
    if (object_->size() == 0) call_.db.erase(key_, call_.now);
  }

  /// To read. Null if there is no such key.
  [[nodiscard]] Ref<T> get() const { return object_; }

  /// To change. Adds the key if it is not there.
  Ref<T> edit() {
    if (!object_) {
      const Ref<T> object = call_.m.make<T>();
      call_.db.put(call_.m, key_, object, call_.now);
      object_ = object;
      cost_ = object->cost;
    }
    is_edited_ = true;
    return object_;
  }

 private:
  Call& call_;
  const HashedText& key_;
  Ref<T> object_;
  std::size_t cost_;
  bool is_edited_ = false;
};

/// Answers with the size of the collection at the first key.
template <class T>
void reply_size(Call& call) {
  call.reply.integer(size_of(call.read<T>(call.keys[0])));
}

}  // namespace tessera::cache
