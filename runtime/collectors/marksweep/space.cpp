#include "runtime/collectors/marksweep/space.hpp"

namespace tessera::runtime::marksweep {
namespace {

std::size_t count_of(std::uint64_t bits) { return static_cast<unsigned>(std::popcount(bits)); }
void take_off(std::size_t& total, std::size_t part) { total -= std::min(total, part); }

}  // namespace

Space::Space() {
  for (const KindIndex kind : {KindIndex::normal, KindIndex::uncollectable})
    kinds[index(kind)].adds_size = kinds[index(kind)].is_cleared = true;
  for (const KindIndex kind : {KindIndex::uncollectable, KindIndex::atomic_uncollectable})
    kinds[index(kind)].is_uncollectable = true;
}

PageHeap::Taken Space::make_span(KindIndex kind, SizeClass size, std::size_t count,
                                 std::size_t limit) {
  if (pages.used_bytes() + count * os::page_bytes > limit) return {};
  const Kind& rules = kinds[index(kind)];
  const bool is_large = size == SizeClass::large;
  const PageHeap::Lane lane = is_large                     ? PageHeap::Lane::none
                              : rules.scan() == Scan::none ? PageHeap::Lane::atomic
                                                           : PageHeap::Lane::scanned;
  const PageHeap::Taken taken = pages.take(count, lane, is_large && rules.is_cleared);
  if (taken.first == 0) return {};
  span_at(taken.first) = {};
  span_at(taken.first).pages = static_cast<std::uint32_t>(count);
  span_at(taken.first).sweeps = sweeps_;
  of_kind_[index(kind)].push_back(layout().spans, taken.first);
  std::fill_n(layout().pages + taken.first, count,
              std::bit_cast<std::uint64_t>(Page{taken.first, size, kind, rules.scan(), true}));
  return taken;
}

void Space::free_span(PageNumber span) {
  const std::size_t count = span_at(span).pages;
  unlist(span);
  set_recent(span, false);
  of_kind_[index(layout().page(span).kind)].remove(layout().spans, span);
  std::fill_n(layout().pages + span, count, 0);
  pages.give_back({span, span + count});
}

void Space::set_may_be_young(PageNumber span, bool value) const {
  Page page = layout().page(span);
  if (std::exchange(page.may_be_young, value) != value)
    std::fill_n(layout().pages + span, span_at(span).pages, std::bit_cast<std::uint64_t>(page));
}

void Space::count_allocation(std::size_t bytes) {
  counts.young += bytes;
  counts.since_collection += bytes;
}

void Space::set_recent(PageNumber span, bool is_recent) {
  if ((span_at(span).is_recent != 0) == is_recent) return;
  span_at(span).is_recent = is_recent;
  is_recent ? recent_.push_front(layout().spans, span) : recent_.remove(layout().spans, span);
}

void Space::unlist(PageNumber span) {
  if (span_at(span).state != Span::State::listed) return;
  room_list(layout().page(span)).remove(layout().spans, span);
  span_at(span).state = Span::State::resting;
}

void Space::place(PageNumber span, Listing listing) {
  Span& state = span_at(span);
  if (state.used == 0) return free_span(span);
  const Page page = layout().page(span);
  const std::size_t slots = shape_of(page.size).slots;
  if (state.state == Span::State::listed || !is_worth_filling(slots - state.used, slots)) return;
  state.state = Span::State::listed;
  listing == Listing::first ? room_list(page).push_front(layout().spans, span)
                            : room_list(page).push_back(layout().spans, span);
}

bool Space::refill(Cursor& cursor, KindIndex kind, SizeClass size, std::size_t limit) {
  constexpr std::size_t ample_bytes = 256 * kib;
  const RoomList& list = with_room_[index(kind)][index(size)];
  const Shape shape = shape_of(size);
  // The heap does not grow while sweeping could find room.
  do {
    sweep_some();
  } while (is_sweeping() && list.front() == 0 &&
           (pages.committed_bytes() - pages.used_bytes() < ample_bytes ||
            pages.used_bytes() + ample_bytes > limit));

  PageHeap::Taken taken{list.front()};
  if (taken.first == 0) taken = make_span(kind, size, shape.pages(), limit);
  const PageNumber span = taken.first;
  if (span == 0) return false;
  if (taken.is_zero) pages.populate({span, span + shape.pages()});
  unlist(span);
  set_recent(span, false);
  span_at(span).state = Span::State::owned;
  set_may_be_young(span, true);
  std::size_t usable = 0;
  for (std::size_t group = 0; group < shape.groups(); ++group)
    usable += count_of(usable_slots(layout().bits_of(span)[group], shape.slots_in(group)));
  count_allocation(usable * shape.bytes);
  cursor.bytes = shape.bytes;
  cursor.span = span;
  cursor.size = size;
  cursor.clears = kinds[index(kind)].is_cleared && !taken.is_zero;
  return cursor.advance(layout());
}

void* Space::allocate_large(std::size_t bytes, KindIndex kind, std::size_t limit) {
  if (bytes > PageHeap::most_bytes) return nullptr;
  const std::size_t count = divide_up(bytes, os::page_bytes);
  finish_sweeping();
  const PageNumber span = make_span(kind, SizeClass::large, count, limit).first;
  if (span == 0) return nullptr;
  span_at(span).used = 1;
  layout().bits_of(span)->allocated = 1;
  set_recent(span, true);
  count_allocation(count * os::page_bytes);
  return reinterpret_cast<void*>(layout().address_of(span));
}

void Space::retire(Cursor& cursor) {
  const PageNumber span = cursor.span;
  if (span == 0) return;
  std::size_t used = 0;
  for (std::size_t group = 0; group < shape_of(cursor.size).groups(); ++group) {
    Bits& bits = layout().bits_of(span)[group];
    // A stray word may have made a held slot old. That is garbage like any other.
    bits.allocated &= ~cursor.held_in(group) | bits.old;
    used += count_of(bits.allocated);
  }
  cursor = {};
  span_at(span).state = Span::State::resting;
  span_at(span).used = used & 0xFFF;
  set_recent(span, true);
  place(span, Listing::first);
}

void Space::free(const Object& object) {
  const PageNumber span = object.page.span;
  if (survivors_of(span) == &Bits::traced) sweep(span, Listing::last);
  if (!object.is(&Bits::allocated)) return;
  counts.freed += object.bytes;
  if (object.is(&Bits::old)) {
    take_off(counts.old.of(object.page.scan), object.bytes);
    object.bits->old &= ~object.bit;
    object.bits->traced &= ~object.bit;
  } else {
    take_off(counts.young, object.bytes);
  }
  if (span_at(span).state == Span::State::owned) {
    std::atomic_ref(object.bits->allocated).fetch_and(~object.bit);
    return;
  }
  object.bits->allocated &= ~object.bit;
  span_at(span).used = (span_at(span).used - 1U) & 0xFFF;
  place(span, Listing::first);
}

/// Before any bit changes, since the host's function may ask whether other objects are marked.
void Space::spare_claimed(PageNumber span, Field survivors, const Cursor* owner) {
  const auto disclaim = kinds[index(layout().page(span).kind)].disclaim;
  const Bits* const first = layout().bits_of(span);
  layout().for_each_object(
      span,
      [&](const Bits& bits) {
        const std::uint64_t held =
            owner != nullptr ? owner->held_in(static_cast<std::size_t>(&bits - first)) : 0;
        return bits.allocated & ~(bits.*survivors) & ~held;
      },
      [&](const Object& object) {
        if (on_leak) {
          on_leak(object);
        } else if (disclaim(object.data()) == 0) {
          return;
        }
        object.bits->*survivors |= object.bit;
        counts.old.of(object.page.scan) += object.bytes;
      });
}

void Space::sweep_bits(PageNumber span, const Cursor* owner) {
  const Page page = layout().page(span);
  const Field survivors = survivors_of(span);
  if (on_leak || kinds[index(page.kind)].disclaim != nullptr) spare_claimed(span, survivors, owner);
  std::size_t used = 0;
  for (std::size_t group = 0; group < shape_of(page.size).groups(); ++group) {
    Bits& bits = layout().bits_of(span)[group];
    if (survivors == &Bits::traced) bits.old = std::exchange(bits.traced, 0);
    bits.allocated &= bits.old | (owner != nullptr ? owner->held_in(group) : 0);
    used += count_of(bits.allocated);
  }
  span_at(span).used = used & 0xFFF;
  span_at(span).sweeps = sweeps_;
}

void Space::sweep(PageNumber span, Listing listing) {
  // A major sweep has emptied the lists without visiting their spans.
  if (span_at(span).sweeps != sweeps_) span_at(span).state = Span::State::resting;
  sweep_bits(span, nullptr);
  if (span_at(span).used != 0) set_may_be_young(span, false);
  place(span, listing);
}

/// The spans with room go first in their lists, so that the same few pages are used again.
void Space::sweep_recent() {
  while (const PageNumber span = recent_.front()) {
    set_recent(span, false);
    sweep(span, Listing::first);
  }
}

void Space::begin_major_sweep() {
  TESSERA_ASSERT("swept-before-marking", !is_sweeping());
  while (const PageNumber span = recent_.front()) set_recent(span, false);
  with_room_ = {};
  ++sweeps_;
  unswept_ = pages.extent();
}

void Space::sweep_some() {
  constexpr std::size_t pages_at_once = 128;  // A few microseconds.
  const PageRun part{unswept_.begin, std::min(unswept_.end, unswept_.begin + pages_at_once)};
  unswept_.begin = part.end;
  layout().for_each_span_part(part, [&](Page page, PageRun /*run*/) {
    if (span_at(page.span).sweeps != sweeps_) sweep(page.span, Listing::last);
  });
}

void Space::finish_sweeping() {
  while (is_sweeping()) sweep_some();
}

void Space::clear_traced() {
  for (const auto& list : of_kind_) {
    list.for_each(layout().spans, [&](PageNumber span) {
      for (std::size_t group = 0; group < shape_of(layout().page(span).size).groups(); ++group)
        layout().bits_of(span)[group].traced = 0;
    });
  }
}

}  // namespace tessera::runtime::marksweep
