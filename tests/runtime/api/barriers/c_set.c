#include "tests/runtime/api/barriers/c_set.h"

static void copy(tessera_mutator* m, tessera_slot* from, tessera_slot* to) {
  void (*const store)(tessera_slot*, tessera_ref) = tessera_store;  // It is a function too.
  store(to, tessera_load(from));
  tessera_poll(m);
}

const struct CSet C_SET = {tessera_heap_new, tessera_enter, tessera_enter_once, copy};
