// The types and variables of libgc 8.2's binary interface. Its headers are the reference.
#pragma once

#include <cstddef>

#include "runtime/memory/address.hpp"

namespace tessera::libgc {

using runtime::Word;

struct StackBase {
  void* bottom;
};
struct MarkEntry {
  Word object;
  Word descriptor;
};

using Function = void* (*)(void* data);
using FinalizerFunction = void (*)(void* object, void* data);
using StopFunction = int (*)();
using OomFunction = void* (*)(std::size_t bytes);
using WarnFunction = void (*)(char* format, Word argument);
using AbortFunction = void (*)(const char* message);
using MarkProcedure = MarkEntry* (*)(Word* object, MarkEntry* top, MarkEntry* limit, Word argument);
using DescribeFunction = void (*)(void* object, char* text);

namespace status {
inline constexpr int success = 0;
inline constexpr int duplicate = 1;
inline constexpr int unimplemented = 3;
inline constexpr int not_found = 4;
}  // namespace status

inline constexpr unsigned long unlimited_time = 999'999;

inline Word address_of(const void* pointer) { return reinterpret_cast<Word>(pointer); }

}  // namespace tessera::libgc

// What lies between these two is exported, under libgc's names.
#define TESSERA_BEGIN_EXPORTS _Pragma("GCC visibility push(default)") extern "C" {
#define TESSERA_END_EXPORTS \
  }                         \
  _Pragma("GCC visibility pop")

// NOLINTBEGIN(readability-identifier-naming)
TESSERA_BEGIN_EXPORTS

// A program may assign these directly, or have its own copy that the loader puts in their place.
extern tessera::libgc::Word GC_gc_no;
extern int GC_parallel;
extern tessera::libgc::OomFunction GC_oom_fn;
extern void (*GC_on_heap_resize)(tessera::libgc::Word bytes);
extern tessera::libgc::AbortFunction GC_on_abort;
extern int GC_find_leak;
extern int GC_all_interior_pointers;
extern int GC_finalize_on_demand;
extern void (*GC_finalizer_notifier)();
extern int GC_dont_gc;
extern int GC_dont_expand;
extern int GC_full_freq;
extern tessera::libgc::Word GC_non_gc_bytes;
extern int GC_no_dls;
extern tessera::libgc::Word GC_free_space_divisor;
extern tessera::libgc::Word GC_max_retries;
extern char* GC_stackbottom;
extern unsigned long GC_time_limit;
extern void* GC_least_plausible_heap_addr;
extern void* GC_greatest_plausible_heap_addr;
extern void (*GC_push_other_roots)();

// The functions that others here call.
void GC_init();
void* GC_malloc(std::size_t bytes);
void* GC_generic_malloc(std::size_t bytes, int kind);
void* GC_generic_or_special_malloc(std::size_t bytes, int kind);
void* GC_realloc(void* old, std::size_t bytes);
void GC_free(void* pointer);
void* GC_base(void* pointer);
void GC_gcollect();
void GC_register_displacement(std::size_t displacement);
int GC_invoke_finalizers();
void GC_dump_named(const char* name);
[[gnu::format(printf, 1, 2)]] void GC_printf(const char* format, ...);
[[gnu::format(printf, 1, 2)]] void GC_err_printf(const char* format, ...);

TESSERA_END_EXPORTS
// NOLINTEND(readability-identifier-naming)
