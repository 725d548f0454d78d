#include "os/page_pool.hpp"

#include <algorithm>
#include <bit>
#include <span>

extern "C" [[gnu::weak]] void __lsan_register_root_region(const void* begin, std::size_t bytes);

namespace tessera::os {
namespace {

constexpr std::size_t pages_per_word = 64;

/// What is opened or released by one system call: 256 KiB.
constexpr std::size_t step_pages = 64;

constexpr std::size_t multiple_above(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit * unit;
}

}  // namespace

std::size_t PagePool::Segment::find(Flag flag, bool value, std::size_t from,
                                    std::size_t end) const {
  for (; from < end; from = multiple_above(from + 1, pages_per_word)) {
    // Pairs with `set`, for a caller that has no lock.
    const std::uint64_t word =
        __atomic_load_n(&(bits[from / pages_per_word].*flag), __ATOMIC_ACQUIRE);
    if (const std::uint64_t found = (value ? word : ~word) >> from % pages_per_word; found != 0)
      return std::min(end, from + static_cast<unsigned>(std::countr_zero(found)));
  }
  return end;
}

void PagePool::Segment::set(Flag flag, bool value, std::size_t from, std::size_t end) const {
  for (; from < end; ++from) {
    std::uint64_t& word = bits[from / pages_per_word].*flag;
    const std::uint64_t bit = std::uint64_t{1} << from % pages_per_word;
    __atomic_store_n(&word, value ? word | bit : word & ~bit, __ATOMIC_RELEASE);
  }
}

bool PagePool::Segment::open(std::size_t end) {
  if (end <= opened) return true;
  end = multiple_above(end, step_pages);
  if (!protect(range(opened, end), Access::read_write)) return false;
  opened = end;
  return true;
}

void* PagePool::Segment::take(std::size_t wanted, std::size_t alignment) {
  const std::size_t order_below = static_cast<std::size_t>(std::bit_width(wanted)) - 1;
  const auto order_above = static_cast<std::size_t>(std::bit_width(wanted - 1));
  std::size_t first = search_from[std::min(order_below, search_from.size() - 1)];
  for (;;) {
    first = find(&Bits::used, false, first, count());
    first = (multiple_above(range(first, first).begin, alignment) - pages.begin) / page_bytes;
    if (first + wanted > count()) break;
    const std::size_t in_the_way = find(&Bits::used, true, first, first + wanted);
    if (in_the_way == first + wanted) break;
    first = in_the_way;
  }
  if (alignment == page_bytes && order_above < search_from.size())
    search_from[order_above] = std::max(search_from[order_above], first);
  const std::size_t end = first + wanted;
  if (end > count() || !open(end)) return nullptr;
  set(&Bits::used, true, first, end);
  set(&Bits::dirty, true, first, end);
  set(&Bits::last, true, end - 1, end);
  return range(first, end).data();
}

bool PagePool::add_segment(std::size_t bytes) {
  if (segment_count_ == segments_.size()) return false;
  bytes = multiple_above(bytes, first_segment_bytes);
  const std::size_t bits_bytes =
      multiple_above(bytes / page_bytes / pages_per_word * sizeof(Bits), page_bytes);
  std::optional<Mapping> mapping = Mapping::try_reserve(bits_bytes + bytes);
  if (!mapping) return false;
  advise(mapping->range(), Advice::no_huge_pages);
  if (!protect(mapping->range().part(0, bits_bytes), Access::read_write)) return false;
  const Range kept = mapping->release();
  // A leak checker looks for pointers in no mapping that it has not been told of.
  if (&__lsan_register_root_region != nullptr) __lsan_register_root_region(kept.data(), kept.bytes);
  segments_[segment_count_] = {static_cast<Bits*>(kept.data()), kept.part(bits_bytes, bytes)};
  ++segment_count_;
  return true;
}

bool PagePool::prepare(std::size_t bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  return (segment_count_ != 0 || add_segment(first_segment_bytes)) &&
         segments_.front().open(bytes / page_bytes);
}

void* PagePool::allocate(std::size_t bytes, std::size_t alignment) noexcept {
  const std::scoped_lock lock(mutex_);
  void* const run = take(bytes, alignment);
  if (run == nullptr) return nullptr;
  used_bytes_.store(used_bytes() + bytes, std::memory_order_relaxed);
  unreleased_bytes_.store(std::max(unreleased_bytes(), bytes) - bytes, std::memory_order_relaxed);
  return run;
}

void* PagePool::take(std::size_t bytes, std::size_t alignment) {
  for (Segment& segment : std::span(segments_).first(segment_count_)) {
    if (void* const run = segment.take(bytes / page_bytes, alignment)) return run;
  }
  const std::size_t needed = bytes + alignment;
  if (growth_ == Growth::none ||
      !(add_segment(std::max(needed, first_segment_bytes << segment_count_)) ||
        add_segment(needed))) {
    return nullptr;
  }
  return segments_[segment_count_ - 1].take(bytes / page_bytes, alignment);
}

std::size_t PagePool::free(void* run) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(run);
  const std::scoped_lock lock(mutex_);
  Segment& segment = *std::ranges::find_if(
      segments_, [&](const Segment& each) { return each.pages.contains(address); });
  const std::size_t first = (address - segment.pages.begin) / page_bytes;
  const std::size_t end = segment.find(&Bits::last, true, first, segment.count()) + 1;
  segment.set(&Bits::used, false, first, end);
  segment.set(&Bits::last, false, end - 1, end);
  for (std::size_t order = 0; order < segment.search_from.size(); ++order) {
    const std::size_t joined = std::min(first, (std::size_t{1} << order) - 1);
    segment.search_from[order] = std::min(segment.search_from[order], first - joined);
  }
  const std::size_t bytes = (end - first) * page_bytes;
  used_bytes_.store(used_bytes() - bytes, std::memory_order_relaxed);
  unreleased_bytes_.store(unreleased_bytes() + bytes, std::memory_order_relaxed);
  return bytes;
}

