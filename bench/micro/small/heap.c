// What plain.cpp does, in C and in a default heap.
#include <signal.h>
#include <tessera/tessera.h>

typedef struct {
  tessera_slot next;
  long value;
} Node;

static Node* node_of(tessera_ref object) { return tessera_data(object); }

int main(int argc, char** argv) {
  (void)argv;
  tessera_heap* heap = tessera_heap_new("");
  tessera_scope scope;
  if (heap == NULL || tessera_enter(heap, &scope) != TESSERA_OK) return 2;
  const size_t slots[] = {offsetof(Node, next)};
  const tessera_type* type = tessera_define(
      &(tessera_layout){.name = "Node", .bytes = sizeof(Node), .slots = slots, .slot_count = 1});
  tessera_ref* list = tessera_push(scope.mutator, 0);
  for (long i = 1; i <= 100; ++i) {
    const tessera_ref node = tessera_new(scope.mutator, type);
    if (node == 0) return 2;
    tessera_store(&node_of(node)->next, *list);
    node_of(node)->value = i;
    *list = node;
  }
  if (argc > 1) raise(SIGSTOP);
  const long last = node_of(*list)->value;
  tessera_pop(scope.mutator, list);
  tessera_leave(scope);
  tessera_heap_free(heap);
  return last == 100 ? 0 : 1;
}
