// Binary trees through the C API.
#pragma once

#include <tessera/tessera.h>

#ifdef __cplusplus
extern "C" {
#endif

const tessera_type* c_tree_type(void);
/// An array of `length` null trees.
tessera_ref c_forest_new(tessera_mutator* m, size_t length);

/// One step of `trees`: builds a tree, and unless `index` is negative has it replace the one there
/// in `forest`. Returns the nodes of both, plus that index; or -1 if memory has run out.
int64_t c_trees_step(tessera_mutator* m, tessera_ref forest, ptrdiff_t index);

#ifdef __cplusplus
}
#endif
