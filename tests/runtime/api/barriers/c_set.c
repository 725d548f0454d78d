#include "tests/runtime/api/barriers/c_set.h"

static void copy(tessera_mutator* m, tessera_slot* from, tessera_slot* to) {
  tessera_store(to, tessera_load(from));
  tessera_poll(m);
}

const struct CSet C_SET = {tessera_heap_new, tessera_enter, tessera_enter_once, copy};
