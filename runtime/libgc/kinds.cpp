// Objects whose layout the host describes: gc_typed.h, gc_gcj.h, gc_disclaim.h, and the kinds of
// gc_mark.h.
#include <cstring>

#include "runtime/libgc/allocation.hpp"
#include "runtime/libgc/debugging.hpp"

namespace tessera::libgc {
namespace {

using runtime::word_bytes;
namespace descriptor = ms::descriptor;

/// Each is zero until it is made.
constinit std::atomic<ms::KindIndex> typed_kind{};
constinit std::atomic<ms::KindIndex> finalized_kind{};

/// A typed object's descriptor is in its last word.
ms::KindIndex kind_for_types() {
  if (typed_kind == ms::KindIndex{}) {
    const Locked library;
    if (typed_kind == ms::KindIndex{})
      typed_kind = add_kind(-word_bytes | descriptor::per_object, true, true);
  }
  return typed_kind;
}

/// `trailer` goes in the object's last words, in order.
void* allocate_typed(std::size_t bytes, std::initializer_list<Word> trailer) {
  const ms::KindIndex kind = kind_for_types();
  // A pointer just past the object is inside its trailer, so it needs no extra byte.
  void* const pointer =
      allocate(saturating_add(bytes, trailer.size() * word_bytes - extra_bytes), kind);
  const ms::Object object = find_object(pointer);
  if (!object || object.page.kind != kind) return pointer;  // From the handler of a full heap.
  auto* place = reinterpret_cast<Word*>(object.begin + object.bytes) - trailer.size();
  for (const Word word : trailer) __atomic_store_n(place++, word, __ATOMIC_RELEASE);
  return pointer;
}

struct FinalizerClosure {
  FinalizerFunction function;
  void* data;
};

/// The first word of such an object is its closure's address plus one.
int run_closure(void* object) {
  const Word first = *static_cast<Word*>(object);
  if (first % 2 == 0) return 0;
  const auto* const closure = reinterpret_cast<const FinalizerClosure*>(first - 1);
  closure->function(static_cast<Word*>(object) + 1, closure->data);
  return 0;
}

void* with_type(void* object, void* type) {
  if (object != nullptr) *static_cast<void**>(object) = type;
  return object;
}

}  // namespace

ms::KindIndex add_kind(Word word, bool adds_size, bool is_cleared) {
  Library& library = Library::get();
  if (library.kinds == ms::most_kinds) fail("GC_new_kind: there can be no more than 32 kinds");
  ms::Kind& kind = library.collector.space.kinds[library.kinds];
  kind.descriptor = word;
  kind.adds_size = adds_size;
  kind.is_cleared = is_cleared || kind.scan() != ms::Scan::none;
  return static_cast<ms::KindIndex>(library.kinds++);
}

}  // namespace tessera::libgc

// NOLINTBEGIN(readability-identifier-naming)
using namespace tessera::libgc;
TESSERA_BEGIN_EXPORTS

/// Free slots are kept as bits here, so the lists that a kind is given stay empty.
void** GC_new_free_list_inner() {
  constexpr std::size_t lists = 129;
  void* const memory = tessera::os::allocate_metadata(lists * sizeof(void*), alignof(void*));
  return static_cast<void**>(std::memset(memory, 0, lists * sizeof(void*)));
}
void** GC_new_free_list() {
  const Locked library(Locked::Start::not_yet);
  return GC_new_free_list_inner();
}

unsigned GC_new_kind_inner(void** /*lists*/, Word word, int adds_size, int is_cleared) {
  return static_cast<unsigned>(add_kind(word, adds_size != 0, is_cleared != 0));
}
unsigned GC_new_kind(void** lists, Word word, int adds_size, int is_cleared) {
  const Locked library(Locked::Start::not_yet);
  return GC_new_kind_inner(lists, word, adds_size, is_cleared);
}

unsigned GC_new_proc_inner(MarkProcedure procedure) {
  Library& library = Library::get();
  if (library.next_procedure == descriptor::array)
    fail("GC_new_proc: there can be no more than 54 mark procedures");
  library.procedures[library.next_procedure] = procedure;
  return static_cast<unsigned>(library.next_procedure++);
}
unsigned GC_new_proc(MarkProcedure procedure) {
  const Locked library(Locked::Start::not_yet);
  return GC_new_proc_inner(procedure);
}

void GC_register_describe_type_fn(int kind, DescribeFunction describe) {
  Library::get().describers[index(checked_kind(kind))] = describe;
}

