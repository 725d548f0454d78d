#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "numa/topology.hpp"
#include "os/memory_file.hpp"
#include "os/metadata.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

enum class Backing : std::uint8_t {
  none,
  on_touch,  ///< Accessible, and given a small page wherever it is touched.
  small_pages,
  huge_pages,
};

/// The heap's memfd, and its mapping once for each colour and once plain. What is not committed is
/// inaccessible, and only the plain view goes into a core dump.
class Views {
 public:
  /// Throws std::system_error.
  Views(std::size_t frames, std::size_t region_bytes, bool huge_pages);

  [[nodiscard]] const Geometry& geometry() const { return geometry_; }
  [[nodiscard]] const os::MemoryFile& file() const { return file_; }

  [[nodiscard]] std::span<const os::Mapping> mappings() const { return mappings_; }

  /// Whether the kernel has ever refused to commit or map a frame.
  [[nodiscard]] bool was_refused() const { return was_refused_; }
  void note_refusal() { was_refused_ = true; }

  /// Backs a frame with zeros, ready for use as `colour`, on `node` if that has room. Sets `node`
  /// to where they are. Returns none if the kernel cannot.
  Backing commit(Frame frame, Colour colour, const numa::Topology& topology, numa::Node& node);
  /// The same on one node, but with no memory until it is touched.
  Backing commit_on_touch(Frame frame, Colour colour);
  /// Backs the whole of a frame that is accessible, and may be in use. Its contents stay.
  [[nodiscard]] Backing back(Frame frame, Colour colour) const;

  /// Has the kernel move a frame's pages, which may be in use. Returns where they are afterwards.
  std::optional<numa::Node> move(Frame frame, const numa::Topology& topology, numa::Node node);

  /// Gives back the memory of a frame from `kept_bytes` on, if the kernel allows. It stays
  /// accessible.
  [[nodiscard]] bool trim(Frame frame, std::size_t kept_bytes) const;
  /// Makes a frame inaccessible, once its memory has gone.
  void seal(Frame frame);
  [[nodiscard]] os::Extent extent_of(Frame frame) const {
    return {geometry_.bytes_of(index(frame)), geometry_.region_bytes()};
  }

  /// Shows `frames`, in order, at the large-area regions from `first`.
  [[nodiscard]] bool map_large(RegionIndex first, std::span<const Frame> frames);
  void unmap_large(RegionIndex first, std::size_t count);

  // The kernel counts a page once for each view that has page tables for it, so these track which
  // views a region has been touched through, and which one it is used through now.
  void serve(RegionIndex region, Colour colour);
  void touch(RegionIndex region, Colour colour);
  [[nodiscard]] bool has_touched(RegionIndex region, Colour colour) const;
  /// Serves a region, and leaves no other view with page tables for it.
  void serve_alone(RegionIndex region, Colour colour);
  /// Makes a view's page tables for a region that is wholly committed.
  void map(RegionIndex region, Colour colour) const;

  [[nodiscard]] Colour serving(RegionIndex region) const { return uses_[index(region)].serving; }
  [[nodiscard]] bool has_stale_page_tables() const { return stale_; }

  /// Safe at any time: a page table dropped too early only costs a fault.
  void drop_stale_page_tables();

  // For verify=stress. The plain view is never closed.
  void open(Interval heap, Colour colour) const { guard(heap, colour, os::Access::read_write); }
  void close(Interval heap, Colour colour) const { guard(heap, colour, os::Access::none); }

 private:
  struct Use {
    std::atomic<Colour> serving;
    std::atomic<std::uint8_t> touched;
  };

  /// Where a frame appears in a core dump.
  struct Dumped {
    std::atomic<bool> is_committed;
    std::atomic<RegionIndex> lent_to;  ///< Zero, or a region of the large area.
  };

  void guard(Interval heap, Colour colour, os::Access access) const;
  void drop_stale_page_tables(RegionIndex region);
  Backing end_commit(Frame frame, Colour colour, Backing backing);
  bool try_reserve(unsigned offset_bits);
  void prefer(os::Extent extent, const numa::Topology& topology, numa::Node node) const;
  bool set_access(Interval heap, os::Access access) const;
  [[nodiscard]] os::Range range(Interval heap, Colour colour) const;
  [[nodiscard]] Interval interval(RegionIndex first, std::size_t count = 1) const {
    return {geometry_.start(first), geometry_.start(first + count)};
  }

  os::MemoryFile file_;
  Geometry geometry_;
  os::Vector<os::Mapping> mappings_;
  bool huge_pages_;
  os::ZeroedVector<Use> uses_;
  os::ZeroedVector<Dumped> dumped_;
  std::atomic<bool> stale_{false};
  std::atomic<bool> was_refused_{false};
};

}  // namespace tessera::runtime
