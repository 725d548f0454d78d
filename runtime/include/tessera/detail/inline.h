// The inline half of tessera.h, which includes this. It is the C form of barriers/fast_paths.hpp,
// and runtime/api/c/fast_paths.cpp checks that the two agree.
#pragma once

#include "tessera/detail/variant.h"

// NOLINTBEGIN(readability-identifier-naming): C's conventions
struct tessera_mutator {
  uintptr_t top;
  uintptr_t limit;
  tessera_ref* locals_top;
  uint32_t flags;
  uintptr_t for_cpp[6];
  uintptr_t reference_bits;
  uintptr_t reference_base;
};

struct tessera_type {
  size_t bytes;  ///< With the header, and without the tail. It fits no buffer while pretenured.
  uintptr_t header;
  size_t inline_bytes;  ///< The same for a small type with no tail; otherwise it fits no buffer.
  size_t element_bytes;
  size_t inline_lengths;  ///< A shorter tail leaves the object small.
};

enum {
  tessera_detail_poll_distance = 64 << 20,
  tessera_detail_card_shift = 9,
  tessera_detail_type_shift = 12,
  // Offsets in the thread's context.
  tessera_detail_bad = 0,
  tessera_detail_watched = 8,
  tessera_detail_diverted = 16,
  tessera_detail_remembered = 24,
  tessera_detail_cards = 32,
  tessera_detail_ignored = 64,
};

enum tessera_detail_path {
  tessera_detail_load_fast,
  tessera_detail_load_slow,
  tessera_detail_store_fast,
  tessera_detail_store_medium,
  tessera_detail_store_slow,
  tessera_detail_card_mark,
  tessera_detail_poll_fast,
  tessera_detail_poll_slow,
};

// These take their caller to have every barrier, and the next two the barriers of `set`.
tessera_status tessera_detail_enter(tessera_heap* heap, tessera_scope* scope, bool polls_page);
tessera_status tessera_detail_enter_once(tessera_heap* heap, tessera_scope* scope, bool polls_page);
tessera_status tessera_detail_enter_with(tessera_heap* heap, tessera_scope* scope, bool polls_page,
                                         bool once, unsigned set);
tessera_heap* tessera_detail_heap_new(const char* options, unsigned set);
tessera_ref tessera_detail_coloured(const void* header);
tessera_status tessera_detail_add_finalizer(tessera_mutator* m, tessera_ref object,
                                            tessera_finalizer finalizer, void* data,
                                            bool polls_page);
tessera_ref tessera_detail_new(tessera_mutator* m, const tessera_type* type, size_t length);
tessera_ref tessera_detail_new_raw(tessera_mutator* m, const tessera_type* type);
/// Pure, as barriers::heal is.
__attribute__((cold, pure)) tessera_ref tessera_detail_heal(tessera_slot* slot, tessera_ref value);
__attribute__((cold)) void tessera_detail_poll(tessera_mutator* m, bool trapped);
/// The whole store barrier, for a store that is yet to be made.
void tessera_detail_before_store(tessera_slot* slot, tessera_ref value);

// The library's own function takes its caller to have every barrier.
#if TESSERA_DETAIL_SET != TESSERA_DETAIL_SET_all
static inline tessera_heap* tessera_detail_own_heap_new(const char* options) {
  return tessera_detail_heap_new(options, TESSERA_DETAIL_SET);
}
#define tessera_heap_new tessera_detail_own_heap_new
#endif

// For the parts of a sequence, so that none of its instructions runs twice even without optimising.
#define TESSERA_DETAIL_PART static inline __attribute__((always_inline))

#ifdef TESSERA_COUNT_PATHS
extern uint64_t tessera_detail_paths[] __asm__("tessera_paths_v1");
#define tessera_detail_count(path) \
  (void)__atomic_fetch_add(&tessera_detail_paths[path], 1, __ATOMIC_RELAXED)
#else
#define tessera_detail_count(path) (void)0
#endif

TESSERA_DETAIL_PART uintptr_t tessera_detail_context(void) {
  uintptr_t offset = 0;
  // Assembly is written as {AT&T|Intel}, of which the compiler takes the one that -masm names.
  __asm__(
      "{movq tessera_context_v1@gottpoff(%%rip), %0|"
      "mov %0, qword ptr [rip + tessera_context_v1@gottpoff]}"
      : "=r"(offset));
  return offset;
}

// Through %fs at the point of use, so that it is right after a fiber has changed threads.
#ifdef __clang__  // See barriers::context_test.
#define TESSERA_DETAIL_TEST(value, member) \
  ((*(const volatile uintptr_t __seg_fs*)(tessera_detail_context() + (member)) & (value)) != 0)