Word GC_make_descriptor(const Word* bitmap, std::size_t words) {
  const auto has = [&](std::size_t word) { return (bitmap[word / 64] >> word % 64 & 1) != 0; };
  while (words != 0 && !has(words - 1)) --words;
  std::size_t leading = 0;
  while (leading < words && has(leading)) ++leading;
  if (leading == words) return words * word_bytes | descriptor::length;
  if (words <= descriptor::bitmap_words) {
    Word result = descriptor::bitmap;
    for (std::size_t word = 0; word < words; ++word) result |= Word{has(word)} << (63 - word);
    return result;
  }
  const Locked library(Locked::Start::not_yet);
  const std::size_t groups = tessera::runtime::divide_up(words, 64);
  auto* const map =
      static_cast<Word*>(tessera::os::allocate_metadata((1 + groups) * word_bytes, word_bytes));
  map[0] = words;
  std::copy_n(bitmap, groups, map + 1);
  map[groups] &= ~Word{0} >> (64 * groups - words);
  return descriptor::of_procedure(descriptor::long_bitmap, address_of(map));
}

void* GC_malloc_explicitly_typed(std::size_t bytes, Word word) {
  return allocate_typed(bytes, {word});
}
[[gnu::alias("GC_malloc_explicitly_typed")]] void* GC_malloc_explicitly_typed_ignore_off_page(
    std::size_t bytes, Word word);

void* GC_calloc_explicitly_typed(std::size_t count, std::size_t element_bytes, Word word) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, element_bytes, &bytes)) return GC_oom_fn(SIZE_MAX);
  if (word == 0) return allocate_typed(bytes, {word});
  if (bytes == 0 || element_bytes % word_bytes != 0 || word == element_bytes)
    return GC_malloc(bytes);
  return allocate_typed(
      bytes, {word, descriptor::of_procedure(descriptor::array, element_bytes / word_bytes)});
}

int GC_gcj_kind = 0;
int GC_gcj_debug_kind = 0;

void GC_init_gcj_malloc(int number, void* procedure) {
  const Locked library;
  if (GC_gcj_kind != 0) return;
  const auto at = static_cast<std::size_t>(number);
  if (at >= descriptor::array) fail("GC_init_gcj_malloc: the procedure's index is out of range");
  library->procedures[at] = reinterpret_cast<MarkProcedure>(procedure);
  // The descriptor is the second word of what the object's first word points at.
  constexpr Word indirect = (-word_bytes - descriptor::indirection_bias) | descriptor::per_object;
  const bool is_plain = settings.ignores_gcj_descriptors;
  GC_gcj_kind = static_cast<int>(add_kind(is_plain ? 0 : indirect, is_plain, true));
  GC_gcj_debug_kind =
      is_plain ? GC_gcj_kind
               : static_cast<int>(add_kind(descriptor::of_procedure(at, 1), false, true));
}

void* GC_gcj_malloc(std::size_t bytes, void* type) {
  if (GC_gcj_kind == 0) fail("GC_gcj_malloc was called before GC_init_gcj_malloc");
  return with_type(GC_generic_malloc(bytes, GC_gcj_kind), type);
}
[[gnu::alias("GC_gcj_malloc")]] void* GC_gcj_malloc_ignore_off_page(std::size_t bytes, void* type);

void* GC_debug_gcj_malloc(std::size_t bytes, void* type, const char* file, int line) {
  if (GC_gcj_kind == 0) fail("GC_debug_gcj_malloc was called before GC_init_gcj_malloc");
  return with_type(allocate_guarded(bytes, GC_gcj_debug_kind, file, line), type);
}

void GC_register_disclaim_proc(int kind, int (*disclaim)(void*), int marks_from_dead) {
  const Locked library(Locked::Start::not_yet);
  if (GC_find_leak != 0) return;
  ms::Kind& rules = library->collector.space.kinds[index(checked_kind(kind))];
  rules.disclaim = disclaim;
  rules.marks_from_dead = marks_from_dead != 0;
}

void GC_init_finalized_malloc() {
  GC_register_displacement(1);
  GC_register_displacement(word_bytes);
  GC_register_displacement(guard_header_bytes + 1);
  const Locked library;
  if (finalized_kind != ms::KindIndex{}) return;
  const ms::KindIndex kind = add_kind(0, true, true);
  library->collector.space.kinds[index(kind)].disclaim = run_closure;
  library->collector.space.kinds[index(kind)].marks_from_dead = true;
  finalized_kind = kind;
}

void* GC_finalized_malloc(std::size_t bytes, const void* closure) {
  if (finalized_kind == ms::KindIndex{})
    fail("GC_finalized_malloc was called before GC_init_finalized_malloc");
  auto* const object =
      static_cast<Word*>(allocate(saturating_add(bytes, word_bytes), finalized_kind));
  if (object == nullptr) return nullptr;
  *object = address_of(closure) + 1;
  return object + 1;
}

TESSERA_END_EXPORTS
// NOLINTEND(readability-identifier-naming)
