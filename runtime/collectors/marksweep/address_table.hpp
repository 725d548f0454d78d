#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include "os/metadata.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime::marksweep {

enum class Entries : bool { recent, all };

/// A hash table of entries whose member `key` is an address other than zero. It knows which have
/// been put in since the last collection, since a young one needs to see no others.
template <class Entry>
class AddressTable {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  /// About how many have been put in since the last collection.
  [[nodiscard]] std::size_t recent_count() const { return recent_.size(); }

  /// The result lasts until the table changes.
  Entry* find(Word key) {
    if (size_ == 0) return nullptr;
    Entry& entry = slots_[slot_for(key)];
    return entry.key != 0 ? &entry : nullptr;
  }

  /// Adds or replaces.
  void put(const Entry& entry) {
    if (4 * (size_ + 1) > 3 * slots_.size()) resize(std::max(fewest_slots, 2 * slots_.size()));
    Entry& slot = slots_[slot_for(entry.key)];
    size_ += slot.key == 0 ? 1 : 0;
    slot = entry;
    // Keys that have been removed stay in the list, which must not grow without bound.
    are_all_recent_ |= recent_.size() >= slots_.size();
    if (!are_all_recent_) recent_.push_back(entry.key);
  }

  bool erase(Word key) {
    Entry* const entry = find(key);
    if (entry == nullptr) return false;
    auto hole = static_cast<std::size_t>(entry - slots_.data());
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t at = (hole + 1) & mask; slots_[at].key != 0; at = (at + 1) & mask) {
      if (((at - home_of(slots_[at].key)) & mask) >= ((at - hole) & mask))
        slots_[std::exchange(hole, at)] = slots_[at];
    }
    slots_[hole] = {};
    --size_;
    return true;
  }

  /// Calls `visit(const Entry&)`, which must not change the table. It may see an entry twice.
  template <class Visit>
  void for_each(Entries which, Visit&& visit) {
    if (which == Entries::all || are_all_recent_) {
      for (const Entry& entry : slots_) {
        if (entry.key != 0) visit(entry);
      }
      return;
    }
    constexpr std::size_t ahead = 8;
    for (std::size_t i = 0; i < recent_.size(); ++i) {
      if (i + ahead < recent_.size()) __builtin_prefetch(&slots_[home_of(recent_[i + ahead])]);
      if (const Entry* const entry = find(recent_[i])) visit(*entry);
    }
  }

  template <class Test>
  void erase_if(Entries which, Test&& test) {
    os::Vector<Word> keys;
    for_each(which, [&](const Entry& entry) {
      if (test(entry)) keys.push_back(entry.key);
    });
    for (const Word key : keys) erase(key);
  }

  /// After a collection.
  void age() {
    recent_.clear();
    are_all_recent_ = false;
    constexpr std::size_t sparseness = 16;
    if (slots_.size() > fewest_slots && sparseness * size_ < slots_.size())
      resize(slots_.size() / 2);
  }

 private:
  static constexpr std::size_t fewest_slots = 64;

  /// The words of one cache line get neighbouring slots, since they are often used together.
  [[nodiscard]] std::size_t home_of(Word key) const {
    constexpr Word mixer = 0x9E37'79B9'7F4A'7C15;
    return ((key / 64 * mixer >> 32) + key / 16 % 4) & (slots_.size() - 1);
  }
  [[nodiscard]] std::size_t slot_for(Word key) const {
    std::size_t at = home_of(key);
    while (slots_[at].key != 0 && slots_[at].key != key) at = (at + 1) & (slots_.size() - 1);
    return at;
  }
  void resize(std::size_t count) {
    for (const Entry& entry : std::exchange(slots_, os::Vector<Entry>(count))) {
      if (entry.key != 0) slots_[slot_for(entry.key)] = entry;
    }
  }

  os::Vector<Entry> slots_;
  std::size_t size_ = 0;
  os::Vector<Word> recent_;
  bool are_all_recent_ = false;
};

}  // namespace tessera::runtime::marksweep
