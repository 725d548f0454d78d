// Allocating and freeing, and asking what an address is.
#include "runtime/libgc/allocation.hpp"

#include <cerrno>
#include <cstring>

#include "runtime/libgc/snapshots.hpp"

namespace tessera::libgc {
namespace {

using ms::KindIndex;

const ms::Layout& heap_layout() { return Library::existing().collector.space.layout(); }

void* allocate_with_lock(std::size_t requested, KindIndex kind, Padding padding) {
  const Locked library;
  ms::Collector& collector = library->collector;
  const bool is_uncollectable = collector.space.kinds[index(kind)].is_uncollectable;
  const std::size_t bytes =
      saturating_add(requested, padding == Padding::usual && !is_uncollectable ? extra_bytes : 0);
  void* object = collector.allocate(library->cursors_of_caller(), bytes, kind, settings.gives_up);
  for (Word retries = 0; object == nullptr && retries < GC_max_retries; ++retries)
    object = collector.allocate(library->cursors_of_caller(), bytes, kind);
  if (object != nullptr && is_uncollectable) GC_non_gc_bytes += find_object(object).bytes;
  library->count_own_frees();
  library->note_size();
  return object;
}

[[gnu::noinline]] void* allocate_or_fail(std::size_t bytes, KindIndex kind, Padding padding) {
  void* object = allocate_with_lock(bytes, kind, padding);
  const bool may_free_some = Library::needs_attention;
  Library::after_collecting();
  if (object == nullptr && may_free_some) object = allocate_with_lock(bytes, kind, padding);
  if (object != nullptr) return object;
  warn("GC Warning: out of memory, with a heap of %lu MiB\n",
       Library::existing().heap_bytes() / runtime::mib);
  if (bytes <= Library::existing().wishes().most_bytes) write_snapshot_on_out_of_memory();
  return padding == Padding::usual ? GC_oom_fn(bytes) : nullptr;
}

/// Appends the cursor's free slots to the list that ends at `tail`, and returns its new end. The
/// cursor keeps them until they are on the list, in case a collection comes in between.
void** link_all(ms::Cursor& cursor, void** tail) {
  const Word base = cursor.base;
  const Word bytes = cursor.bytes;
  void* head = nullptr;
  void** end = &head;
  for (std::uint64_t left = cursor.free; left != 0; left &= left - 1) {
    *end = reinterpret_cast<void*>(base + bytes * static_cast<unsigned>(std::countr_zero(left)));
    end = static_cast<void**>(*end);
  }
  if (head == nullptr) return tail;
  *end = nullptr;
  *tail = head;
  ms::signal_fence();
  cursor.free = 0;
  return end;
}

void allocate_many(std::size_t bytes, KindIndex kind, void** result) {
  // What a list still holds at a collection becomes old, so lists are kept short.
  constexpr std::size_t enough_bytes = 2 * runtime::kib;
  auto** const first = static_cast<void**>(allocate_slowly(bytes, kind, Padding::none));
  if (first != nullptr) *first = nullptr;
  *result = first;
  if (first == nullptr || bytes > enough_bytes) return;
  ms::Cursor& cursor = own_cursors->peek(kind, ms::class_of(bytes));
  std::size_t listed = 0;
  for (void** tail = first; cursor.span != 0;) {
    listed += std::size_t{cursor.bytes} * static_cast<unsigned>(std::popcount(cursor.free) + 1);
    tail = link_all(cursor, tail);
    if (listed >= enough_bytes || !cursor.advance(heap_layout())) break;
  }
}

void* allocate_aligned(std::size_t alignment, std::size_t bytes) {
  if (alignment <= ms::granule_bytes) return GC_malloc(bytes);
  GC_init();
  if (alignment <= os::page_bytes) {
    // Spans start on pages, so objects whose size is a multiple of a power of two are so aligned.
    const std::size_t padded = saturating_add(bytes, extra_bytes);
    if (padded > ms::largest_small) return GC_malloc(bytes);
    std::size_t size =
        runtime::round_up(std::max<std::size_t>(padded, 1), std::bit_ceil(alignment));
    if (ms::shape_of(ms::class_of(size)).bytes != size) size = std::bit_ceil(size);
    return GC_malloc(size - extra_bytes);
  }
  // Nothing but an interior pointer would keep such an object.
  if (extra_bytes == 0) return GC_oom_fn(bytes);
  const Word object = address_of(GC_malloc(saturating_add(bytes, alignment)));
  return reinterpret_cast<void*>(runtime::round_up(object, alignment));
}

char* copy_of_text(const char* text, std::size_t length) {
  auto* const copy = static_cast<char*>(allocate(length + 1, KindIndex::atomic));
  if (copy == nullptr) {
    errno = ENOMEM;
    return nullptr;
  }
  std::memcpy(copy, text, length);
  copy[length] = '\0';
  return copy;
}

}  // namespace

void* allocate_slowly(std::size_t bytes, KindIndex kind, Padding padding) {
  if (bytes < ms::largest_small) {
    ms::Cursor& cursor = own_cursors->peek(
        kind, ms::class_of(bytes + (padding == Padding::usual ? extra_bytes : 0)));
    if (cursor.free != 0 || (cursor.span != 0 && cursor.advance(heap_layout())))
      return cursor.take();
  }
  return allocate_or_fail(bytes, kind, padding);
}

KindIndex checked_kind(int kind) {
  constexpr int built_in = 4;
  if (kind < 0 || (kind >= built_in && static_cast<std::size_t>(kind) >= Library::existing().kinds))
    fail("an allocation names a kind that GC_new_kind has not made");
  return static_cast<KindIndex>(kind);
}

}  // namespace tessera::libgc

