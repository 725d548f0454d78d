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
  Taken take(std::size_t count, bool clears);
  void give_back(PageRun run);
  /// Has the kernel fill untouched pages with one call, where that is quicker than their faults.
  void populate(PageRun run) const;

  /// Keeps those of `suspects` that are free from being used, in place of the last call's.
  void blacklist(std::span<const PageNumber> suspects);
  /// Gives the kernel free pages until no more than `bytes` are committed, or none is left.
  void release_down_to(std::size_t bytes);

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
  void release(PageRun run);

  Settings settings_;
  Layout layout_;
  PageSet free_;
  PageSet touched_;  ///< Since the kernel last had them. The others read as zero.
  os::Vector<PageNumber> blacklisted_;
  std::size_t top_ = 0;
  std::size_t used_ = 0;
  std::size_t committed_ = 0;
  /// No n + 1 free pages in a row start before entry n, but for those around `lowest_freed_`.
  std::array<PageNumber, hinted_sizes> search_from_{};
  std::size_t lowest_freed_ = SIZE_MAX;
};

}  // namespace tessera::runtime::marksweep