std::size_t PagePool::size_of(const void* run) const noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(run);
  const Segment& segment = *std::ranges::find_if(
      segments_, [&](const Segment& each) { return each.pages.contains(address); });
  const std::size_t first = (address - segment.pages.begin) / page_bytes;
  return (segment.find(&Bits::last, true, first, segment.count()) + 1 - first) * page_bytes;
}

bool PagePool::owns(const void* memory) const noexcept {
  return std::ranges::any_of(std::span(segments_).first(segment_count_), [&](const Segment& each) {
    return each.pages.contains(reinterpret_cast<std::uintptr_t>(memory));
  });
}

void PagePool::for_each_run(FunctionRef<void(Range)> visit) const {
  for (const Segment& segment : std::span(segments_).first(segment_count_)) {
    for (std::size_t first = 0, count = segment.count();
         (first = segment.find(&Bits::used, true, first, count)) < count;) {
      const std::size_t used_end = segment.find(&Bits::used, false, first, count);
      while (first < used_end) {
        const std::size_t end = segment.find(&Bits::last, true, first, used_end - 1) + 1;
        visit(segment.range(std::exchange(first, end), end));
      }
    }
  }
}

void PagePool::release() noexcept {
  unreleased_bytes_.store(0, std::memory_order_relaxed);
  for (const Segment& segment : std::span(segments_).first(segment_count_)) {
    // A step at a time, so that no allocation waits long for the lock.
    for (std::size_t from = 0;; from += step_pages) {
      const std::scoped_lock lock(mutex_);
      if (from >= segment.opened) break;
      const std::size_t limit = from + step_pages;
      for (std::size_t first = from, end = 0;
           (first = segment.find(&Bits::used, false, first, limit)) < limit; first = end) {
        end = segment.find(&Bits::used, true, first, limit);
        if (segment.find(&Bits::dirty, true, first, end) < end &&
            advise(segment.range(first, end), Advice::drop_pages)) {
          segment.set(&Bits::dirty, false, first, end);
        }
      }
    }
  }
}

}  // namespace tessera::os
