#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tessera/detail/element.hpp"
#include "tessera/detail/probing.hpp"
#include "tessera/string.hpp"
#include "tessera/weak.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

/// A managed set of objects that are found by what they hold, and that it does not keep alive. An
/// object leaves it when a Weak to it would be cleared. `make<InternTable<T>>()` makes an empty
/// one.
template <class T>
class InternTable {
  // Linear probing. A bucket whose object has gone stays taken until the next rehash, and any new
  // object may use it meanwhile.
  struct Bucket {
    Field<Weak<T>> object;
    std::uint32_t hash = 0;
    static constexpr auto fields = tessera::fields<Bucket>(&Bucket::object);
  };

  Field<Array<Bucket>> table_;
  detail::Homes homes_;
  std::size_t taken_ = 0;

 public:
  static constexpr auto fields = tessera::fields<InternTable>(&InternTable::table_);

  InternTable() = default;
  InternTable(const InternTable&) = delete;  // The two would share their buckets.
  InternTable& operator=(const InternTable&) = default;

  /// An object that was added with `hash` and for which `matches(Ref<T>)` is true, or null.
  /// `matches` must not use the Mutator.
  template <class Matches>
  [[nodiscard]] Ref<T> find(std::uint32_t hash, Matches matches) const {
    if (taken_ == 0) return nullptr;
    const Array<Bucket>& table = *table_;
    for (std::size_t at = homes_.of(hash);; ++at) {
      const Bucket& bucket = table[at & (table.size() - 1)];
      if (!bucket.object) return nullptr;
      if (bucket.hash != hash) continue;
      if (const Ref<T> object = bucket.object->get(); object && matches(object)) return object;
    }
  }

  // These throw OutOfMemory, and then leave the table as it was.

  /// For an object that `find` has not found.
  void add(Mutator& mutator, std::uint32_t hash, Ref<T> object) {
    add(mutator, detail::self(this), hash, object);
  }
  /// The table's one String that holds `text`, which is made if there is none.
  Ref<String> intern(Mutator& mutator, std::string_view text) {
    return intern(mutator, detail::self(this), text);
  }

  // The same for a table in a Local or a Root, as `stacks=precise` needs.

  template <detail::Leads<InternTable> S>
  static void add(Mutator& mutator, const S& source, std::uint32_t hash, Ref<T> object) {
    const detail::Lent<S> self = source;
    const Local<Weak<T>> weak(mutator, Weak<T>::make(mutator, object));
    if (self->taken_ >= self->buckets() / 4 * 3) rehash(mutator, self);
    self->take(hash).object = weak;
  }

  template <detail::Leads<InternTable> S>
  static Ref<String> intern(Mutator& mutator, const S& source, std::string_view text) {
    const detail::Lent<S> self = source;
    const auto hash = static_cast<std::uint32_t>(abi::hash_bytes(text));
    const Ref<T> found = self->find(hash, [&](Ref<T> object) {
      const Ref<String> string = object.template as<String>();
      return string && string->view() == text;
    });
    if (found) return found.template as<String>();
    const Local<String> made(mutator, String::make(mutator, text));
    add(mutator, self, hash, made.get());
    return made;
  }

 private:
  [[nodiscard]] std::size_t buckets() const noexcept { return table_ ? table_->size() : 0; }

  /// Unlike `get`, this keeps nothing alive through a marking that is under way.
  static bool is_live(const Bucket& bucket) noexcept {
    return bucket.object && !abi::has_expired(*bucket.object->entry());
  }

  Bucket& take(std::uint32_t hash) noexcept {
    Array<Bucket>& table = *table_;
    for (std::size_t at = homes_.of(hash);; ++at) {
      Bucket& bucket = table[at & (table.size() - 1)];
      if (is_live(bucket)) continue;
      if (!bucket.object) ++taken_;
      bucket.hash = hash;
      return bucket;
    }
  }

  template <class Visit>
  static void for_each_live(Mutator& mutator, Handle<Array<Bucket>> table, Visit visit) {
    for (std::size_t at = 0; table && at < table->size(); ++at) {
      if (at % detail::poll_stride == 0) mutator.poll();
      if (const Bucket& bucket = table[at]; is_live(bucket)) visit(bucket);
    }
  }

  template <class Lent>
  [[gnu::noinline]] static void rehash(Mutator& mutator, Lent self) {
    const Local<Array<Bucket>> old(mutator, self->table_);
    std::size_t live = 0;
    for_each_live(mutator, old, [&](const Bucket& /*bucket*/) { ++live; });
    const Ref<Array<Bucket>> table = mutator.make_array<Bucket>(std::bit_ceil(2 * live + 4));
    self->table_ = table;
    self->homes_ = detail::Homes(table);
    self->taken_ = 0;
    for_each_live(mutator, old,
                  [&](const Bucket& bucket) { self->take(bucket.hash).object = bucket.object; });
  }
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
