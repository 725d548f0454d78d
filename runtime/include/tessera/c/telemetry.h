// The C API's statistics, performance counters, events and census. tessera.h includes this.
#pragma once

// NOLINTBEGIN(readability-identifier-naming): C's conventions

// What a call whose name ends in _new returns here is a copy, which any thread may read and free.
// Later versions may add members at the end of a struct that is not in an array.

// Performance counters

typedef struct tessera_count {
  const char* event;
  uint64_t value;
  bool is_counted;  ///< False if the machine could not count it.
  bool is_scaled;   ///< Estimated, since it had no counter for some of the time.
} tessera_count;

/// What threads counted while they did one kind of work.
typedef struct tessera_counts {
  const char* phase;  ///< "mutator", or a part of the collector's work.
  const tessera_count* events;
  size_t event_count;
} tessera_counts;

/// Counts events on the thread that makes it, until it is freed. It needs no heap, and includes
/// whatever work the thread does for a collector. `events` is written as for the option `counters`,
/// and null is "on".
typedef struct tessera_counter_scope tessera_counter_scope;
tessera_counter_scope* tessera_counter_scope_new(const char* events);
void tessera_counter_scope_free(tessera_counter_scope* scope);

/// The counts so far. Any thread may ask.
const tessera_counts* tessera_counts_new(const tessera_counter_scope* scope);
void tessera_counts_free(const tessera_counts* counts);

// Statistics

/// What threads have lost to the heap outside pauses. telemetry.hpp explains each cause.
typedef struct tessera_delays {
  int64_t pacing_nanoseconds;
  int64_t helping_nanoseconds;
  int64_t waiting_nanoseconds;
  int64_t committing_nanoseconds;
  int64_t barriers_nanoseconds;
  int64_t safepoints_nanoseconds;
} tessera_delays;

/// Counts and times run from the start of the heap.
typedef struct tessera_statistics {
  uint64_t young_collections;  ///< Includes the mixed ones.
  uint64_t mixed_collections;  ///< Evacuated old regions too.
  uint64_t marking_cycles;     ///< Concurrent markings that reached their end.
  uint64_t full_collections;
  uint64_t pauses;
  int64_t pause_total_nanoseconds;
  int64_t pause_max_nanoseconds;
  int64_t paced_nanoseconds;  ///< What threads lost outside pauses: the sum of `delays`.

  uint64_t allocated_bytes;  ///< Counts an allocation buffer when it is handed out.
  uint64_t copied_bytes;
  uint64_t promoted_bytes;  ///< Became old in a young collection, by copying or in place.

  size_t live_bytes;  ///< In the old generation, by its last marking or full collection.
  size_t used_bytes;  ///< In regions that are not free.
  size_t committed_bytes;
  size_t huge_page_bytes;  ///< The part of `committed_bytes` that is in huge pages.
  size_t max_bytes;
  size_t metadata_bytes;    ///< This heap's side tables, and all heaps' other metadata.
  size_t remembered_bytes;  ///< The part of that in card tables and remembered sets.
  size_t native_bytes;      ///< Declared by the program.

  size_t threads;           ///< Attached now.
  size_t pending_cleanups;  ///< Finalizers, phantoms and releases that are due.
  uint64_t dropped_events;  ///< Lost because listeners fell too far behind.
  uint64_t dropped_lines;   ///< Of the log and the trace, lost to a slow or full disk.

  /// Held in place by stacks and pins, when each generation was last collected.
  size_t pinned_objects;
  size_t pinned_bytes;

  const tessera_counts* phases;  ///< With the option `counters`. The mutators' come first.
  size_t phase_count;

  tessera_delays delays;

  /// The part of `allocated_bytes` that was born old, in small objects, up to the last collection.
  uint64_t pretenured_bytes;
} tessera_statistics;

/// Any thread may ask. Never pauses the program, and does not wait for a pause to end.
const tessera_statistics* tessera_statistics_new(const tessera_heap* heap);
void tessera_statistics_free(const tessera_statistics* statistics);

// Events

typedef enum tessera_event_kind {
  TESSERA_EVENT_PAUSE,       ///< From the request to stop until every thread may run again.
  TESSERA_EVENT_PHASE,       ///< A part of a pause. It comes before its pause.
  TESSERA_EVENT_CONCURRENT,  ///< A phase that ran beside the program.
} tessera_event_kind;

/// Something that the collector did. telemetry.hpp lists the names and the causes.
typedef struct tessera_event {
  tessera_event_kind kind;
  const char* name;
  const char* cause;
  /// Shared by a pause and its phases, and by the concurrent phases of a cycle that it starts.
  uint64_t id;
  int64_t start_nanoseconds;  ///< On CLOCK_MONOTONIC.
  int64_t duration_nanoseconds;

  // Set for pauses.
  int64_t time_to_stop_nanoseconds;
  size_t used_before;
  size_t used_after;
  size_t committed;
} tessera_event;

/// Has `listener` called with each later event, in order, on a thread of the heap's and outside
/// pauses. The event and its strings last for that call. A listener may enter the heap.
typedef struct tessera_subscription tessera_subscription;
typedef void (*tessera_listener)(const tessera_event* event, void* data);
tessera_subscription* tessera_subscription_new(tessera_heap* heap, tessera_listener listener,
                                               void* data);
/// First delivers the events that have already happened, so a listener must not call it. A running
/// thread calls it while blocking if the listener is slow or enters the heap.
void tessera_subscription_free(tessera_subscription* subscription);

// What is in the heap, and who made it

typedef struct tessera_census_row {
  const char* type;
  size_t objects;
  size_t bytes;  ///< With headers.
} tessera_census_row;

typedef struct tessera_census {
  const tessera_census_row* rows;  ///< Most bytes first.
  size_t row_count;
} tessera_census;

/// Counts the live objects of each type, as Mutator::census does.
const tessera_census* tessera_census_new(tessera_mutator* m);
void tessera_census_free(const tessera_census* census);

/// As snprintf does, writes the bytes allocated so far by each call stack and type, in the folded
/// format of flame graphs, and returns their length. It is empty unless the option `sampling` is
/// on. It reads the program's files for names, so a running thread calls it while blocking.
size_t tessera_heap_folded_profile(const tessera_heap* heap, char* text, size_t size);
/// The same samples, and how much of them is still live, as the bytes of a file for pprof. Sets
/// `size`, and returns memory to be given to `free`.
void* tessera_heap_pprof_profile(const tessera_heap* heap, size_t* size);
// NOLINTEND(readability-identifier-naming)