// NOLINTBEGIN(readability-identifier-naming)
using namespace tessera::libgc;
TESSERA_BEGIN_EXPORTS

void* GC_malloc(std::size_t bytes) { return allocate(bytes, ms::KindIndex::normal); }
void* GC_malloc_atomic(std::size_t bytes) { return allocate(bytes, ms::KindIndex::atomic); }
void* GC_malloc_uncollectable(std::size_t bytes) {
  return allocate_or_fail(bytes, ms::KindIndex::uncollectable, Padding::usual);
}
void* GC_malloc_atomic_uncollectable(std::size_t bytes) {
  return allocate_or_fail(bytes, ms::KindIndex::atomic_uncollectable, Padding::usual);
}
void* GC_generic_malloc(std::size_t bytes, int kind) { return allocate(bytes, checked_kind(kind)); }

// A promise to keep a pointer near an object's start allows, but does not need, other treatment.
[[gnu::alias("GC_malloc")]] void* GC_malloc_ignore_off_page(std::size_t bytes);
[[gnu::alias("GC_malloc")]] void* GC_malloc_stubborn(std::size_t bytes);
[[gnu::alias("GC_malloc_atomic")]] void* GC_malloc_atomic_ignore_off_page(std::size_t bytes);
[[gnu::alias("GC_generic_malloc")]] void* GC_generic_malloc_ignore_off_page(std::size_t bytes,
                                                                            int kind);
[[gnu::alias("GC_generic_malloc")]] void* GC_generic_or_special_malloc(std::size_t bytes, int kind);
[[gnu::alias("GC_generic_malloc")]] void* GC_malloc_kind(std::size_t bytes, int kind);
[[gnu::alias("GC_generic_malloc")]] void* GC_malloc_kind_global(std::size_t bytes, int kind);

void* GC_generic_malloc_uncollectable(std::size_t bytes, int kind) {
  const ms::KindIndex checked = checked_kind(kind);
  {
    // A kind's objects are all collectable or none is, so each has a twin that is made on demand.
    static constinit std::array<ms::KindIndex, ms::most_kinds> twins{
        ms::KindIndex::atomic_uncollectable, ms::KindIndex::uncollectable};
    const Locked library;
    ms::Kinds& kinds = library->collector.space.kinds;
    const ms::Kind& model = kinds[index(checked)];
    ms::KindIndex& twin = twins[index(checked)];
    if (model.is_uncollectable) twin = checked;
    if (twin == ms::KindIndex{}) {
      twin = add_kind(model.descriptor, model.adds_size, model.is_cleared);
      kinds[index(twin)].is_uncollectable = true;
    }
    kind = static_cast<int>(twin);
  }
  return GC_generic_malloc(bytes, kind);
}

