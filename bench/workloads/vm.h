// The interpreter of `bytecode`, on the C API.
#pragma once

#include <tessera/tessera.h>

#ifdef __cplusplus
extern "C" {
#endif

/// It holds plain references, so it belongs on a stack or in scanned memory.
struct Vm {
  tessera_mutator* m;
  tessera_ref functions;
  tessera_ref first_frame;
  const char* error;  ///< Null, or why the last call failed.
};

/// Loads the program of programs/bytecode.h. Returns false if that fails.
bool vm_load(struct Vm* vm, tessera_mutator* m);
/// Returns what the function does, or null if it fails.
tessera_ref vm_call(struct Vm* vm, size_t function, tessera_ref first, tessera_ref second);

#ifdef __cplusplus
}
#endif
