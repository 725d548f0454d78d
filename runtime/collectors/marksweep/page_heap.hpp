#pragma once

#include <array>
#include <span>

#include "runtime/collectors/marksweep/layout.hpp"

namespace tessera::runtime::marksweep {

/// The heap's pages: private memory that grows upward from one address, so that a forked child has
/// its own copy. Runs are handed out lowest first, and given back to the kernel highest first.
///
/// Nothing is reserved ahead, since that would count against `ulimit -v`. The heap lies far from
/// where the kernel puts other mappings.
class PageHeap {
 public:
  static constexpr std::size_t most_bytes = 1024 * gib;

  struct Settings {
    bool is_executable = false;
    bool has_huge_pages = true;
  };
  /// Chooses the address and maps the first pages. Returns false if the kernel refuses.
  bool open(Settings settings);

  struct Taken {
    PageNumber first = 0;  ///< None if the kernel has refused.
    bool is_zero = false;
  };
  /// Runs of one lane are kept together, so that the pages to protect come in long runs too.
  enum class Lane : std::uint8_t { scanned, atomic, none };
  Taken take(std::size_t count, Lane lane, bool clears);
  void give_back(PageRun run);
  /// Has the kernel fill untouched pages with one call, where that is quicker than their faults.
  void populate(PageRun run) const;

  /// The huge pages just beyond those in use that have not been returned before, if the heap is
  /// large enough for their memory not to matter.
  os::Range take_pages_ahead();

  /// Keeps those of `suspects` that are free from being used, in place of the last call's.
  void blacklist(std::span<const PageNumber> suspects);
  /// Gives the kernel free pages until no more than `bytes` are committed, or none is left.
  void release_down_to(std::size_t bytes);

  /// Calls `visit(PageRun)` for each run of free pages that has been used, lowest first.
  template <class Visit>
  void for_each_free_run(Visit&& visit) const {
    free_.for_each_run(extent(), [&](PageRun run) { touched_.for_each_run(run, visit); });
  }

  [[nodiscard]] const Layout& layout() const { return layout_; }
  /// The pages that have ever been used.
  [[nodiscard]] PageRun extent() const { return {0, top_}; }
  [[nodiscard]] std::size_t used_bytes() const { return used_ * os::page_bytes; }
  [[nodiscard]] std::size_t committed_bytes() const { return committed_ * os::page_bytes; }

 private:
  static constexpr std::size_t hinted_sizes = 64;

  [[nodiscard]] std::size_t mapped_pages() const { return layout_.bytes / os::page_bytes; }
  bool map_more(std::size_t bytes);
  bool grow(std::size_t pages);
  PageNumber search(std::size_t count);
  PageNumber find_run(std::size_t count, Lane lane);
  void make_free(PageRun run);
  void close_lanes();
  void release(PageRun run);

  Settings settings_;
  Layout layout_;
  PageSet free_;
  PageSet touched_;  ///< Since the kernel last had them. The others read as zero.
  // These pages are neither free nor used.
  std::array<PageRun, 2> lanes_{};
  os::Vector<PageNumber> blacklisted_;

  std::size_t top_ = 0;
  std::size_t ahead_bytes_ = 0;  ///< Where `take_pages_ahead` has got to.
  std::size_t used_ = 0;
  std::size_t committed_ = 0;
  /// No n + 1 free pages in a row start before entry n, but for those around `lowest_freed_`.
  std::array<PageNumber, hinted_sizes> search_from_{};
  std::size_t lowest_freed_ = SIZE_MAX;
};

}  // namespace tessera::runtime::marksweep
