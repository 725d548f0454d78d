// Ordinary C, with no locals pushed. The argument is the heap's options.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tessera/tessera.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define NOINLINE __attribute__((noinline))

static void check(bool holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, text);
  abort();
}

struct Pair {
  tessera_slot left;
  tessera_slot right;
  long value;
};

struct Numbers {
  size_t length;
  long items[];
};

static tessera_mutator* m;
static const tessera_type* pair_type;
static const tessera_type* numbers_type;

static struct Pair* pair(tessera_ref object) { return tessera_data(object); }

static tessera_ref new_pair(tessera_ref left, tessera_ref right, long value) {
  const tessera_ref object = tessera_new(m, pair_type);
  tessera_store(&pair(object)->left, left);
  tessera_store(&pair(object)->right, right);
  pair(object)->value = value;
  return object;
}

NOINLINE static long* new_numbers(size_t length, long first) {
  struct Numbers* const numbers = tessera_data(tessera_new_array(m, numbers_type, length));
  for (size_t i = 0; i < length; ++i) numbers->items[i] = first + (long)i;
  return numbers->items;
}

/// Takes what is live through every kind of collection, and reuses the memory in between.
NOINLINE static void shake(void) {
  for (int round = 0; round < 3; ++round) {
    tessera_collect(m, round == 2);
    for (int i = 0; i < 30; ++i) new_numbers(2000, -1000000);
  }
}

static tessera_ref tree(int depth) {
  return depth == 0 ? 0 : new_pair(tree(depth - 1), tree(depth - 1), depth);
}

static bool is_tree(tessera_ref object, int depth) {
  if (object == 0) return depth == 0;
  return pair(object)->value == depth && is_tree(tessera_load(&pair(object)->left), depth - 1) &&
         is_tree(tessera_load(&pair(object)->right), depth - 1);
}

static void test_arguments_and_variables(void) {
  const tessera_ref whole = tree(7);
  shake();
  CHECK(is_tree(whole, 7));
}

static void test_a_pointer_to_a_struct(void) {
  struct Pair* const holder = pair(new_pair(0, 0, 1));
  shake();
  tessera_store(&holder->left, tree(3));
  ++holder->value;
  shake();
  CHECK(holder->value == 2 && is_tree(tessera_load(&holder->left), 3));
}

NOINLINE static long* middle_of_new_numbers(size_t half) { return new_numbers(2 * half, 0) + half; }

static void test_the_middle_of_an_array(void) {
  for (size_t half = 2; half < 200000; half *= 40) {
    const long* volatile const middle = middle_of_new_numbers(half);
    shake();
    new_numbers(2 * half, -1000000);
    CHECK(*(middle - half) == 0 && middle[half - 1] == 2 * (long)half - 1);
  }
}

static void test_text_across_blocking(void) {
  size_t size = 0;
  const char* const text = tessera_string_data(tessera_string_new(m, "in place", 8), &size);
  shake();
  tessera_begin_blocking(m);
  CHECK(size == 8 && memcmp(text, "in place", 8) == 0);
  tessera_end_blocking(m);
}

static void test_one_address(void) {
  const tessera_ref held = new_pair(0, 0, 1);
  const tessera_ref holder = new_pair(held, 0, 2);
  const tessera_ref weak = tessera_weak_new(m, held);
  tessera_root* const root = tessera_root_new(m, held);
  for (int round = 0; round < 2; ++round) {
    shake();
    CHECK(tessera_load(&pair(holder)->left) == held && tessera_root_get(root) == held &&
          tessera_referent(weak) == held);
  }
  tessera_root_free(root);
}

static void test_longjmp(void) {
  static jmp_buf handler;
  const volatile tessera_ref kept = tree(2);
  if (setjmp(handler) == 0) {
    shake();
    longjmp(handler, 1);
  }
  shake();
  CHECK(is_tree(kept, 2));
}

int main(int argc, char** argv) {
  const size_t slots[] = {offsetof(struct Pair, left), offsetof(struct Pair, right)};
  pair_type = tessera_define(&(tessera_layout){
      .name = "Pair", .bytes = sizeof(struct Pair), .slots = slots, .slot_count = 2});
  numbers_type = tessera_define(&(tessera_layout){
      .name = "Numbers", .bytes = sizeof(struct Numbers), .element_bytes = sizeof(long)});
  tessera_heap* const heap = tessera_heap_new(argv[argc - 1]);
  tessera_scope scope;
  CHECK(tessera_enter(heap, &scope) == TESSERA_OK);
  m = scope.mutator;
  test_arguments_and_variables();
  test_a_pointer_to_a_struct();
  test_the_middle_of_an_array();
  test_text_across_blocking();
  test_one_address();
  test_longjmp();
  tessera_leave(scope);
  tessera_heap_free(heap);
}
