#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <span>

#include "os/function_ref.hpp"
#include "os/metadata.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// Roots in memory that the program owns: the references that generated code embeds. Like the slots
/// of Roots they are loaded with the barrier, and only running threads add or remove them.
class EmbeddedRoots {
 public:
  /// Returns false, and adds none, if any is there already or is listed twice.
  bool add(std::span<Word* const> slots) {
    Set added(slots.begin(), slots.end());
    const std::scoped_lock lock(mutex_);
    const auto is_known = [&](Word* slot) { return young_.contains(slot) || old_.contains(slot); };
    if (added.size() != slots.size() || std::ranges::any_of(slots, is_known)) return false;
    young_.merge(added);
    size_ = young_.size() + old_.size();
    return true;
  }

  void remove(std::span<Word* const> slots) {
    const std::scoped_lock lock(mutex_);
    for (Word* slot : slots) size_ -= young_.erase(slot) + old_.erase(slot);
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  void for_each(os::FunctionRef<void(Word&)> visit) const {
    const std::scoped_lock lock(mutex_);
    for (const Set* set : {&young_, &old_}) {
      for (Word* slot : *set) visit(*slot);
    }
  }

  /// Visits those that may be young. `visit` returns whether one still is.
  void for_each_young(os::FunctionRef<bool(Word&)> visit) {
    const std::scoped_lock lock(mutex_);
    for (auto next = young_.begin(); next != young_.end();) {
      if (const auto slot = next++; !visit(**slot)) old_.insert(young_.extract(slot));
    }
  }

 private:
  using Set = std::set<Word*, std::less<>, os::MetadataAllocator<Word*>>;

  mutable std::mutex mutex_;
  Set young_;
  Set old_;
  std::atomic<std::size_t> size_{0};
};

}  // namespace tessera::runtime