#else
#define TESSERA_DETAIL_TEST(value, member)                                       \
  __extension__({                                                                \
    bool any = false;                                                            \
    __asm__ volatile("{testq %1, %%fs:%c2(%3)|test qword ptr fs:[%3 + %c2], %1}" \
                     : "=@ccnz"(any)                                             \
                     : "er"(value), "i"(member), "r"(tessera_detail_context())); \
    any;                                                                         \
  })
#endif

TESSERA_DETAIL_PART void* tessera_data(tessera_ref object) {
  void* data = (void*)((TESSERA_DETAIL_ONE_VIEW ? object & ~((uintptr_t)0xF << 34) : object) + 8);
#ifndef __clang__
  data = __builtin_assume_aligned(data, 8);  // See barriers::body_of.
#endif
  return data;
}

static inline tessera_ref tessera_ref_of(const void* data) {
  if (data == NULL) return 0;
  return TESSERA_DETAIL_ONE_VIEW ? tessera_detail_coloured((const char*)data - 8)
                                 : (tessera_ref)data - 8;
}

static inline bool tessera_is_object(const tessera_mutator* m, tessera_ref value) {
  return (value & m->reference_bits) == m->reference_base;
}

static inline bool tessera_has_type(const tessera_mutator* m, tessera_ref value,
                                    const tessera_type* type) {
  if (!tessera_is_object(m, value)) return false;
  // Other threads may be setting the bits around the type.
  const uintptr_t header = __atomic_load_n((uintptr_t*)tessera_data(value) - 1, __ATOMIC_RELAXED);
  return (uint32_t)(header ^ type->header) >> tessera_detail_type_shift == 0;
}

#define TESSERA_DETAIL_SHARES_SLOTS \
  TESSERA_DETAIL_HAS(TESSERA_DETAIL_LOAD | TESSERA_DETAIL_SNAPSHOT)

TESSERA_DETAIL_PART tessera_ref tessera_detail_loaded(tessera_slot* slot, tessera_ref value) {
  if (!TESSERA_DETAIL_HAS(TESSERA_DETAIL_LOAD)) return value;
  if (__builtin_expect(TESSERA_DETAIL_TEST(value, tessera_detail_bad), 0) &&
      (value & TESSERA_IMMEDIATE) == 0) {
    tessera_detail_count(tessera_detail_load_slow);
    return tessera_detail_heal(slot, value);
  }
  tessera_detail_count(tessera_detail_load_fast);
  return value;
}

TESSERA_DETAIL_PART tessera_ref tessera_detail_load_once(tessera_slot* slot) {
  return tessera_detail_loaded(slot, TESSERA_DETAIL_ONE_VIEW
                                         ? __atomic_load_n(&slot->word, __ATOMIC_ACQUIRE)
                                         : *(volatile tessera_ref*)&slot->word);
}

TESSERA_DETAIL_PART tessera_ref tessera_detail_load(tessera_slot* slot) {
  const tessera_ref* const word = &slot->word;  // Unlike the member, this may alias a C++ Field.
  if (TESSERA_DETAIL_ONE_VIEW && TESSERA_DETAIL_SHARES_SLOTS) return tessera_detail_load_once(slot);
  if (!TESSERA_DETAIL_HAS(TESSERA_DETAIL_LOAD)) return *word;
  if (__builtin_expect(tessera_detail_loads_are_plain(), 1)) {
    tessera_detail_count(tessera_detail_load_fast);
    return *word;
  }
  return tessera_detail_load_once(slot);
}

static inline tessera_ref tessera_atomic_load(tessera_slot* slot) {
  return tessera_detail_loaded(slot, __atomic_load_n(&slot->word, __ATOMIC_SEQ_CST));
}

TESSERA_DETAIL_PART void tessera_detail_on_store(tessera_slot* slot, tessera_ref value) {
  if (!TESSERA_DETAIL_HAS(TESSERA_DETAIL_CARD | TESSERA_DETAIL_SNAPSHOT)) return;
  uintptr_t address = (uintptr_t)slot;
  if (!TESSERA_DETAIL_ONE_VIEW && !TESSERA_DETAIL_TEST(address, tessera_detail_watched)) {
    tessera_detail_count(tessera_detail_store_fast);
    return;
  }
  const tessera_ref bits = __builtin_constant_p(value) && value == 0 ? 1 : value;
  if (TESSERA_DETAIL_TEST(bits, tessera_detail_ignored)) {
    tessera_detail_count(tessera_detail_store_medium);
    return;
  }
  if (TESSERA_DETAIL_ONE_VIEW ||
      (TESSERA_DETAIL_HAS(TESSERA_DETAIL_SNAPSHOT) &&
       __builtin_expect(TESSERA_DETAIL_TEST(address, tessera_detail_diverted), 0))) {
    tessera_detail_count(tessera_detail_store_slow);
    tessera_detail_before_store(slot, value);
    return;
  }
  tessera_detail_count(tessera_detail_store_medium);
  if (TESSERA_DETAIL_HAS(TESSERA_DETAIL_CARD) &&
      TESSERA_DETAIL_TEST(value, tessera_detail_remembered) && (bits & TESSERA_IMMEDIATE) == 0) {
    tessera_detail_count(tessera_detail_card_mark);
    address >>= tessera_detail_card_shift;
    __asm__ volatile(
        "{addq %%fs:%c1(%2), %0|add %0, qword ptr fs:[%2 + %c1]}\n\t"
        "{movb $1, (%0)|mov byte ptr [%0], 1}"
        : "+r"(address)
        : "i"(tessera_detail_cards), "r"(tessera_detail_context())
        : "cc");
  }
}

