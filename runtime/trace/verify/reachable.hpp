#pragma once

#include <vector>

#include "runtime/objects/object.hpp"
#include "runtime/trace/verify/verifier.hpp"

namespace tessera::runtime {

/// Visits what references lead to, each object once, in a pause. It leaves the collector's marks
/// alone, since a cycle may be under way.
class Reachable {
 public:
  Reachable(const Geometry& geometry, const MovingHeap* moving)
      : geometry_(geometry), moving_(moving), seen_(geometry_.regions()) {}

  void add(Word value) {
    if (!geometry_.is_reference(value)) return;
    const Address object(moving_ != nullptr ? moving_->locate(value) : value);
    const Offset offset = geometry_.offset(object);
    const RegionIndex region = geometry_.region(offset);
    Bits& words = seen_[index(region)];
    if (words.empty()) words.resize(geometry_.region_bytes() / word_bytes);
    Bits::reference is_seen = words[(offset - geometry_.start(region)) / word_bytes];
    if (!is_seen) pending_.push_back(object);
    is_seen = true;
  }

  /// Calls `visit(const Object&)` for all that have not been visited before.
  template <class Visit>
  void for_each_new(Visit&& visit) {
    while (!pending_.empty()) {
      const Object object(pending_.back());
      pending_.pop_back();
      visit(object);
      object.for_each_slot([&](Address slot) { add(load_word(slot)); });
    }
  }

 private:
  using Bits = std::vector<bool, os::MetadataAllocator<bool>>;

  const Geometry& geometry_;
  const MovingHeap* moving_;
  os::Vector<Bits> seen_;  ///< By region.
  os::Vector<Address> pending_;
};

}  // namespace tessera::runtime
