#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <span>

#include "numa/topology.hpp"
#include "runtime/memory/side_table.hpp"
#include "runtime/memory/traffic.hpp"
#include "tessera/options.hpp"

namespace tessera::runtime {

class Space;

/// Applies the option `numa`: says which node each kind of memory should be on, and sends regions
/// that are somewhere else after their objects' owners. docs/numa.md describes the policies.
class Locality {
 public:
  Locality(Space& space, NumaPolicy policy);

  /// The nodes that interleaved memory goes round.
  [[nodiscard]] std::span<const numa::Node> round() const { return round_; }

  /// For an allocation buffer of the calling thread's.
  numa::Node for_buffer() {
    return interleaves_ ? round_[turn_++ % round_.size()] : topology_.current();
  }
  /// The nodes that a large object of `regions` takes them from, in turn.
  std::span<const numa::Node> for_large(std::size_t regions);

  /// For the copy of an object that belongs to `owner`, and was reached from `reacher`.
  [[gnu::always_inline]] [[nodiscard]] numa::Node for_copy(Offset object, numa::Node owner,
                                                           numa::Node reacher) const {
    if (!interleaves_) return follows() ? reacher : owner;
    const auto hash = static_cast<std::uint32_t>(object.raw() / stripe_bytes) * 0x9E3779B1U;
    return round_[hash * round_.size() >> 32];
  }

  // Under `follow`, a trace notes which node first reached each object that it marks. The notes
  // last as long as the marks. Accesses are relaxed, since a wrong note costs only locality.
  [[nodiscard]] bool follows() const { return reachers_.has_value(); }
  [[gnu::always_inline]] void note(Offset object, numa::Node reacher) const {
    if (follows() && entry(object) == 0) {
      __atomic_store_n(&(*reachers_)[object], static_cast<std::uint8_t>(numa::index(reacher) + 1),
                       __ATOMIC_RELAXED);
    }
  }
  [[gnu::always_inline]] [[nodiscard]] numa::Node reacher(Offset object,
                                                          numa::Node otherwise) const {
    const unsigned noted = follows() ? entry(object) : 0;
    return noted != 0 ? static_cast<numa::Node>(noted - 1) : otherwise;
  }
  void forget(Interval heap) const;

  /// For a region that has been traced and still has its marks: has its pages moved if they are not
  /// where most of its objects belong. Returns false if many belong somewhere else again, so that
  /// only copying can put them right.
  bool settle(RegionIndex at);

  void count(const Traffic& traffic);
  void count_spill() { ++spilled_regions_; }
  [[nodiscard]] Traffic traffic() const;
  [[nodiscard]] std::uint64_t spilled_regions() const { return spilled_regions_; }

 private:
  /// Objects this close together stay together under `interleave`.
  static constexpr std::size_t stripe_bytes = 16 * kib;

  struct Vote {
    numa::Node winner;
    bool is_clear;
  };

  [[nodiscard]] std::uint8_t entry(Offset object) const {
    return __atomic_load_n(&(*reachers_)[object], __ATOMIC_RELAXED);
  }
  [[nodiscard]] Vote poll_reachers(RegionIndex at) const;

  Space& space_;
  const numa::Topology& topology_;
  const bool interleaves_;
  const std::span<const numa::Node> round_;
  os::Vector<numa::Node> two_rounds_;
  /// One more than the node. Objects start at least 16 bytes apart.
  std::optional<SideTable<std::uint8_t, 4>> reachers_;

  alignas(os::cache_line_bytes) std::atomic<std::size_t> turn_{0};
  std::atomic<std::uint64_t> spilled_regions_{0};
  mutable std::mutex mutex_;
  Traffic traffic_;
};

}  // namespace tessera::runtime