static inline void tessera_init(tessera_slot* slot, tessera_ref value) {
  tessera_ref* const word = &slot->word;  // As in tessera_detail_load.
  *word = value;
}

TESSERA_DETAIL_PART void tessera_detail_store(tessera_slot* slot, tessera_ref value) {
  tessera_detail_on_store(slot, value);
  if (!TESSERA_DETAIL_SHARES_SLOTS) {
    tessera_init(slot, value);
  } else if (TESSERA_DETAIL_ONE_VIEW) {
    __atomic_store_n(&slot->word, value, __ATOMIC_RELAXED);
  } else {
    *(volatile tessera_ref*)&slot->word = value;
  }
}

// A direct call is always inlined, even into a large interpreter. GCC could not do that for a call
// through a pointer, and would make it an error.
static inline tessera_ref tessera_load(tessera_slot* slot) { return tessera_detail_load(slot); }
static inline void tessera_store(tessera_slot* slot, tessera_ref value) {
  tessera_detail_store(slot, value);
}
#define tessera_load(...) tessera_detail_load(__VA_ARGS__)
#define tessera_store(...) tessera_detail_store(__VA_ARGS__)

static inline void tessera_atomic_store(tessera_slot* slot, tessera_ref value) {
  tessera_detail_on_store(slot, value);
  __atomic_store_n(&slot->word, value, __ATOMIC_SEQ_CST);
}

/// Takes `bytes` from the buffer and writes the header, or returns false.
static inline bool tessera_detail_take(tessera_mutator* m, const tessera_type* type, size_t bytes,
                                       tessera_ref* object) {
  const uintptr_t top = m->top;
  bool full = false;
  // Other threads may zero the limit.
  __asm__ volatile("{cmpq %2, %1|cmp %1, %2}" : "=@cca"(full) : "r"(top + bytes), "m"(m->limit));
  if (__builtin_expect(full, 0)) return false;
  m->top = top + bytes;
  uintptr_t* const header = (uintptr_t*)tessera_data(top) - 1;
  *header = type->header;
  __asm__ volatile("" : : "m"(m->top), "m"(*header));  // Neither store is put off.
  *object = top;
  return true;
}

static inline tessera_ref tessera_try_new_raw(tessera_mutator* m, const tessera_type* type) {
  tessera_ref object = 0;
  if (!tessera_detail_take(m, type, type->inline_bytes, &object)) return 0;
  if (object == 0) __builtin_unreachable();  // Spares the caller's test.
  return object;
}

static inline tessera_ref tessera_new_raw(tessera_mutator* m, const tessera_type* type) {
  const tessera_ref object = tessera_try_new_raw(m, type);
  return object != 0 ? object : tessera_detail_new_raw(m, type);
}

static inline tessera_ref tessera_new(tessera_mutator* m, const tessera_type* type) {
  tessera_ref object = 0;
  const size_t bytes = type->inline_bytes | __atomic_load_n(&type->bytes, __ATOMIC_RELAXED);
  if (!tessera_detail_take(m, type, bytes, &object)) return tessera_detail_new(m, type, 0);
  __builtin_memset(tessera_data(object), 0, bytes - 8);
  return object;
}

static inline tessera_ref tessera_new_array(tessera_mutator* m, const tessera_type* type,
                                            size_t length) {
  const size_t bytes =
      __atomic_load_n(&type->bytes, __ATOMIC_RELAXED) + (length * type->element_bytes + 7) / 8 * 8;
  tessera_ref object = 0;
  if (length >= type->inline_lengths || !tessera_detail_take(m, type, bytes, &object)) {
    return tessera_detail_new(m, type, length);
  }
  size_t* const data = (size_t*)tessera_data(object);
  *data = length;
  __asm__ volatile("" : : "m"(*data));
  __builtin_memset(data + 1, 0, bytes - 16);
  return object;
}