void GC_generic_malloc_many(std::size_t bytes, int kind, void** result) {
  allocate_many(bytes, checked_kind(kind), result);
}
void* GC_malloc_many(std::size_t bytes) {
  GC_init();
  void* list = nullptr;
  allocate_many(saturating_add(bytes, extra_bytes), ms::KindIndex::normal, &list);
  return list;
}

void* GC_memalign(std::size_t alignment, std::size_t bytes) {
  return allocate_aligned(alignment, bytes);
}
int GC_posix_memalign(void** result, std::size_t alignment, std::size_t bytes) {
  if (alignment < sizeof(void*) || !std::has_single_bit(alignment)) return EINVAL;
  void* const object = allocate_aligned(alignment, bytes);
  if (object == nullptr) return ENOMEM;
  *result = object;
  return 0;
}

char* GC_strdup(const char* text) {
  return text != nullptr ? copy_of_text(text, std::strlen(text)) : nullptr;
}
char* GC_strndup(const char* text, std::size_t most) {
  return copy_of_text(text, ::strnlen(text, most));
}

void GC_free(void* pointer) {
  if (pointer == nullptr) return;
  const ms::Object object = find_object(pointer);
  if (!object) fail("GC_free was given an address that is not in an object");
  if (index(object.page.kind) <= index(ms::KindIndex::normal) &&
      !ms::racy_load(heap_layout().spans[object.page.span].has_had_links) &&
      own_cursors->peek(object.page.kind, object.page.size).take_back(object)) {
    uncounted_freed += object.bytes;
    return;
  }
  const Locked library;
  if (library->collector.space.kind_of(object).is_uncollectable)
    GC_non_gc_bytes -= std::min(GC_non_gc_bytes, object.bytes);
  library->collector.free(object);
}

void* GC_realloc(void* old, std::size_t bytes) {
  if (old == nullptr) return GC_malloc(bytes);
  if (bytes == 0) {
    GC_free(old);
    return nullptr;
  }
  const ms::Object object = find_object(old);
  if (!object) fail("GC_realloc was given an address that is not in an object");
  const std::size_t held = object.begin + object.bytes - address_of(old);
  if (saturating_add(bytes, extra_bytes) <= held && bytes >= held / 2) {
    // So that nothing in the part given up is kept alive, or seen if the object grows again.
    if (object.page.scan != ms::Scan::none)
      std::memset(static_cast<char*>(old) + bytes, 0, held - bytes);
    return old;
  }
  void* const moved = allocate(bytes, object.page.kind);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, old, std::min(bytes, held));
  GC_free(old);
  return moved;
}

void* GC_base(void* pointer) { return find_object(pointer).data(); }
std::size_t GC_size(const void* pointer) { return find_object(pointer).bytes; }
int GC_is_heap_ptr(const void* pointer) {
  return Library::is_started() && heap_layout().contains(address_of(pointer)) ? 1 : 0;
}
int GC_get_kind_and_size(const void* pointer, std::size_t* bytes) {
  const ms::Object object = find_object(pointer);
  if (bytes != nullptr) *bytes = object.bytes;
  return static_cast<int>(object.page.kind);
}
std::size_t GC_get_size_map_at(int bytes) {
  constexpr int largest_mapped = 2048;
  if (bytes < 0 || bytes > largest_mapped) return SIZE_MAX;
  return ms::shape_of(ms::class_of(static_cast<std::size_t>(bytes) + extra_bytes)).bytes;
}

// The kernel sees every write, so the host's reports of them add nothing.
void GC_change_stubborn(const void* /*object*/) {}
void GC_end_stubborn_change(const void* /*object*/) {}
void GC_ptr_store_and_dirty(void* slot, const void* value) {
  *static_cast<const void**>(slot) = value;
}
/// Its use is that the caller must compute its argument.
void GC_noop1(Word /*value*/) {}

TESSERA_END_EXPORTS
// NOLINTEND(readability-identifier-naming)
