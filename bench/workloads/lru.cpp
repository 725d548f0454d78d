#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

struct Entry {
  std::uint32_t key;
  Field<Bytes> value;
  Field<Entry> chain;
  Field<Entry> newer;
  Field<Entry> older;
  static constexpr auto fields =
      tessera::fields<Entry>(&Entry::value, &Entry::chain, &Entry::newer, &Entry::older);
};

/// Write barrier and remembered sets: a cache whose every hit relinks old objects.
class Lru final : public HeapWorkload {
 public:
  explicit Lru(const Setting& setting)
      : HeapWorkload(setting.heap),
        capacity_(setting.live << 20),
        buckets_(m.make_array<Field<Entry>>(capacity_)),
        head_(m.make<Entry>()) {
    head_->newer = head_->older = head_;
    for (std::uint32_t key = 0; key < capacity_; ++key) insert(key);
  }

  void step(int /*index*/) override {
    m.poll();
    for (int i = 0; i < 100; ++i) {
      const std::uint32_t range = 1 + random() % (4 * capacity_);
      const std::uint32_t key = random() % range;
      Ref<Entry> entry = bucket(key);
      while (entry && entry->key != key) entry = entry->chain;
      if (!entry) {
        evict_oldest();
        insert(key);
      } else {
        const Bytes& value = *entry->value;
        add_to_checksum(std::ssize(value) + value[0]);
        unlink(entry);
        link_as_newest(entry);
      }
    }
  }

 private:
  Field<Entry>& bucket(std::uint32_t key) {
    const std::uint32_t hash = key * 0x9E3779B1U;
    return buckets_[std::uint64_t{hash} * capacity_ >> 32];
  }

  void link_as_newest(Ref<Entry> entry) {
    const Ref<Entry> head = head_;
    const Ref<Entry> newest = head->older;
    entry->older = newest;
    entry->newer = head;
    newest->newer = entry;
    head->older = entry;
  }

  static void unlink(Ref<Entry> entry) {
    const Ref<Entry> older = entry->older;
    const Ref<Entry> newer = entry->newer;
    older->newer = newer;
    newer->older = older;
  }

  void insert(std::uint32_t key) {
    const Ref<Bytes> value = m.make_array<std::uint8_t>(32 + random() % 256);
    value[0] = static_cast<std::uint8_t>(key);
    const Ref<Entry> entry = m.make<Entry>(key, value, bucket(key));
    bucket(key) = entry;
    link_as_newest(entry);
  }

  void evict_oldest() {
    const Ref<Entry> victim = head_->newer;
    unlink(victim);
    Field<Entry>* link = &bucket(victim->key);
    for (Ref<Entry> entry = *link; entry != victim; entry = *link) link = &entry->chain;
    *link = victim->chain;
  }

  std::uint32_t capacity_;
  Ref<Refs<Entry>> buckets_;
  Ref<Entry> head_;
};

}  // namespace

void run_lru(Copy& copy, const Setting& setting) { run_workload<Lru>(copy, setting); }

}  // namespace tessera::bench
