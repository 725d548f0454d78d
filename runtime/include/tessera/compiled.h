// For a compiler that generates mutator code at run time. docs/compiled.md gives the sequences that
// these values go into, and the rules.
#pragma once

#include "tessera/tessera.h"

// NOLINTBEGIN(readability-identifier-naming): C's conventions
#ifdef __cplusplus
extern "C" {
#endif

/// Names a set of sequences, and the layout of the structs here. Later libraries go on serving it.
#define TESSERA_CONTRACT_VERSION 1

typedef struct tessera_contract {
  // Offsets from the tessera_mutator.
  int32_t top, limit, flags, polling_page;
  // Offsets from the base of %fs.
  int32_t bad, watched, diverted, remembered, cards;
  int32_t data;  ///< From a reference to its object's struct.
  uint8_t card_shift, dirty_card;
  /// Whether this heap needs each barrier. Code may leave out those that it does not.
  bool needs_load, needs_card, needs_diverted;

  // Called as C functions. They never reach a safepoint.
  tessera_ref (*heal)(tessera_slot* slot, tessera_ref value);
  void (*before_store)(tessera_slot* slot, tessera_ref value);

  /// Calls the C function whose address is in rax, and whose first argument is the mutator.
  void (*call)(void);
  // Called through `call`.
  tessera_ref (*allocate)(tessera_mutator* m, const tessera_type* type, size_t length);
  void (*poll)(tessera_mutator* m);
} tessera_contract;

/// Fails if this library does not know `version`.
tessera_status tessera_get_contract(const tessera_heap* heap, uint32_t version,
                                    tessera_contract* contract);

/// Gets what inline allocation needs to know of a type. Returns false unless the type has no tail
/// and is small enough for that.
bool tessera_get_shape(const tessera_type* type, size_t* bytes, uint64_t* header);

/// Where a frame's references are at one poll or call. Registers go by their numbers in the
/// instruction set, from rax = 0 to r15 = 15, and stack offsets are from the stack pointer there.
typedef struct tessera_stack_map {
  uint32_t offset;       ///< Of the instruction after the poll or the call, from the code's start.
  uint32_t frame_bytes;  ///< The stack offset of the function's return address.
  uint16_t registers;    ///< Bit n: register n holds a tessera_ref.
  uint16_t saved;        ///< Bit n: the frame holds its caller's value of register n.
  uint32_t slot_count;
  const uint32_t* slots;     ///< The stack offset of each tessera_ref in the frame.
  const uint32_t* saved_at;  ///< That of each saved register, from the lowest number.
} tessera_stack_map;

typedef struct tessera_code {
  const void* start;
  size_t bytes;
  const tessera_stack_map* maps;
  size_t map_count;
  /// The writable address of each aligned word that the code loads a reference from.
  tessera_slot* const* references;
  size_t reference_count;
} tessera_code;

/// Copies the description. Call it before the code runs, and before anything can move the objects
/// that it embeds. Neither of these moves objects.
tessera_status tessera_add_code(tessera_mutator* m, const tessera_code* code);
/// No thread may have a frame of it.
tessera_status tessera_remove_code(tessera_mutator* m, const void* start);

#ifdef __cplusplus
}
#endif
// NOLINTEND(readability-identifier-naming)
