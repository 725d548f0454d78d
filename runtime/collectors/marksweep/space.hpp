#pragma once

#include <array>
#include <bitset>
#include <functional>

#include "runtime/collectors/marksweep/cursor.hpp"
#include "runtime/collectors/marksweep/page_heap.hpp"

namespace tessera::runtime::marksweep {

/// Bytes of objects, by whether they cost anything to trace.
struct Amount {
  [[nodiscard]] std::size_t total() const { return scanned + atomic; }
  std::size_t& of(Scan scan) { return scan == Scan::none ? atomic : scanned; }
  void operator+=(Amount other) {
    scanned += other.scanned;
    atomic += other.atomic;
  }

  std::size_t scanned = 0;
  std::size_t atomic = 0;
};

/// The spans: it gives them to cursors, takes them back and sweeps them. All of it needs the heap's
/// lock, but for reading the layout.
class Space {
 public:
  /// Pointers this far into an object, or further, keep it only if all interior pointers do.
  static constexpr std::size_t displacement_limit = os::page_bytes;

  struct Counts {
    Amount old;
    std::size_t young = 0;  ///< Handed out since the last collection, less what has been freed.
    std::size_t since_collection = 0;  ///< Handed out.
    std::size_t before_collection = 0;
    std::size_t freed = 0;  ///< By the host, since the last collection.
  };

  Space();

  [[nodiscard]] const Layout& layout() const { return pages.layout(); }
  [[nodiscard]] const Kind& kind_of(const Object& object) const {
    return kinds[index(object.page.kind)];
  }
  /// Whether a word in the heap that points this far into an object keeps it.
  [[nodiscard]] bool is_valid(std::size_t displacement) const {
    return has_interior_pointers ||
           (displacement < displacement_limit && displacements[displacement]);
  }
  /// Calls `visit(PageNumber)` for each of a kind's spans.
  template <class Visit>
  void for_each_span(KindIndex kind, Visit&& visit) const {
    of_kind_[index(kind)].for_each(layout().spans, visit);
  }

  // These two fail if the kernel refuses, or if the spans would take more than `limit` bytes.
  /// Gives `cursor`, which has no span, one that has room.
  bool refill(Cursor& cursor, KindIndex kind, SizeClass size, std::size_t limit);
  void* allocate_large(std::size_t bytes, KindIndex kind, std::size_t limit);

  /// Takes back the cursor's span, if it has one. Its thread is the caller, or has ended.
  void retire(Cursor& cursor);
  /// Does nothing for an object that is dead already.
  void free(const Object& object);

  // In a pause, once marking is complete.
  /// Says that all that is not traced is dead. Each span is swept when it is next needed.
  void begin_major_sweep();
  /// Sweeps a span that a stopped thread owns.
  void sweep_owned(const Cursor& cursor) { sweep_bits(cursor.span, &cursor); }

  /// After a young collection.
  void sweep_recent();
  void finish_sweeping();
  [[nodiscard]] bool is_sweeping() const { return unswept_.begin < unswept_.end; }
  /// The bit that says, outside a pause, whether an object has survived.
  [[nodiscard]] Field survivors_of(PageNumber span) const {
    return layout().spans[span].sweeps != sweeps_ ? &Bits::traced : &Bits::old;
  }
  /// For a trace that is given up.
  void clear_traced();

  PageHeap pages;
  Kinds kinds;
  Counts counts;
  bool has_interior_pointers = true;
  std::bitset<displacement_limit> displacements{1};
  /// If set, it is shown each dead object, which is then kept.
  std::function<void(const Object&)> on_leak;

 private:
  using RoomList = SpanList<&Span::with_room>;
  enum class Listing : bool { first, last };

  [[nodiscard]] Span& span_at(PageNumber span) const { return layout().spans[span]; }
  RoomList& room_list(Page page) { return with_room_[index(page.kind)][index(page.size)]; }
  PageHeap::Taken make_span(KindIndex kind, SizeClass size, std::size_t count, std::size_t limit);
  void free_span(PageNumber span);
  void count_allocation(std::size_t bytes);
  void set_may_be_young(PageNumber span, bool value) const;
  void set_recent(PageNumber span, bool is_recent);
  void unlist(PageNumber span);
  /// Frees a span that nobody owns if it is empty, and otherwise lists it if it has room.
  void place(PageNumber span, Listing listing);
  void spare_claimed(PageNumber span, Field survivors, const Cursor* owner);
  void sweep_bits(PageNumber span, const Cursor* owner);
  void sweep(PageNumber span, Listing listing);
  void sweep_some();

  std::array<SpanList<&Span::of_kind>, most_kinds> of_kind_{};
  std::array<std::array<RoomList, size_classes>, most_kinds> with_room_{};
  SpanList<&Span::recent> recent_;
  std::uint8_t sweeps_ = 0;  ///< Major ones, modulo 256.
  PageRun unswept_;          ///< Holds the first page of each span that the last has yet to sweep.
};

}  // namespace tessera::runtime::marksweep
