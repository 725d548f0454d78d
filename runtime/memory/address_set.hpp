#pragma once

#include <algorithm>
#include <bit>
#include <span>

#include "os/metadata.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// A hash set that is built at once and then only read, by any number of threads.
class AddressSet {
 public:
  AddressSet() = default;
  /// No two of `members` are alike.
  explicit AddressSet(std::span<const Address> members)
      : entries_(members.empty() ? 0 : std::bit_ceil(2 * members.size())) {
    for (const Address member : members) entries_[probe(member)] = member;
  }

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[gnu::always_inline]] [[nodiscard]] bool contains(Address address) const {
    return !empty() && entries_[probe(address)] == address;
  }

  template <class Visit>
  void for_each(Visit&& visit) const {
    for (const Address entry : entries_) {
      if (entry != Address()) visit(entry);
    }
  }

 private:
  /// Where `address` is, or would be put.
  [[gnu::always_inline]] [[nodiscard]] std::size_t probe(Address address) const {
    constexpr Word golden_ratio = 0x9E37'79B9'7F4A'7C15;
    const std::size_t mask = entries_.size() - 1;
    std::size_t at = (address.raw() * golden_ratio >> 32) & mask;
    while (entries_[at] != address && entries_[at] != Address()) at = (at + 1) & mask;
    return at;
  }

  os::Vector<Address> entries_;
};

}  // namespace tessera::runtime
