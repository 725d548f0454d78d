// The C API, as each value of TESSERA_BARRIERS compiles it. The code counts its paths.
#pragma once

#include <tessera/tessera.h>

#ifdef __cplusplus
extern "C" {
#endif

struct CSet {
  tessera_heap* (*heap_new)(const char* options);
  tessera_status (*enter)(tessera_heap* heap, tessera_scope* scope);
  tessera_status (*enter_once)(tessera_heap* heap, tessera_scope* scope);
  /// Loads, stores and polls.
  void (*copy)(tessera_mutator* m, tessera_slot* from, tessera_slot* to);
};

extern const struct CSet c_all, c_store, c_card, c_satb, c_load, c_none;

#ifdef __cplusplus
}
#endif