// In Intel's syntax Clang takes no difference of labels as an operand, and GCC's assembler gives no
// name to one that spans sections.
#ifdef __clang__
#define TESSERA_DETAIL_POLL_INTEL \
  ".set .Ldistance%=, %l[trapped] - 1f\n\ttest dword ptr [%0 + %c1], offset .Ldistance%="
#else
#define TESSERA_DETAIL_POLL_INTEL "test dword ptr [%0 + %c1], offset %l[trapped] - 1f"
#endif

static inline void tessera_poll(tessera_mutator* m) {
#ifdef TESSERA_POLL_FLAG
  if (__builtin_expect(__atomic_load_n(&m->flags, __ATOMIC_RELAXED) != 0, 0)) goto trapped;
#else
  // The immediate is the distance to the slow path, where the fault handler resumes the thread.
  __asm__ goto("{testl $%l[trapped] - 1f, %c1(%0)|" TESSERA_DETAIL_POLL_INTEL "}\n1:"
               :
               : "r"(m), "i"(tessera_detail_poll_distance)
               : "cc"
               : trapped);
#endif
  tessera_detail_count(tessera_detail_poll_fast);
  return;
trapped:
  tessera_detail_count(tessera_detail_poll_slow);
  tessera_detail_poll(m, TESSERA_DETAIL_POLLS_PAGE);
}

static inline tessera_status tessera_enter(tessera_heap* heap, tessera_scope* scope) {
#if TESSERA_DETAIL_SET == TESSERA_DETAIL_SET_all
  return tessera_detail_enter(heap, scope, TESSERA_DETAIL_POLLS_PAGE);
#else
  return tessera_detail_enter_with(heap, scope, TESSERA_DETAIL_POLLS_PAGE, false,
                                   TESSERA_DETAIL_SET);
#endif
}

static inline tessera_status tessera_enter_once(tessera_heap* heap, tessera_scope* scope) {
#if TESSERA_DETAIL_SET == TESSERA_DETAIL_SET_all
  return tessera_detail_enter_once(heap, scope, TESSERA_DETAIL_POLLS_PAGE);
#else
  return tessera_detail_enter_with(heap, scope, TESSERA_DETAIL_POLLS_PAGE, true,
                                   TESSERA_DETAIL_SET);
#endif
}

static inline tessera_status tessera_add_finalizer(tessera_mutator* m, tessera_ref object,
                                                   tessera_finalizer finalizer, void* data) {
  return tessera_detail_add_finalizer(m, object, finalizer, data, TESSERA_DETAIL_POLLS_PAGE);
}

static inline tessera_ref* tessera_push(tessera_mutator* m, tessera_ref value) {
  tessera_ref* const local = m->locals_top++;
  *local = value;
  return local;
}

static inline void tessera_pop(tessera_mutator* m, tessera_ref* local) { m->locals_top = local; }

static inline tessera_ref tessera_root_get(tessera_root* root) {
  return tessera_detail_load_once((tessera_slot*)root);
}

static inline tessera_ref tessera_box_integer(int64_t integer) {
  return (tessera_ref)integer << 1 | 1;
}

static inline bool tessera_is_integer(tessera_ref value) { return (value & 1) != 0; }

static inline int64_t tessera_integer(tessera_ref value) { return (int64_t)value >> 1; }

static inline tessera_ref tessera_box(double number) {
  uint64_t bits = (uint64_t)0x7FF8 << 48;
  if (!__builtin_isnan(number)) __builtin_memcpy(&bits, &number, sizeof bits);
  return bits + ((uint64_t)1 << 48);
}

static inline bool tessera_is_number(tessera_ref value) { return (value >> 48) - 1 < 0xFFF1; }

static inline double tessera_number(tessera_ref value) {
  const uint64_t bits = value - ((uint64_t)1 << 48);
  double number = 0;
  __builtin_memcpy(&number, &bits, sizeof number);
  return number;
}

static inline tessera_variant tessera_load_variant(tessera_variant_slot* slot) {
  const tessera_ref first = tessera_load(&slot->first);
  const bool is_object = (first & 1) == 0;
  const tessera_variant value = {(uint32_t)(is_object ? slot->second : first >> 1), is_object,
                                 is_object ? first : slot->second};
  return value;
}

static inline void tessera_store_variant(tessera_variant_slot* slot, tessera_variant value) {
  tessera_store(&slot->first, value.is_object ? value.payload : (tessera_ref)value.tag << 1 | 1);
  slot->second = value.is_object ? value.tag : value.payload;
}
// NOLINTEND(readability-identifier-naming)
