// Roots and mark bits.
#include <cstring>

#include "runtime/libgc/library.hpp"

namespace tessera::libgc {
namespace {

tessera::os::Range range_between(const void* low, const void* high) {
  return {address_of(low), address_of(high) - std::min(address_of(low), address_of(high))};
}

/// A host that sets its own function is expected to call this one too.
void push_thread_stacks() { Library::existing().collector.push_stacks(); }

}  // namespace
}  // namespace tessera::libgc

// NOLINTBEGIN(readability-identifier-naming)
using namespace tessera::libgc;
TESSERA_BEGIN_EXPORTS

void (*GC_push_other_roots)() = push_thread_stacks;
void* GC_least_plausible_heap_addr = reinterpret_cast<void*>(~Word{0});
void* GC_greatest_plausible_heap_addr = nullptr;

void GC_add_roots(void* low, void* high) {
  Locked()->collector.statics.add(range_between(low, high));
}
void GC_remove_roots(void* low, void* high) {
  Locked()->collector.statics.remove(range_between(low, high));
}
void GC_clear_roots() { Locked()->collector.statics.clear(); }

void GC_exclude_static_roots(void* low, void* high) {
  Locked(Locked::Start::not_yet)->collector.statics.exclude(range_between(low, high));
}
void GC_clear_exclusion_table() {
  Locked(Locked::Start::not_yet)->collector.statics.clear_exclusions();
}
void GC_register_has_static_roots_callback(ms::StaticRoots::Filter filter) {
  Locked(Locked::Start::not_yet)->collector.statics.filter = filter;
}

int GC_is_tmp_root(void* pointer) {
  bool is_found = false;
  Library::get().collector.statics.for_each_segment(GC_no_dls == 0, [&](tessera::os::Range range) {
    is_found |= range.contains(address_of(pointer));
  });
  return is_found ? 1 : 0;
}

void GC_register_displacement(std::size_t displacement) {
  if (displacement >= ms::Space::displacement_limit)
    fail("GC_register_displacement: a displacement must be less than 4096");
  Locked(Locked::Start::not_yet)->collector.recognise_displacement(displacement);
}

// The rest are called with the lock held.

void GC_push_all(void* low, void* high) { Library::get().collector.push(range_between(low, high)); }
[[gnu::alias("GC_push_all")]] void GC_push_all_eager(void* low, void* high);
/// Writes outside the heap are not tracked, so all of the range may have been written.
void GC_push_conditional(void* low, void* high, int /*is_all*/) { GC_push_all(low, high); }

void GC_push_finalizer_structures() {
  ms::Collector& collector = Library::get().collector;
  collector.finalization.for_each_root(ms::Entries::recent,
                                       [&](Word value) { collector.shade(value); });
}

MarkEntry* GC_mark_and_push(void* object, MarkEntry* top, MarkEntry* /*limit*/, void** /*source*/) {
  Library::existing().collector.shade(address_of(object));
  return top;
}

int GC_is_marked(const void* pointer) {
  const ms::Object object = find_object(pointer);
  return object && Library::existing().collector.is_marked(object) ? 1 : 0;
}
void GC_set_mark_bit(const void* pointer) {
  if (const ms::Object object = find_object(pointer))
    Library::existing().collector.set_mark(object);
}
void GC_clear_mark_bit(const void* pointer) {
  if (const ms::Object object = find_object(pointer))
    Library::existing().collector.clear_mark(object);
}

void GC_enumerate_reachable_objects_inner(void (*visit)(void* object, std::size_t bytes,
                                                        void* data),
                                          void* data) {
  const ms::Collector& collector = Library::get().collector;
  const ms::Layout& layout = collector.space.layout();
  layout.for_each_span_part(collector.space.pages.extent(),
                            [&](ms::Page page, ms::PageRun /*run*/) {
                              layout.for_each_object(
                                  page.span, [](const ms::Bits& bits) { return bits.allocated; },
                                  [&](const ms::Object& object) {
                                    if (collector.is_marked(object))
                                      visit(object.data(), object.bytes, data);
                                  });
                            });
}

void* GC_clear_stack(void* result) {
  std::array<std::byte, 2 * tessera::runtime::kib> dead;
  ::explicit_bzero(dead.data(), dead.size());
  return result;
}

TESSERA_END_EXPORTS
// NOLINTEND(readability-identifier-naming)
