// The heap's side tables, and how an address leads to an object through them.
//
//   address --> Page --> the span's first page --> Span
//                 |                  |
//               Shape --> slot --> Bits
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "runtime/collectors/marksweep/kinds.hpp"
#include "runtime/collectors/marksweep/page_set.hpp"
#include "runtime/collectors/marksweep/size_classes.hpp"

namespace tessera::runtime::marksweep {

/// For memory that another thread may be writing. The callers say why any value will do.
template <class T>
[[gnu::always_inline]] inline T racy_load(const T& place) {
  return __atomic_load_n(&place, __ATOMIC_RELAXED);
}
[[gnu::always_inline]] inline Word host_word(Word address) {
  return racy_load(*reinterpret_cast<const Word*>(address));
}

/// What a page is part of. A free page's is all zero, and so leads to the bits of page zero.
struct alignas(8) Page {
  PageNumber span = 0;
  SizeClass size = SizeClass::large;
  KindIndex kind = KindIndex::atomic;
  Scan scan = Scan::none;
  bool may_be_young = false;  ///< Its span is owned or recent. This saves a look at the bits.
};

/// Three bits for each of 64 slots of a span.
struct Bits {
  std::uint64_t allocated;
  std::uint64_t old;     ///< Has survived a collection: the sticky mark.
  std::uint64_t traced;  ///< Has been reached by the trace of the whole heap that is under way.
};
using Field = std::uint64_t Bits::*;
inline constexpr std::size_t groups_per_page = os::page_bytes / granule_bytes / 64;

/// A run of pages that holds objects of one kind and size. It is known by its first page.
struct Span {
  enum class State : std::uint16_t {
    resting,
    listed,  ///< As one with room.
    owned,   ///< By a cursor.
  };
  struct Links {
    PageNumber previous;
    PageNumber next;
  };

  std::uint32_t pages;
  std::uint16_t used : 12;      ///< Slots, unless it is owned.
  std::uint16_t is_recent : 1;  ///< Has been allocated from since it was swept.
  State state : 2;
  bool has_had_links;   ///< Disappearing ones, in its objects. It is read without the lock.
  std::uint8_t sweeps;  ///< The number of the last major sweep that it has had or does not need.
  Links of_kind;
  Links with_room;
  Links recent;
};
static_assert(sizeof(Span) == 32);

/// A slot, whether or not it is allocated.
struct Object {
  explicit operator bool() const { return begin != 0; }
  [[nodiscard]] bool is(Field field) const { return (racy_load(bits->*field) & bit) != 0; }
  [[nodiscard]] void* data() const { return reinterpret_cast<void*>(begin); }

  Word begin = 0;
  std::size_t bytes = 0;
  Page page{};
  Bits* bits = nullptr;
  std::uint64_t bit = 0;
};

/// Where the heap and its tables are. It is small, so that a hot loop can keep a copy in registers.
struct Layout {
  [[nodiscard]] bool contains(Word address) const { return address - base < racy_load(bytes); }
  [[nodiscard]] Word address_of(std::size_t page) const { return base + page * os::page_bytes; }
  [[nodiscard]] os::Range range_of(PageRun run) const {
    return {address_of(run.begin), run.size() * os::page_bytes};
  }
  [[gnu::always_inline]] [[nodiscard]] Page page(std::size_t number) const {
    return std::bit_cast<Page>(racy_load(pages[number]));
  }
  [[nodiscard]] Bits* bits_of(std::size_t span) const { return bits + span * groups_per_page; }

  [[nodiscard]] Object object(Page in, std::size_t slot) const {
    const std::size_t size = in.size == SizeClass::large ? spans[in.span].pages * os::page_bytes
                                                         : shape_of(in.size).bytes;
    return {address_of(in.span) + slot * size, size, in, bits_of(in.span) + slot / 64,
            std::uint64_t{1} << slot % 64};
  }
  /// The slot that covers `address`, if any does.
  [[nodiscard]] Object find(Word address) const {
    if (!contains(address)) return {};
    const Page in = page((address - base) / os::page_bytes);
    const Shape shape = shape_of(in.size);
    const std::size_t slot = shape.slot_at(address - address_of(in.span));
    return in.span != 0 && slot < shape.slots ? object(in, slot) : Object();
  }

  /// Calls `visit(const Object&)` for the slots of `span` that `select(const Bits&)` returns.
  template <class Select, class Visit>
  void for_each_object(std::size_t span, Select&& select, Visit&& visit) const {
    const Page in = page(span);
    for (std::size_t group = 0; group < shape_of(in.size).groups(); ++group) {
      for (std::uint64_t left = select(bits_of(span)[group]); left != 0; left &= left - 1)
        visit(object(in, 64 * group + static_cast<unsigned>(std::countr_zero(left))));
    }
  }

  /// Calls `visit(Page, PageRun)` for the part of each span that is in `run`.
  template <class Visit>
  void for_each_span_part(PageRun run, Visit&& visit) const {
    while (run.begin < run.end) {
      const Page in = page(run.begin);
      const std::size_t end = in.span == 0
                                  ? run.begin + 1
                                  : std::min<std::size_t>(run.end, in.span + spans[in.span].pages);
      if (in.span != 0) visit(in, PageRun{run.begin, end});
      run.begin = end;
    }
  }

  Word base = 0;
  std::size_t bytes = 0;           ///< That are mapped. It only grows.
  std::uint64_t* pages = nullptr;  ///< Each is a Page.
  Bits* bits = nullptr;
  Span* spans = nullptr;
};

/// A list of spans, through one of their pairs of links.
template <Span::Links Span::*links>
class SpanList {
 public:
  [[nodiscard]] PageNumber front() const { return first_; }

  void push_front(Span* spans, PageNumber span) { insert(spans, span, {0, first_}); }
  void push_back(Span* spans, PageNumber span) { insert(spans, span, {last_, 0}); }
  void remove(Span* spans, PageNumber span) {
    const auto [previous, next] = spans[span].*links;
    (previous != 0 ? (spans[previous].*links).next : first_) = next;
    (next != 0 ? (spans[next].*links).previous : last_) = previous;
  }
  template <class Visit>
  void for_each(const Span* spans, Visit&& visit) const {
    for (PageNumber span = first_; span != 0; span = (spans[span].*links).next) visit(span);
  }

 private:
  void insert(Span* spans, PageNumber span, Span::Links at) {
    spans[span].*links = at;
    (at.previous != 0 ? (spans[at.previous].*links).next : first_) = span;
    (at.next != 0 ? (spans[at.next].*links).previous : last_) = span;
  }

  PageNumber first_ = 0;
  PageNumber last_ = 0;
};

}  // namespace tessera::runtime::marksweep
