// The debugging allocator, the reports of leaks, and the checks of pointer arithmetic.
#include "runtime/libgc/debugging.hpp"

#include <cerrno>
#include <cstring>

#include "runtime/libgc/allocation.hpp"
#include "runtime/libgc/finalizers.hpp"

namespace tessera::libgc {
namespace {

constexpr int atomic_kind = static_cast<int>(ms::KindIndex::atomic);
constexpr int normal_kind = static_cast<int>(ms::KindIndex::normal);

/// A guard depends on its address, so a copy of a header is not taken for one.
Word guard_for(const Word* place) { return address_of(place) ^ 0xD1B5'4A32'D192'ED03; }

Word* end_guard_of(const GuardHeader& header) {
  return reinterpret_cast<Word*>(address_of(&header + 1) +
                                 runtime::round_up(header.bytes, runtime::word_bytes));
}

bool is_smashed(const ms::Object& object, const GuardHeader& header) {
  return header.bytes > object.bytes - guard_header_bytes - runtime::word_bytes ||
         *end_guard_of(header) != guard_for(end_guard_of(header));
}

void describe_object(const char* what, const ms::Object& object) {
  constexpr std::size_t longest_type = 40;
  const GuardHeader* const header = header_of(object);
  void* const body = header != nullptr ? const_cast<GuardHeader*>(header + 1) : object.data();
  std::array<char, longest_type + 1> type{};
  if (const DescribeFunction function = Library::existing().describers[index(object.page.kind)])
    function(body, type.data());
  const char* const gap = type[0] != '\0' ? ", " : "";
  if (header == nullptr)
    return GC_err_printf("%s %p (about %zu bytes%s%s)\n", what, body, object.bytes, gap,
                         type.data());
  GC_err_printf("%s %p (%s:%lu, %lu bytes%s%s)\n", what, body,
                header->file != nullptr ? header->file : "unknown", header->line, header->bytes,
                gap, type.data());
}

void stop_if_asked() {
  if (settings.aborts_on_leak)
    fail("objects were leaked or overwritten, and GC_ABORT_ON_LEAK is set");
}

/// What stands between the collector and a finalizer of a guarded object. It is in the heap, so
/// that its data is kept alive.
struct GuardedFinalizer {
  static void run(void* object, void* self) {
    const GuardedFinalizer& finalizer = *static_cast<GuardedFinalizer*>(self);
    finalizer.function(static_cast<GuardHeader*>(object) + 1, finalizer.data);
  }

  FinalizerFunction function;
  void* data;
};

void register_guarded(void* body, FinalizerFunction function, void* data,
                      FinalizerFunction* old_function, void** old_data,
                      ms::Finalizer::Order order) {
  const ms::Object object = find_object(body);
  if (object && function != nullptr && body != object.data()) {
    void* const memory = GC_malloc(sizeof(GuardedFinalizer));
    if (memory == nullptr) return;
    data = new (memory) GuardedFinalizer{std::exchange(function, GuardedFinalizer::run), data};
  }
  const ms::Finalizer old = exchange_finalizer(object.data(), function, data, order);
  const GuardedFinalizer given = old.function == GuardedFinalizer::run
                                     ? *static_cast<GuardedFinalizer*>(old.data)
                                     : GuardedFinalizer{old.function, old.data};
  if (old_function != nullptr) *old_function = given.function;
  if (old_data != nullptr) *old_data = given.data;
}

char* guarded_copy(const char* text, std::size_t length, const char* file, int line) {
  auto* const copy = static_cast<char*>(allocate_guarded(length + 1, atomic_kind, file, line));
  if (copy == nullptr) {
    errno = ENOMEM;
    return nullptr;
  }
  std::memcpy(copy, text, length);
  copy[length] = '\0';
  return copy;
}

void fail_same_object(void* /*first*/, void* /*second*/) {
  fail("GC_same_obj: a pointer has left its object");
}
void fail_displacement(void* /*pointer*/) {
  fail("GC_is_valid_displacement: a pointer would not keep its object alive");
}
void fail_visible(void* /*slot*/) {
  fail("GC_is_visible: the collector would not see a pointer there");
}

}  // namespace

const GuardHeader* header_of(const ms::Object& object) {
  const auto* const header = static_cast<const GuardHeader*>(object.data());
  return object.bytes > guard_header_bytes && header->guard == guard_for(&header->guard) ? header
                                                                                         : nullptr;
}

void* allocate_guarded(std::size_t bytes, int kind, const char* file, int line) {
  if (!Library::is_started() || !Library::existing().checks_guards) {
    GC_register_displacement(guard_header_bytes);
    Locked()->checks_guards = true;
  }
  void* const memory = GC_generic_malloc(
      saturating_add(bytes, guard_header_bytes + 2 * runtime::word_bytes - 1), kind);
  if (memory == nullptr) return nullptr;
  auto* const header = new (memory) GuardHeader{file, static_cast<Word>(line), bytes, 0};
  *end_guard_of(*header) = guard_for(end_guard_of(*header));
  __atomic_store_n(&header->guard, guard_for(&header->guard), __ATOMIC_RELEASE);
  return header + 1;
}

void check_guards() {
  const ms::Space& space = Library::existing().collector.space;
  bool has_found = false;
  space.layout().for_each_span_part(space.pages.extent(), [&](ms::Page page, ms::PageRun /*run*/) {
    space.layout().for_each_object(
        page.span, [](const ms::Bits& bits) { return bits.old; },
        [&](const ms::Object& object) {
          const GuardHeader* const header = header_of(object);
          if (header == nullptr || !is_smashed(object, *header)) return;
          describe_object("Smashed the end of the object at", object);
          has_found = true;
        });
  });
  if (has_found) stop_if_asked();
}

void report_leaks() {
  if (GC_find_leak == 0) return;
  {
    const Locked library;
    if (library->leaked.empty()) return;
    GC_err_printf("Found %zu leaked objects:\n", library->leaked.size());
    for (const Word address : std::exchange(library->leaked, {})) {
      const ms::Object object = library->collector.space.layout().find(address);
      describe_object("Leaked", object);
      if (header_of(object) != nullptr) static_cast<GuardHeader*>(object.data())->guard = 0;
      library->collector.free(object);
    }
  }
  stop_if_asked();
}

}  // namespace tessera::libgc

// NOLINTBEGIN(readability-identifier-naming)
using namespace tessera::libgc;
TESSERA_BEGIN_EXPORTS

extern const std::size_t GC_debug_header_size;
const std::size_t GC_debug_header_size = guard_header_bytes;
std::size_t GC_get_debug_header_size() { return guard_header_bytes; }

void* GC_debug_generic_or_special_malloc(std::size_t bytes, int kind, const char* file, int line) {
  return allocate_guarded(bytes, kind, file, line);
}
void* GC_debug_malloc(std::size_t bytes, const char* file, int line) {
  return allocate_guarded(bytes, normal_kind, file, line);
}
void* GC_debug_malloc_atomic(std::size_t bytes, const char* file, int line) {
  return allocate_guarded(bytes, atomic_kind, file, line);
}
void* GC_debug_malloc_uncollectable(std::size_t bytes, const char* file, int line) {
  return allocate_guarded(bytes, static_cast<int>(ms::KindIndex::uncollectable), file, line);
}
void* GC_debug_malloc_atomic_uncollectable(std::size_t bytes, const char* file, int line) {
  return allocate_guarded(bytes, static_cast<int>(ms::KindIndex::atomic_uncollectable), file, line);
}
[[gnu::alias("GC_debug_malloc")]] void* GC_debug_malloc_stubborn(std::size_t bytes,
                                                                 const char* file, int line);
[[gnu::alias("GC_debug_malloc")]] void* GC_debug_malloc_ignore_off_page(std::size_t bytes,
                                                                        const char* file, int line);
[[gnu::alias("GC_debug_malloc_atomic")]] void* GC_debug_malloc_atomic_ignore_off_page(
    std::size_t bytes, const char* file, int line);
void* GC_debug_malloc_replacement(std::size_t bytes) { return GC_debug_malloc(bytes, nullptr, 0); }

char* GC_debug_strdup(const char* text, const char* file, int line) {
  return text != nullptr ? guarded_copy(text, std::strlen(text), file, line) : nullptr;
}
char* GC_debug_strndup(const char* text, std::size_t most, const char* file, int line) {
  return guarded_copy(text, ::strnlen(text, most), file, line);
}

void GC_debug_free(void* body) {
  if (body == nullptr) return;
  const ms::Object object = find_object(body);
  if (!object) fail("GC_debug_free was given an address that is not in an object");
  if (body != object.data()) {
    const GuardHeader* const header = header_of(object);
    if (header == nullptr)
      return describe_object("Freed twice, or smashed the start of the object at", object);
    if (is_smashed(object, *header)) describe_object("Smashed the end of the object at", object);
    static_cast<GuardHeader*>(object.data())->guard = 0;
  }
  GC_free(object.data());
}

void* GC_debug_realloc(void* old, std::size_t bytes, const char* file, int line) {
  if (old == nullptr) return GC_debug_malloc(bytes, file, line);
  const ms::Object object = find_object(old);
  if (!object || old == object.data()) return GC_realloc(old, bytes);
  void* moved = nullptr;
  if (bytes != 0) {
    moved = allocate_guarded(bytes, static_cast<int>(object.page.kind), file, line);
    if (moved == nullptr) return nullptr;
    const std::size_t held = static_cast<GuardHeader*>(object.data())->bytes;
    std::memcpy(moved, old, std::min({bytes, held, object.bytes - guard_header_bytes}));
  }
  GC_debug_free(old);
  return moved;
}
void* GC_debug_realloc_replacement(void* old, std::size_t bytes) {
  return GC_debug_realloc(old, bytes, nullptr, 0);
}

void GC_debug_register_displacement(std::size_t displacement) {
  GC_register_displacement(displacement);
  GC_register_displacement(guard_header_bytes + displacement);
}

void GC_debug_register_finalizer(void* body, FinalizerFunction function, void* data,
                                 FinalizerFunction* old_function, void** old_data) {
  register_guarded(body, function, data, old_function, old_data, ms::Finalizer::Order::topological);
}
void GC_debug_register_finalizer_ignore_self(void* body, FinalizerFunction function, void* data,
                                             FinalizerFunction* old_function, void** old_data) {
  register_guarded(body, function, data, old_function, old_data,
                   ms::Finalizer::Order::ignoring_self);
}
void GC_debug_register_finalizer_no_order(void* body, FinalizerFunction function, void* data,
                                          FinalizerFunction* old_function, void** old_data) {
  register_guarded(body, function, data, old_function, old_data, ms::Finalizer::Order::none);
}
void GC_debug_register_finalizer_unreachable(void* body, FinalizerFunction function, void* data,
                                             FinalizerFunction* old_function, void** old_data) {
  register_guarded(body, function, data, old_function, old_data, ms::Finalizer::Order::last);
}

void (*GC_same_obj_print_proc)(void*, void*) = fail_same_object;
void (*GC_is_valid_displacement_print_proc)(void*) = fail_displacement;
void (*GC_is_visible_print_proc)(void*) = fail_visible;

void* GC_same_obj(void* first, void* second) {
  if (GC_base(first) != GC_base(second)) GC_same_obj_print_proc(first, second);
  return first;
}

void* GC_is_valid_displacement(void* pointer) {
  const ms::Object object = find_object(pointer);
  if (object && !Library::existing().collector.space.is_valid(address_of(pointer) - object.begin))
    GC_is_valid_displacement_print_proc(pointer);
  return pointer;
}

/// A slot outside the heap may be on any thread's stack, and so passes.
void* GC_is_visible(void* slot) {
  const bool is_in_heap = Library::is_started() &&
                          Library::existing().collector.space.layout().contains(address_of(slot));
  if (address_of(slot) % sizeof(void*) != 0 || (is_in_heap && !find_object(slot)))
    GC_is_visible_print_proc(slot);
  return slot;
}

void* GC_post_incr(void** pointer, std::ptrdiff_t bytes) {
  void* const moved =
      GC_is_valid_displacement(GC_same_obj(static_cast<char*>(*pointer) + bytes, *pointer));
  return std::exchange(*pointer, moved);
}
void* GC_pre_incr(void** pointer, std::ptrdiff_t bytes) {
  GC_post_incr(pointer, bytes);
  return *pointer;
}

void GC_debug_end_stubborn_change(const void* pointer) {
  if (!find_object(pointer)) fail("GC_debug_end_stubborn_change: the address is not in an object");
}
[[gnu::alias("GC_debug_end_stubborn_change")]] void GC_debug_change_stubborn(const void* pointer);
void GC_debug_ptr_store_and_dirty(void* slot, const void* value) {
  *static_cast<void**>(GC_is_visible(slot)) = GC_is_valid_displacement(const_cast<void*>(value));
}

TESSERA_END_EXPORTS
// NOLINTEND(readability-identifier-naming)
