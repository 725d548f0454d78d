#pragma once

#include <utility>

#include "bench/harness/workload.hpp"
#include "bench/native/objects.hpp"

namespace tessera::bench::native {

template <class Memory>
class Lru final : public Workload {
  using New = Objects<Memory>;
  template <class T>
  using Ptr = Owner<Memory, T>;

 public:
  explicit Lru(std::uint32_t live)
      : capacity_(live << 20),
        buckets_(New::template make_array<Entry>(capacity_)),
        head_(New::template make<Entry>()) {
    head_->newer = head_->older = &*head_;
    for (std::uint32_t key = 0; key < capacity_; ++key) insert(key);
  }

  void step(int /*index*/) override {
    for (int i = 0; i < 100; ++i) {
      const std::uint32_t range = 1 + random() % (4 * capacity_);
      const std::uint32_t key = random() % range;
      Entry* entry = std::to_address(bucket(key));
      while (entry != nullptr && entry->key != key) entry = std::to_address(entry->chain);
      if (entry == nullptr) {
        evict_oldest();
        insert(key);
      } else {
        add_to_checksum(entry->value->size + (*entry->value)[0]);
        unlink(entry);
        link_as_newest(entry);
      }
    }
  }

 private:
  struct Entry {
    std::uint32_t key = 0;
    Ptr<Bytes> value{};
    Ptr<Entry> chain{};
    Entry* newer = nullptr;
    Entry* older = nullptr;
  };

  Ptr<Entry>& bucket(std::uint32_t key) {
    const std::uint32_t hash = key * 0x9E3779B1U;
    return (*buckets_)[static_cast<std::uint32_t>(std::uint64_t{hash} * capacity_ >> 32)];
  }

  void link_as_newest(Entry* entry) {
    entry->older = head_->older;
    entry->newer = &*head_;
    head_->older->newer = entry;
    head_->older = entry;
  }

  static void unlink(Entry* entry) {
    entry->older->newer = entry->newer;
    entry->newer->older = entry->older;
  }

  void insert(std::uint32_t key) {
    Ptr<Bytes> value = New::make_bytes(32 + random() % 256);
    (*value)[0] = static_cast<std::uint8_t>(key);
    Ptr<Entry>& first = bucket(key);
    first = New::template make<Entry>(key, std::move(value), std::move(first));
    link_as_newest(&*first);
  }

  void evict_oldest() {
    Entry* oldest = head_->newer;
    unlink(oldest);
    Ptr<Entry>* link = &bucket(oldest->key);
    while (&**link != oldest) link = &(*link)->chain;
    const Ptr<Entry> victim = std::exchange(*link, std::move(oldest->chain));
    New::drop(victim->value);
    // One stray pointer to an evicted entry would otherwise make a conservative collector keep
    // every entry evicted after it.
    if constexpr (collected<Memory>) *victim = {};
    New::drop(victim);
  }

  std::uint32_t capacity_;
  Ptr<Array<Ptr<Entry>>> buckets_;
  Ptr<Entry> head_;
};

}  // namespace tessera::bench::native
