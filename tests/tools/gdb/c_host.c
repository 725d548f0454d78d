// Every type of the C API that has more to show than its members, and what gdb should print for it.
#include <stddef.h>
#include <tessera/tessera.h>

#include "tests/tools/gdb/host.h"

// NOLINTBEGIN(readability-identifier-naming): C's conventions
struct pair {
  tessera_slot first;
  int count;
};

struct tuple {
  size_t length;
  tessera_slot items[];
};
// NOLINTEND(readability-identifier-naming)

static void show(tessera_heap* heap, tessera_mutator* m) {
  const size_t first[] = {0};
  const tessera_type* pair_type = tessera_define(&(tessera_layout){
      .name = "pair", .bytes = sizeof(struct pair), .slots = first, .slot_count = 1});
  const tessera_type* tuple_type = tessera_define(&(tessera_layout){.name = "tuple",
                                                                    .bytes = sizeof(struct tuple),
                                                                    .element_bytes = 8,
                                                                    .element_slots = first,
                                                                    .element_slot_count = 1});
  const tessera_type* blob_type =
      tessera_define(&(tessera_layout){.name = "no struct", .bytes = 8, .element_bytes = 2});

  const tessera_ref text = tessera_string_new(m, "text", 4);
  const tessera_ref pair = tessera_new(m, pair_type);
  struct pair* data = tessera_data(pair);
  tessera_store(&data->first, text);
  data->count = 3;
  const tessera_ref tuple = tessera_new_array(m, tuple_type, 2);
  tessera_store(&((struct tuple*)tessera_data(tuple))->items[1], tessera_box(2.5));
  const tessera_ref blob = tessera_new_array(m, blob_type, 2);
  const tessera_ref vector = tessera_vector_new(m);
  tessera_vector_push(m, vector, text);
  const tessera_ref by_text = tessera_map_new(m, TESSERA_BY_TEXT);
  tessera_map_put(m, by_text, text, tessera_box_integer(42));
  const tessera_ref weakly = tessera_map_new(m, TESSERA_WEAKLY);
  tessera_map_put(m, weakly, text, text);
  tessera_ref* weak = tessera_push(m, tessera_weak_new(m, text));
  tessera_root* root = tessera_root_new(m, text);
  tessera_pin* pin = tessera_pin_new(m, blob);
  tessera_mutex* mutex = tessera_mutex_new();
  tessera_native_memory* memory = tessera_native_memory_new(m, 64);
  const tessera_variant variant = {9, true, text};
  tessera_collect(m, true);
  // pair => pair @ = {first = "text" @, count = 3}
  // *data => {first = "text" @, count = 3}
  // $tessera(pair)->count => 3
  // tuple => tuple @ = {length = 2, items = *, [0] = null, [1] = immediate 0x4005* (boxed 2.5)}
  // blob => no struct @ = {length = 2, [0] = 0, [1] = 0}
  // vector => Vector of 1 @ = {"text" @}
  // by_text => HashMap of 1 @ = {["text" @] = 42}
  // weakly => WeakMap @ = {["text" @] = "text" @}
  // *weak => Weak @ = {object = "text" @}
  // root => "text" @
  // variant => Variant with tag 9 = {object = "text" @}
  // heap => 0x* <Heap of 16 MiB under concurrent>
  // m => 0x* <Mutator with * bytes in its buffer>
  // tuple_type => 0x* <type tuple of 8 bytes and 8 for each element>
  // pin => 0x* <Pin of 16 bytes at 0x*>
  // mutex => 0x* <Mutex (free)>
  // memory => 0x* <NativeMemory of 64 bytes>
  look();
  (void)heap, (void)variant;
  tessera_native_memory_free(memory);
  tessera_mutex_free(mutex);
  tessera_pin_free(pin);
  tessera_root_free(root);
  tessera_pop(m, weak);
}

int main(void) {
  tessera_scope scope;
  tessera_heap* heap = tessera_heap_new("heap=16M,collector=concurrent");
  if (tessera_enter(heap, &scope) != TESSERA_OK) return 1;
  show(heap, scope.mutator);
  tessera_leave(scope);
  if (tessera_enter(tessera_heap_new("heap=16M,verify=stress"), &scope) != TESSERA_OK) return 1;
  tessera_poll(scope.mutator);
  real_fault();
}
