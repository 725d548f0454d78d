#include "runtime/collectors/marksweep/roots.hpp"

#include <link.h>

#include "runtime/threads/roots/heap_words.hpp"

namespace tessera::runtime::marksweep {
namespace {

/// Stops when `visit` returns false.
void for_each_module(os::FunctionRef<bool(const dl_phdr_info&)> visit) {
  ::dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* function) {
        return (*static_cast<decltype(visit)*>(function))(*module) ? 0 : 1;
      },
      &visit);
}

/// Calls `visit` for what `holes`, which are in order, leave of `range`.
void for_each_remainder(os::Range range, std::span<const os::Range> holes,
                        os::FunctionRef<void(os::Range)> visit) {
  Word begin = range.begin;
  const Word end = range.begin + range.bytes;
  for (const os::Range hole : holes) {
    if (hole.begin >= end) break;
    if (hole.begin > begin) visit({begin, hole.begin - begin});
    begin = std::max(begin, hole.begin + hole.bytes);
  }
  if (begin < end) visit({begin, end - begin});
}

}  // namespace

void with_libraries_still(os::FunctionRef<void()> action) {
  for_each_module([&](const dl_phdr_info& /*module*/) {
    action();
    return false;
  });
}

void StaticRoots::add(os::Range range) {
  const auto same = std::ranges::find(added_, range.begin, &os::Range::begin);
  if (same == added_.end()) return added_.push_back(range);
  same->bytes = std::max(same->bytes, range.bytes);
}

void StaticRoots::remove(os::Range range) {
  std::erase_if(added_, [&](os::Range each) {
    return each.begin >= range.begin && each.begin + each.bytes <= range.begin + range.bytes;
  });
}

void StaticRoots::clear() {
  added_.clear();
  is_cleared_ = true;
}

void StaticRoots::exclude(os::Range range) {
  excluded_.insert(std::ranges::upper_bound(excluded_, range.begin, {}, &os::Range::begin), range);
}

void StaticRoots::for_each_segment(bool has_libraries,
                                   os::FunctionRef<void(os::Range)> visit) const {
  if (!has_libraries && is_cleared_) return;
  bool is_program = true;
  for_each_module([&](const dl_phdr_info& module) {
    const std::span headers(module.dlpi_phdr, module.dlpi_phnum);
    const auto range_of = [&](const Elf64_Phdr& header) {
      return os::Range{module.dlpi_addr + header.p_vaddr, header.p_memsz};
    };
    os::Range constant;  // Once the loader has filled it in.
    for (const Elf64_Phdr& header : headers) {
      if (header.p_type == PT_GNU_RELRO) constant = range_of(header);
    }
    for (const Elf64_Phdr& header : headers) {
      const os::Range range = range_of(header);
      if (header.p_type != PT_LOAD || (header.p_flags & PF_W) == 0) continue;
      if (!is_program && range.contains(reinterpret_cast<Word>(this)))
        continue;  // The collector's.
      if (filter == nullptr || filter(module.dlpi_name, range.data(), range.bytes) != 0)
        for_each_remainder(range, {&constant, 1}, visit);
    }
    is_program = false;
    return has_libraries;
  });
}

void StaticRoots::for_each(bool has_libraries, os::FunctionRef<void(os::Range)> visit) const {
  const auto visit_included = [&](os::Range range) { for_each_remainder(range, excluded_, visit); };
  for_each_segment(has_libraries, visit_included);
  for (const os::Range range : added_) visit_included(range);
}

void RootWords::clear() {
  words_.clear();
  groups_.clear();
  scanned_bytes_ = 0;
}

void RootWords::scan(os::Range range) {
  constexpr std::size_t piece_words = 128;
  scanned_bytes_ += range.bytes;
  const Word base = layout_.base;
  const std::size_t bytes = layout_.bytes;
  const Word end = range.begin + range.bytes;
  std::array<Word, piece_words> hits;
  for (Word at = round_up(range.begin, word_bytes); at < end; at += sizeof hits) {
    // Which words are hits follows no pattern, so this does not branch on it.
    Word* next = hits.data();
    for_each_host_word({at, std::min(sizeof hits, end - at)}, [&](Word /*at*/, Word value) {
      *next = value;
      next += value - base < bytes ? 1 : 0;
    });
    words_.insert(words_.end(), hits.data(), next);
  }
}

}  // namespace tessera::runtime::marksweep
