#include "bench/embedding/c_trees.h"

#include <pthread.h>
#include <setjmp.h>

struct Tree {
  tessera_slot left;
  tessera_slot right;
};

struct Forest {
  size_t length;
  tessera_slot trees[];
};

static const tessera_type* tree_type;
static const tessera_type* forest_type;
static _Thread_local jmp_buf out_of_memory;

static void define_types(void) {
  const size_t slots[] = {offsetof(struct Tree, left), offsetof(struct Tree, right)};
  tree_type = tessera_define(&(tessera_layout){
      .name = "Tree", .bytes = sizeof(struct Tree), .slots = slots, .slot_count = 2});
  forest_type = tessera_define(&(tessera_layout){.name = "Forest",
                                                 .bytes = offsetof(struct Forest, trees),
                                                 .element_bytes = sizeof(tessera_slot),
                                                 .element_slots = slots,
                                                 .element_slot_count = 1});
}

const tessera_type* c_tree_type(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, define_types);
  return tree_type;
}

tessera_ref c_forest_new(tessera_mutator* m, size_t length) {
  return c_tree_type() != NULL ? tessera_new_array(m, forest_type, length) : 0;
}

static inline tessera_ref make_tree(tessera_mutator* m, tessera_ref left, tessera_ref right) {
  const tessera_ref object = tessera_new_raw(m, tree_type);
  if (object == 0) longjmp(out_of_memory, 1);
  struct Tree* const tree = tessera_data(object);
  tessera_init(&tree->left, left);
  tessera_init(&tree->right, right);
  return object;
}

static inline tessera_ref build(tessera_mutator* m, int depth) {
  if (depth == 0) return make_tree(m, 0, 0);
  const tessera_ref first = build(m, depth - 1);
  return make_tree(m, first, build(m, depth - 1));
}

static inline int count(tessera_ref object) {
  struct Tree* const tree = tessera_data(object);
  const tessera_ref first = tessera_load(&tree->left);
  return first != 0 ? 1 + count(first) + count(tessera_load(&tree->right)) : 1;
}

__attribute__((noinline)) static int64_t step(tessera_mutator* m, tessera_ref forest,
                                              ptrdiff_t index) {
  tessera_poll(m);
  const tessera_ref tree = build(m, 10);
  if (index < 0) return count(tree);
  tessera_slot* const slot = &((struct Forest*)tessera_data(forest))->trees[index];
  const tessera_ref replaced = tessera_load(slot);
  tessera_store(slot, tree);
  return replaced != 0 ? count(tree) + count(replaced) + index : 0;
}

int64_t c_trees_step(tessera_mutator* m, tessera_ref forest, ptrdiff_t index) {
  if (setjmp(out_of_memory) == 0) return step(m, forest, index);
  return -1;
}
