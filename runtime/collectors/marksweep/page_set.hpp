#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "os/metadata.hpp"
#include "runtime/events/units.hpp"

namespace tessera::runtime::marksweep {

/// From the start of the heap. Page zero is never used, so it also means none.
using PageNumber = std::uint32_t;

struct PageRun {
  [[nodiscard]] std::size_t size() const { return end - begin; }

  std::size_t begin = 0;
  std::size_t end = 0;
};

/// A bit for each page.
class PageSet {
 public:
  void grow_to(std::size_t pages) { words_.resize(divide_up(pages, 64)); }
  void clear() { std::ranges::fill(words_, 0); }

  [[nodiscard]] bool has(std::size_t page) const {
    return (words_[page / 64] >> page % 64 & 1) != 0;
  }

  /// Returns how many bits that has changed.
  std::size_t assign(PageRun run, bool value) {
    std::size_t changed = 0;
    while (run.begin < run.end) {
      const std::size_t count = std::min(run.size(), 64 - run.begin % 64);
      const std::uint64_t mask = ~std::uint64_t{0} >> (64 - count) << run.begin % 64;
      std::uint64_t& word = words_[run.begin / 64];
      const std::uint64_t flipped = (value ? ~word : word) & mask;
      word ^= flipped;
      changed += static_cast<unsigned>(std::popcount(flipped));
      run.begin += count;
    }
    return changed;
  }

  /// The first page of `run` whose bit is `value`, or its end.
  [[nodiscard]] std::size_t find(PageRun run, bool value) const {
    for (std::size_t page = run.begin; page < run.end; page = (page | 63) + 1) {
      const std::uint64_t hits = (value ? words_[page / 64] : ~words_[page / 64]) >> page % 64;
      if (hits != 0) return std::min(run.end, page + static_cast<unsigned>(std::countr_zero(hits)));
    }
    return run.end;
  }

  /// Calls `visit(PageRun)` for each run of members in `within`.
  template <class Visit>
  void for_each_run(PageRun within, Visit&& visit) const {
    while ((within.begin = find(within, true)) < within.end) {
      const PageRun run{within.begin, find(within, false)};
      within.begin = run.end;
      visit(run);
    }
  }

 private:
  os::Vector<std::uint64_t> words_;
};

}  // namespace tessera::runtime::marksweep
