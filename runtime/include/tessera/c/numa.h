// Where a heap's memory is. Nodes have the kernel's numbers. tessera.h includes this.
#pragma once

// NOLINTBEGIN(readability-identifier-naming): C's conventions

/// Counts from the start of the heap.
typedef struct tessera_numa_statistics {
  /// The nodes that the heap chooses between. With only one, the kernel places its memory.
  const int* nodes;
  size_t node_count;
  /// What collections copied from `nodes[i]` to `nodes[j]` is at `i * node_count + j`.
  const uint64_t* copied_bytes;

  /// Objects that collections traced, and those of them that a worker on another node did. Counted
  /// only with several nodes.
  uint64_t scanned_objects;
  uint64_t remote_objects;

  uint64_t spilled_bytes;   ///< Of regions that were wanted on one node and got another.
  uint64_t migrated_bytes;  ///< Of regions whose pages the kernel was made to move.
} tessera_numa_statistics;

/// Any thread may call these.
const tessera_numa_statistics* tessera_numa_statistics_new(const tessera_heap* heap);
void tessera_numa_statistics_free(const tessera_numa_statistics* statistics);

typedef struct tessera_share {
  int owner;  ///< The node of the thread that reaches these objects.
  int node;   ///< The node that they are on, or -1 if the kernel will not say.
  uint64_t bytes;
} tessera_share;

/// Where the kernel says that the live objects are.
typedef struct tessera_placement {
  const tessera_share* shares;  ///< In order of owner and then of node. None is empty.
  size_t share_count;
  /// The part that is on its owner's node. Negative if nothing is live, or the kernel will not say.
  double local_fraction;
} tessera_placement;

/// Stops the program for as long as one thread takes to trace the heap, and does not collect.
const tessera_placement* tessera_placement_new(tessera_mutator* m);
void tessera_placement_free(const tessera_placement* placement);

/// Has the large objects that this thread makes from now on put on `node`, or interleaved, as they
/// are by default. Never moves objects.
tessera_status tessera_place_large_on(tessera_mutator* m, int node);
#define TESSERA_INTERLEAVED (-1)
// NOLINTEND(readability-identifier-naming)
