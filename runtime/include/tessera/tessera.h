// Tessera's C API, for C11 or C++ with GCC's extensions. docs/c.md is its reference.
//
// Whatever a stack points at stays alive and in place. A tessera_ref in a global or in memory from
// malloc must be in a root. With stacks=precise, any call that takes the tessera_mutator can move
// objects, unless it says "never moves", and only slots, locals, roots and its own arguments
// follow.
//
// A call that fails returns a status other than TESSERA_OK, or null, and sets the thread's error.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tessera/barriers/plain_loads.h"

// NOLINTBEGIN(readability-identifier-naming): C's conventions
#ifdef __cplusplus
extern "C" {
#endif

typedef struct tessera_heap tessera_heap;  ///< In C++, a tessera::Heap.
typedef struct tessera_mutator tessera_mutator;
typedef struct tessera_type tessera_type;  ///< In C++, a tessera::DynamicType.
typedef struct tessera_root tessera_root;
typedef struct tessera_pin tessera_pin;
typedef struct tessera_fiber_stack tessera_fiber_stack;
typedef struct tessera_native_memory tessera_native_memory;
typedef struct tessera_mutex tessera_mutex;
typedef struct tessera_condition tessera_condition;

/// Null, an object, an address outside the heap, or an immediate: a word with any of the bits of
/// TESSERA_IMMEDIATE set. The collector leaves all but objects alone.
typedef uintptr_t tessera_ref;
#define TESSERA_IMMEDIATE ((uintptr_t)0xFFFF000000000007)

/// A place for a tessera_ref in a managed object. Use it only through the functions below.
typedef struct tessera_slot {
  tessera_ref word;
} tessera_slot;

// Errors

typedef enum tessera_status {
  TESSERA_OK,
  TESSERA_OUT_OF_MEMORY,
  TESSERA_BAD_OPTION,
  TESSERA_INVALID,  ///< An argument is of the wrong type, out of range or inconsistent.
  TESSERA_SYSTEM,   ///< The kernel refused something.
} tessera_status;

/// Of this thread's last call that failed. The message lasts until the next one does.
tessera_status tessera_last_error(void);
const char* tessera_last_message(void);

// Heaps

/// `options` is null, or text such as "heap=2G,collector=concurrent". This and tessera_enter fail
/// with TESSERA_BAD_OPTION if TESSERA_BARRIERS has left out a barrier that the collector needs.
tessera_heap* tessera_heap_new(const char* options);
void tessera_heap_free(tessera_heap* heap);

/// As snprintf does, writes every option that is in force and returns their length.
size_t tessera_heap_options(const tessera_heap* heap, char* text, size_t size);
/// The same for the defaults, overridden by `options`. Returns zero if those cannot be read.
size_t tessera_parse_options(const char* options, char* text, size_t size);
/// As snprintf does, writes the statistics in Prometheus's text format and returns their length.
size_t tessera_heap_metrics(const tessera_heap* heap, char* text, size_t size);

/// For a SIGSEGV handler that is installed, with SA_SIGINFO, after a thread has attached to a heap.
/// It calls this first, with its own arguments, and returns at once if the result is true: the
/// signal was the heap's. `info` is the siginfo_t. Async-signal-safe, and leaves errno alone.
bool tessera_handle_fault(int signal, const void* info, void* context);

// Threads

typedef struct tessera_scope {
  tessera_mutator* mutator;
  tessera_mutator* previous;
} tessera_scope;

/// Has this thread run in `heap` until the scope is left. Scopes nest.
static inline tessera_status tessera_enter(tessera_heap* heap, tessera_scope* scope);
/// The same, but unless it has called tessera_enter the thread is detached when it leaves.
static inline tessera_status tessera_enter_once(tessera_heap* heap, tessera_scope* scope);
void tessera_leave(tessera_scope scope);
/// Null unless this thread is running in a heap, as it is under a C++ Mutator.
tessera_mutator* tessera_current(void);

static inline void tessera_poll(tessera_mutator* m);
/// Collections go ahead without this thread until the end, and it must not touch the heap.
void tessera_begin_blocking(tessera_mutator* m);
void tessera_end_blocking(tessera_mutator* m);
/// Nothing moves until the matching end, and at least `bytes` can be allocated meanwhile.
tessera_status tessera_begin_no_move(tessera_mutator* m, size_t bytes);
void tessera_end_no_move(tessera_mutator* m);

void tessera_collect(tessera_mutator* m, bool full);
bool tessera_help_for(tessera_mutator* m, int64_t nanoseconds);
typedef enum tessera_helped {
  TESSERA_HELPED_OUT_OF_WORK,
  TESSERA_HELPED_DEADLINE,
  TESSERA_HELPED_READABLE,
} tessera_helped;
/// As Mutator::help_until. The deadline is on CLOCK_MONOTONIC, and INT64_MAX is none.
tessera_helped tessera_help_until(tessera_mutator* m, int64_t deadline_nanoseconds, int descriptor);
void tessera_set_paced(tessera_mutator* m, bool paced);
/// Writes a .heapsnapshot file that only its owner can read, or else leaves `path` as it was.
tessera_status tessera_write_snapshot(tessera_mutator* m, const char* path);

// Types

/// Describes a struct. With a tail, its first member is `size_t length`, and `bytes` is the offset
/// of the tail and a multiple of 8.
typedef struct tessera_layout {
  const char* name;
  size_t bytes;
  const size_t* slots;  ///< The offset of each tessera_slot.
  size_t slot_count;
  size_t element_bytes;  ///< Zero for no tail.
  const size_t* element_slots;
  size_t element_slot_count;
  const tessera_type* base;  ///< Null, or the type of the struct that this one begins with.
  void* data;                ///< For the program's own use.
} tessera_layout;

/// A type serves every heap. Once the process has released a type, or has 262,144, this may move
/// objects as a call that takes the mutator does.
const tessera_type* tessera_define(const tessera_layout* layout);
/// The same, with names for heap snapshots. Each list is null, or has a name for each slot.
const tessera_type* tessera_define_named(const tessera_layout* layout,
                                         const char* const* slot_names,
                                         const char* const* element_slot_names);
/// Lets the type be unloaded once no heap has an object of it, and no type derives from it. From
/// now on it may be used only in a heap in which the caller keeps such an object alive. Any thread
/// may call this, once. `on_unload`, unless it is null, then gets the type's data, on any thread;
/// it must not wait for another, or call anything of Tessera's but this.
void tessera_type_release(const tessera_type* type, void (*on_unload)(void* data));
/// How many types have been defined, and not yet unloaded.
size_t tessera_type_count(void);
void* tessera_type_data(const tessera_type* type);
/// Null for anything but an object whose type was defined at run time.
const tessera_type* tessera_type_of(tessera_ref value);
/// Whether `value` is an object whose type is `type`, or has that among its bases.
bool tessera_is_a(tessera_ref value, const tessera_type* type);
/// Whether it is an object whose type is exactly `type`. These two never move objects.
static inline bool tessera_has_type(const tessera_mutator* m, tessera_ref value,
                                    const tessera_type* type);
static inline bool tessera_is_object(const tessera_mutator* m, tessera_ref value);

// Objects

/// All but the length is zero.
static inline tessera_ref tessera_new(tessera_mutator* m, const tessera_type* type);
static inline tessera_ref tessera_new_array(tessera_mutator* m, const tessera_type* type,
                                            size_t length);
/// For a type of at most 32,760 bytes with no tail. Call tessera_init on each of the object's slots
/// before the next call that takes the mutator or may wait.
static inline tessera_ref tessera_new_raw(tessera_mutator* m, const tessera_type* type);
/// The same if that can be done at once, and otherwise null with no error. Never moves objects, so
/// what is to go in the slots needs rooting only when it fails.
static inline tessera_ref tessera_try_new_raw(tessera_mutator* m, const tessera_type* type);
static inline void tessera_init(tessera_slot* slot, tessera_ref value);

/// The object's struct.
static inline void* tessera_data(tessera_ref object);
/// The object whose struct tessera_data has given, or null for null. Not for a pin's data.
static inline tessera_ref tessera_ref_of(const void* data);
/// As with any member of a struct, threads that share a slot through these two must synchronise.
static inline tessera_ref tessera_load(tessera_slot* slot);
static inline void tessera_store(tessera_slot* slot, tessera_ref value);
/// These are sequentially consistent. A failed exchange sets `expected` to what the slot holds.
static inline tessera_ref tessera_atomic_load(tessera_slot* slot);
static inline void tessera_atomic_store(tessera_slot* slot, tessera_ref value);
tessera_ref tessera_exchange(tessera_slot* slot, tessera_ref value);
bool tessera_compare_exchange(tessera_slot* slot, tessera_ref* expected, tessera_ref desired);

/// Copies elements between tails of one kind, or within one as memmove does, polling as it goes.
tessera_status tessera_copy(tessera_mutator* m, tessera_ref from, size_t from_index, tessera_ref to,
                            size_t to_index, size_t count);
/// Returns `array` if it has, or by remapping can be given, `length` elements; or else a longer
/// copy.
tessera_ref tessera_grow(tessera_mutator* m, tessera_ref array, size_t length);
uint32_t tessera_identity_hash(tessera_ref value);

// Values

/// An integer of 63 bits as an immediate whose low bit is set. A boxed double may have that too.
static inline tessera_ref tessera_box_integer(int64_t integer);
static inline bool tessera_is_integer(tessera_ref value);
static inline int64_t tessera_integer(tessera_ref value);

/// A double as an immediate whose top 16 bits are from 1 to 0xFFF1.
static inline tessera_ref tessera_box(double number);
static inline bool tessera_is_number(tessera_ref value);
static inline double tessera_number(tessera_ref value);

/// A tag beside a payload, as the program holds it and as the heap does. In a layout, a
/// tessera_variant_slot is a slot at its own offset.
typedef struct tessera_variant {
  uint32_t tag;
  bool is_object;
  uint64_t payload;  ///< Any bits; or null or an object.
} tessera_variant;
typedef struct tessera_variant_slot {
  tessera_slot first;
  uint64_t second;
} tessera_variant_slot;
static inline tessera_variant tessera_load_variant(tessera_variant_slot* slot);
static inline void tessera_store_variant(tessera_variant_slot* slot, tessera_variant value);

// Roots. None of these moves objects but tessera_unwind.

/// A root on the thread's side stack, read and written directly.
static inline tessera_ref* tessera_push(tessera_mutator* m, tessera_ref value);
/// Ends `local` and every later one.
static inline void tessera_pop(tessera_mutator* m, tessera_ref* local);

/// Save one before setjmp. After longjmp, unwinding to it ends the locals, no-move scopes and
/// generated frames that were skipped. A jump must not leave a scope, blocking or a cleanup.
typedef struct tessera_checkpoint {
  tessera_ref* locals;
  void* frames;
  size_t no_move;
} tessera_checkpoint;
tessera_checkpoint tessera_save(tessera_mutator* m);
void tessera_unwind(tessera_mutator* m, tessera_checkpoint checkpoint);

/// A long-lived root. Any thread may copy or free one.
tessera_root* tessera_root_new(tessera_mutator* m, tessera_ref value);
tessera_root* tessera_root_copy(tessera_root* root);
static inline tessera_ref tessera_root_get(tessera_root* root);
void tessera_root_set(tessera_root* root, tessera_ref value);
void tessera_root_free(tessera_root* root);

/// Holds an object that has no slots at one address. Any thread may use or free a pin.
tessera_pin* tessera_pin_new(tessera_mutator* m, tessera_ref object);
void* tessera_pin_data(const tessera_pin* pin);
size_t tessera_pin_size(const tessera_pin* pin);
void tessera_pin_free(tessera_pin* pin);

/// Has every heap scan a fiber's stack, from its lowest address, or a context that holds a fiber's
/// registers. Free the result before that memory. Any thread may call these.
tessera_fiber_stack* tessera_fiber_stack_new(const void* stack, size_t bytes);
void tessera_fiber_stack_free(tessera_fiber_stack* stack);

/// Memory outside the heap that every heap scans as it does a stack. `alignment` is a power of two.
/// Any thread may call these, but only one that is running in a heap may store references there.
void* tessera_scanned_new(size_t bytes, size_t alignment);
void tessera_scanned_free(void* memory);

/// Lists roots that belong to one thread, each exactly once. It is called while that thread is
/// stopped, perhaps on another, and must not use the heap.
typedef void (*tessera_visit_roots)(void* visitor, tessera_ref* roots, size_t count);
typedef void (*tessera_root_callback)(void* data, tessera_visit_roots visit, void* visitor);
tessera_status tessera_add_root_callback(tessera_mutator* m, tessera_root_callback callback,
                                         void* data);
void tessera_remove_root_callback(tessera_mutator* m, tessera_root_callback callback, void* data);

// Weak references and cleanups, by the rules of docs/references.md

tessera_ref tessera_weak_new(tessera_mutator* m, tessera_ref object);
tessera_ref tessera_soft_new(tessera_mutator* m, tessera_ref object);
tessera_ref tessera_ephemeron_new(tessera_mutator* m, tessera_ref key, tessera_ref value);
/// The object of a weak or a soft reference, or an ephemeron's key.
tessera_ref tessera_referent(tessera_ref reference);
tessera_ref tessera_ephemeron_value(tessera_ref ephemeron);
/// The value if `object` is the key. This works for a finalizer's objects too.
tessera_ref tessera_ephemeron_value_for(tessera_ref ephemeron, tessera_ref object);

/// These two never move objects. A finalizer's `object` is a local.
typedef void (*tessera_finalizer)(tessera_mutator* m, tessera_ref* object, void* data);
static inline tessera_status tessera_add_finalizer(tessera_mutator* m, tessera_ref object,
                                                   tessera_finalizer finalizer, void* data);
tessera_status tessera_add_phantom(tessera_mutator* m, tessera_ref object,
                                   void (*notify)(void* data), void* data);
size_t tessera_run_cleanups(tessera_mutator* m, int64_t wait_nanoseconds);

/// An object that owns `resource`, which counts as `bytes` of native memory. `release` is called
/// once the object has gone, or at once if this fails.
tessera_ref tessera_native_new(tessera_mutator* m, void* resource, void (*release)(void*),
                               size_t bytes);
void* tessera_native_get(tessera_ref native);
/// Declares native memory until it is freed, which any thread may do.
tessera_native_memory* tessera_native_memory_new(tessera_mutator* m, size_t bytes);
void tessera_native_memory_free(tessera_native_memory* memory);

// Locks that can be waited for without holding up collections

tessera_mutex* tessera_mutex_new(void);
void tessera_mutex_lock(tessera_mutator* m, tessera_mutex* mutex);
bool tessera_mutex_try_lock(tessera_mutex* mutex);
void tessera_mutex_unlock(tessera_mutex* mutex);
void tessera_mutex_free(tessera_mutex* mutex);

tessera_condition* tessera_condition_new(void);
/// May return early. Returns false if the time, which is negative for no limit, has run out.
bool tessera_condition_wait(tessera_mutator* m, tessera_condition* condition, tessera_mutex* mutex,
                            int64_t nanoseconds);
void tessera_condition_notify(tessera_condition* condition, bool all);
void tessera_condition_free(tessera_condition* condition);

#include "tessera/c/containers.h"
#include "tessera/c/numa.h"
#include "tessera/c/telemetry.h"
#include "tessera/detail/inline.h"

#ifdef __cplusplus
}
#endif
// NOLINTEND(readability-identifier-naming)
