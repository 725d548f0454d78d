// Prints "ok" if all goes well.
#include <stdio.h>
#include <tessera/tessera.h>

typedef struct {
  tessera_slot next;
  long value;
} Node;

static Node* node_of(tessera_ref object) { return tessera_data(object); }

int main(void) {
  tessera_heap* heap = tessera_heap_new("heap=8M,collector=concurrent");
  tessera_scope scope;
  if (heap == NULL || tessera_enter(heap, &scope) != TESSERA_OK) return 1;
  tessera_mutator* m = scope.mutator;
  const size_t slots[] = {offsetof(Node, next)};
  const tessera_type* type = tessera_define(
      &(tessera_layout){.name = "Node", .bytes = sizeof(Node), .slots = slots, .slot_count = 1});

  tessera_ref* list = tessera_push(m, 0);
  for (long i = 1; i <= 1000; ++i) {
    const tessera_ref node = tessera_new(m, type);
    tessera_store(&node_of(node)->next, *list);
    node_of(node)->value = i;
    *list = node;
    tessera_poll(m);
  }
  tessera_collect(m, true);
  long sum = 0;
  for (tessera_ref node = *list; node != 0; node = tessera_load(&node_of(node)->next)) {
    sum += node_of(node)->value;
  }
  tessera_pop(m, list);
  tessera_leave(scope);
  tessera_heap_free(heap);

  if (sum != 500500) return 2;
  if (tessera_heap_new("colour=red") != NULL || tessera_last_error() != TESSERA_BAD_OPTION)
    return 3;
  return puts("ok") < 0;
}
