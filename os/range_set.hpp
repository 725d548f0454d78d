#pragma once

#include <atomic>

#include "os/mapping.hpp"
#include "os/metadata.hpp"
#include "os/process.hpp"

namespace tessera::os {

/// Address ranges that a signal handler can look up. Entries are reused and never freed.
class RangeSet {
 public:
  void add(const ProcessLock& /*lock*/, Range range) {
    Entry* entry = find([](const Entry& each) { return each.begin == 0; });
    if (entry == nullptr) first_ = entry = new Entry{{}, first_};
    entry->bytes = range.bytes;
    entry->begin = range.begin;
  }

  void remove(const ProcessLock& /*lock*/, Range range) noexcept {
    Entry* const entry = find([&](const Entry& each) { return each.begin == range.begin; });
    if (entry != nullptr) entry->begin = 0;
  }

  [[nodiscard]] bool contains(std::uintptr_t address) const noexcept {
    return find([&](const Entry& each) {
             const std::uintptr_t begin = each.begin;
             return begin != 0 && address - begin < each.bytes;
           }) != nullptr;
  }

 private:
  struct Entry : Metadata {
    Entry* next;
    std::atomic<std::uintptr_t> begin{0};
    std::atomic<std::size_t> bytes{0};
  };

  template <class Matches>
  Entry* find(Matches matches) const noexcept {
    Entry* entry = first_;
    while (entry != nullptr && !matches(*entry)) entry = entry->next;
    return entry;
  }

  std::atomic<Entry*> first_{nullptr};
};

}  // namespace tessera::os
