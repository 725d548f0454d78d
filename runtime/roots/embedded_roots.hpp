#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <span>

#include "os/function_ref.hpp"
#include "os/metadata.hpp"
#include "runtime/heap/address.hpp"

namespace tessera::runtime {

/// Roots in memory that the program owns: the references that generated code embeds. Like the slots
/// of Roots they are loaded with the barrier, and only running threads add or remove them.
class EmbeddedRoots {
 public:
  /// Returns false, and adds none, if any is there already or is listed twice.
  bool add(std::span<Word* const> slots) {
    Set added(slots.begin(), slots.end());
    const std::scoped_lock lock(mutex_);
    if (added.size() != slots.size() ||
        std::ranges::any_of(slots, [&](Word* slot) { return slots_.contains(slot); })) {
      return false;
    }
    slots_.merge(added);
    size_ = slots_.size();
    return true;
  }

  void remove(std::span<Word* const> slots) {
    const std::scoped_lock lock(mutex_);
    for (Word* slot : slots) slots_.erase(slot);
    size_ = slots_.size();
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  void for_each(os::FunctionRef<void(Word&)> visit) const {
    const std::scoped_lock lock(mutex_);
    for (Word* slot : slots_) visit(*slot);
  }

 private:
  using Set = std::set<Word*, std::less<>, os::MetadataAllocator<Word*>>;

  mutable std::mutex mutex_;
  Set slots_;
  std::atomic<std::size_t> size_{0};
};

}  // namespace tessera::runtime
