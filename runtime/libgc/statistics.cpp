// The heap's sizes, and the dumps. A thread's allocations count when it is given their span.
#include <cstring>

#include "runtime/libgc/library.hpp"

namespace tessera::libgc {
namespace {

/// In the order of libgc's GC_prof_stats_s.
struct Figures {
  [[nodiscard]] Word heap() const { return heap_with_unmapped - unmapped; }
  [[nodiscard]] Word free() const { return free_with_unmapped - unmapped; }
  [[nodiscard]] Word allocated() const { return allocated_before + allocated_since; }

  Word heap_with_unmapped = 0;
  Word free_with_unmapped = 0;
  Word unmapped = 0;
  Word allocated_since = 0;
  Word allocated_before = 0;
  Word uncollectable = 0;
  Word collections = 0;
  Word helpers = 0;
  Word reclaimed_since = 0;
  Word reclaimed_before = 0;
  Word freed_since = 0;
  Word obtained = 0;
};

Word surplus(Word whole, Word part) { return whole - std::min(whole, part); }

/// Without the lock, its figures may not agree with each other.
Figures figures() {
  if (!Library::is_started()) return {};
  const Library& library = Library::existing();
  const ms::Space& space = library.collector.space;
  const Word heap = library.heap_bytes();
  const Word obtained = std::max(heap, space.pages.extent().size() * os::page_bytes);
  return {
      .heap_with_unmapped = obtained,
      .free_with_unmapped = std::max(surplus(obtained, space.pages.used_bytes()), obtained - heap),
      .unmapped = obtained - heap,
      .allocated_since = space.counts.since_collection,
      .allocated_before = space.counts.before_collection,
      .uncollectable = GC_non_gc_bytes,
      .collections = GC_gc_no,
      .helpers = static_cast<Word>(GC_parallel),
      .reclaimed_since = surplus(library.bytes_at_collection, space.counts.old.total()),
      .reclaimed_before = library.reclaimed_before,
      .freed_since = space.counts.freed + uncounted_freed,
      .obtained = obtained};
}

constinit std::optional<os::Duration> measured_from;

void print_links(const char* title, ms::AddressTable<ms::Link>& links) {
  GC_printf("%s:\n", title);
  links.for_each(ms::Entries::all, [](const ms::Link& link) {
    GC_printf("  link at %#lx to %#lx\n", link.key, link.target);
  });
}

}  // namespace
}  // namespace tessera::libgc

// NOLINTBEGIN(readability-identifier-naming)
using namespace tessera::libgc;
TESSERA_BEGIN_EXPORTS

Word GC_get_gc_no() { return GC_gc_no; }
std::size_t GC_get_heap_size() { return figures().heap(); }
std::size_t GC_get_free_bytes() { return figures().free(); }
std::size_t GC_get_unmapped_bytes() { return figures().unmapped; }
std::size_t GC_get_bytes_since_gc() { return figures().allocated_since; }
std::size_t GC_get_expl_freed_bytes_since_gc() { return figures().freed_since; }
std::size_t GC_get_total_bytes() { return figures().allocated(); }
std::size_t GC_get_obtained_from_os_bytes() { return figures().obtained; }
std::size_t GC_get_memory_use() { return Locked()->collector.space.pages.used_bytes(); }

void GC_get_heap_usage_safe(Word* heap, Word* free, Word* unmapped, Word* since, Word* total) {
  const Locked library(Locked::Start::not_yet);
  const Figures now = figures();
  if (heap != nullptr) *heap = now.heap();
  if (free != nullptr) *free = now.free();
  if (unmapped != nullptr) *unmapped = now.unmapped;
  if (since != nullptr) *since = now.allocated_since;
  if (total != nullptr) *total = now.allocated();
}

