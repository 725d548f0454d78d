#pragma once

#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <optional>

#include "numa/topology.hpp"
#include "os/mapping.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// Inaccessible addresses for some side tables. One mapping for all is quicker to make and to end.
class SideAddresses {
 public:
  /// Each ratio is the bytes of the heap for one of a table's.
  SideAddresses(const Geometry& geometry, std::initializer_list<std::size_t> ratios);

  os::Range take(std::size_t bytes);

 private:
  os::Mapping mapping_;
  std::size_t taken_ = 0;
};

/// The memory of a table that shadows a heap's offsets. It starts as zeros, and the share of a
/// region is present only while that region is committed, which is why it is mapped and not
/// allocated. Most offsets are never used, so a share is inaccessible until it is opened.
class SideMemory {
 public:
  /// With no `addresses`, it maps its own.
  SideMemory(const Geometry& geometry, std::size_t ratio, SideAddresses* addresses);

  /// Has `populate` leave the pages to their first touch.
  void expect_seldom_use() { is_seldom_used_ = true; }

  /// Makes the share of `heap` writable. Each separate part that is open takes two mappings.
  [[nodiscard]] bool open(Interval heap) const;
  /// Discards the share of `heap`, and leaves it only readable, for a sweep that is still there.
  void close(Interval heap) const;

  /// Commits the share of `heap`, on `node`.
  void populate(Interval heap, const numa::Topology& topology, numa::Node node) const;
  void move(Interval heap, const numa::Topology& topology, numa::Node node) const;

  /// Gives back the pages that lie wholly in the share of `heap`. They read as zeros afterwards.
  void discard(Interval heap) const;

  /// For a heap that is committed once and for all.
  void use_huge_pages(Interval heap) const {
    if (open(heap)) os::advise(share(heap), os::Advice::huge_pages);
  }

  /// Zeroes the share of `heap`, whose ends are multiples of what an entry covers.
  void clear(Interval heap) const { std::memset(share(heap).data(), 0, share(heap).bytes); }

  [[nodiscard]] std::size_t bytes_for(std::size_t heap_bytes) const { return heap_bytes / ratio_; }

 protected:
  [[nodiscard]] os::Range share(Interval heap) const {
    return range_.part(bytes_for(heap.begin.raw()), bytes_for(heap.bytes()));
  }

 private:
  [[nodiscard]] os::Range pages_of(Interval heap) const;
  [[nodiscard]] os::Range pages_within(Interval heap) const;

  std::size_t ratio_;
  os::Range range_;
  bool is_seldom_used_ = false;
  std::optional<SideAddresses> own_addresses_;
};

/// One T for each 2^shift bytes of the heap.
template <class T, unsigned shift>
class SideTable : public SideMemory {
 public:
  static constexpr std::size_t covers = std::size_t{1} << shift;
  static constexpr std::size_t ratio = covers / sizeof(T);

  explicit SideTable(const Geometry& geometry, SideAddresses* addresses = nullptr)
      : SideMemory(geometry, ratio, addresses), entries_(static_cast<T*>(share({}).data())) {}

  T& operator[](Offset offset) const { return entries_[offset.raw() >> shift]; }

  static Offset align_down(Offset offset) { return Offset(offset.raw() & ~(covers - 1)); }
  static Offset align_up(Offset offset) { return align_down(offset + (covers - 1)); }

 private:
  T* entries_;
};

}  // namespace tessera::runtime