std::size_t GC_get_prof_stats_unsafe(void* result, std::size_t bytes) {
  const Figures now = figures();
  std::memset(result, 0xFF, bytes);
  std::memcpy(result, &now, std::min(bytes, sizeof now));
  return std::min(bytes, sizeof now);
}
std::size_t GC_get_prof_stats(void* result, std::size_t bytes) {
  const Locked library(Locked::Start::not_yet);
  return GC_get_prof_stats_unsafe(result, bytes);
}

// For a host that allocates by itself. It holds the lock, or has one thread.
void GC_incr_bytes_allocd(std::size_t bytes) {
  Library::get().collector.space.counts.young += bytes;
  Library::get().collector.space.counts.since_collection += bytes;
}
void GC_incr_bytes_freed(std::size_t bytes) {
  Library::get().collector.space.counts.freed += bytes;
}

void GC_start_performance_measurement() {
  if (!measured_from)
    measured_from =
        Library::is_started() ? Library::existing().collector.full_time : tessera::os::Duration();
}
unsigned long GC_get_full_gc_total_time() {
  if (!measured_from || !Library::is_started()) return 0;
  const auto time = Library::existing().collector.full_time - *measured_from;
  return static_cast<unsigned long>(time / std::chrono::milliseconds(1));
}

void GC_dump_regions() {
  const ms::Space& space = Library::get().collector.space;
  const ms::Layout& layout = space.layout();
  layout.for_each_span_part(space.pages.extent(), [&](ms::Page page, ms::PageRun run) {
    std::size_t used = 0;
    layout.for_each_object(
        page.span, [](const ms::Bits& bits) { return bits.allocated; },
        [&](const ms::Object& /*object*/) { ++used; });
    GC_printf("  span at %#lx: %zu pages of kind %zu, %zu of %u objects of %zu bytes\n",
              layout.address_of(page.span), run.size(), index(page.kind), used,
              unsigned{ms::shape_of(page.size).slots}, layout.object(page, 0).bytes);
  });
}

void GC_dump_named(const char* name) {
  const Figures now = figures();
  name != nullptr ? GC_printf("Tessera's heap, at %s:\n", name)
                  : GC_printf("Tessera's heap, after collection %lu:\n", now.collections);
  GC_printf("  %lu bytes, %lu of them free; %lu allocated since the last collection\nRoots:\n",
            now.heap(), now.free(), now.allocated_since);
  Library::get().collector.statics.for_each(GC_no_dls == 0, [](tessera::os::Range range) {
    GC_printf("  %zu bytes at %#lx\n", range.bytes, range.begin);
  });
  GC_printf("Spans:\n");
  GC_dump_regions();
}
void GC_dump() {
  const Locked library;
  GC_dump_named(nullptr);
}

void GC_dump_finalization() {
  ms::Finalization& finalization = Library::get().collector.finalization;
  print_links("Short links", finalization.short_links);
  print_links("Long links", finalization.long_links);
  GC_printf("Finalizers:\n");
  finalization.finalizers.for_each(ms::Entries::all, [](const ms::Finalizer& finalizer) {
    GC_printf("  object at %#lx\n", finalizer.key);
  });
}

void GC_print_free_list(int kind, std::size_t granules) {
  if (granules > ms::largest_small / ms::granule_bytes ||
      static_cast<std::size_t>(kind) >= ms::most_kinds)
    return;
  const ms::Space& space = Library::get().collector.space;
  const ms::SizeClass size = ms::class_of(granules * ms::granule_bytes);
  space.for_each_span(static_cast<ms::KindIndex>(kind), [&](ms::PageNumber span) {
    const ms::Page page = space.layout().page(span);
    for (std::size_t slot = 0; page.size == size && slot < ms::shape_of(size).slots; ++slot) {
      const ms::Object object = space.layout().object(page, slot);
      if (!object.is(&ms::Bits::allocated)) GC_printf("Free object at %#lx\n", object.begin);
    }
  });
}

TESSERA_END_EXPORTS
// NOLINTEND(readability-identifier-naming)
