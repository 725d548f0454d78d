// The C API, from C. The argument is the heap's options.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tessera/tessera.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define FAILS(call, status, cause) \
  CHECK((call) && tessera_last_error() == (status) && strstr(tessera_last_message(), cause) != NULL)

static void check(bool holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s (last error: %s)\n", line, text, tessera_last_message());
  abort();
}

struct Cell {
  tessera_slot next;
  long value;
  tessera_variant_slot variant;
};

struct Row {
  size_t length;
  tessera_slot title;
  tessera_slot items[];
};

static tessera_heap* heap;
static tessera_mutator* m;
static const tessera_type* cell_type;
static const tessera_type* row_type;
static const tessera_type* bytes_type;

static struct Cell* cell(tessera_ref object) { return tessera_data(object); }
static struct Row* row(tessera_ref object) { return tessera_data(object); }

static tessera_ref new_cell(long value) {
  const tessera_ref object = tessera_new(m, cell_type);
  cell(object)->value = value;
  return object;
}

static void shake(void) {
  for (int round = 0; round < 3; ++round) {
    tessera_collect(m, round == 2);
    for (int i = 0; i < 20000; ++i) new_cell(-1);
    tessera_poll(m);
  }
}

static void define_types(void) {
  const size_t cell_slots[] = {offsetof(struct Cell, next), offsetof(struct Cell, variant)};
  const size_t title[] = {offsetof(struct Row, title)};
  cell_type = tessera_define(&(tessera_layout){.name = "Cell",
                                               .bytes = sizeof(struct Cell),
                                               .slots = cell_slots,
                                               .slot_count = 2,
                                               .data = &heap});
  row_type = tessera_define(&(tessera_layout){.name = "Row",
                                              .bytes = offsetof(struct Row, items),
                                              .slots = title,
                                              .slot_count = 1,
                                              .element_bytes = sizeof(tessera_slot),
                                              .element_slots = cell_slots,
                                              .element_slot_count = 1});
  bytes_type = tessera_define(
      &(tessera_layout){.name = "Bytes", .bytes = sizeof(size_t), .element_bytes = 1});
  FAILS(!tessera_define(
            &(tessera_layout){.name = "Short", .bytes = 8, .slots = title, .slot_count = 1}),
        TESSERA_INVALID, "Short");
}

static void test_slots(void) {
  tessera_ref* const first = tessera_push(m, new_cell(1));
  shake();
  tessera_ref young = new_cell(2);
  tessera_store(&cell(*first)->next, young);
  young = new_cell(3);
  tessera_store_variant(&cell(*first)->variant, (tessera_variant){9, true, young});
  shake();
  const tessera_variant variant = tessera_load_variant(&cell(*first)->variant);
  CHECK(variant.tag == 9 && variant.is_object && cell(variant.payload)->value == 3);
  tessera_ref expected = 0;
  CHECK(!tessera_compare_exchange(&cell(*first)->next, &expected, 0) && cell(expected)->value == 2);
  CHECK(tessera_compare_exchange(&cell(*first)->next, &expected, tessera_box(1.5)));
  const uint32_t hash = tessera_identity_hash(*first);
  shake();
  const tessera_ref boxed = tessera_atomic_load(&cell(*first)->next);
  CHECK(tessera_is_number(boxed) && tessera_number(boxed) == 1.5 && !tessera_is_number(*first));
  CHECK(tessera_identity_hash(*first) == hash && tessera_is_a(*first, cell_type) &&
        !tessera_is_a(boxed, cell_type));
  CHECK(tessera_type_data(tessera_type_of(*first)) == &heap &&
        tessera_type_of((tessera_ref)&heap) == NULL);
}

static void test_arrays(void) {
  tessera_ref* const array = tessera_push(m, tessera_new_array(m, row_type, 4));
  const tessera_ref title = new_cell(7);
  tessera_store(&row(*array)->title, title);
  tessera_store(&row(*array)->items[0], title);
  for (size_t length = 8; length < 500000; length *= 4) {
    *array = tessera_grow(m, *array, length);
    CHECK(tessera_copy(m, *array, 0, *array, length - 2, 2) == TESSERA_OK);
    shake();
    CHECK(row(*array)->length == length && tessera_load(&row(*array)->items[length - 1]) == 0);
    CHECK(tessera_load(&row(*array)->items[length - 2]) == tessera_load(&row(*array)->title));
  }
  CHECK(cell(tessera_load(&row(*array)->title))->value == 7);
  FAILS(tessera_copy(m, *array, SIZE_MAX, *array, 0, 2) != TESSERA_OK, TESSERA_INVALID, "index");
  FAILS(!tessera_new_array(m, row_type, SIZE_MAX), TESSERA_OUT_OF_MEMORY, "Row");
  FAILS(!tessera_new_raw(m, row_type), TESSERA_INVALID, "no tail");
  FAILS(!tessera_pin_new(m, *array), TESSERA_INVALID, "slots");

  tessera_pin* const pin = tessera_pin_new(m, tessera_new_array(m, bytes_type, 5));
  shake();
  tessera_begin_blocking(m);
  CHECK(tessera_current() == NULL && *(size_t*)tessera_pin_data(pin) == 5);
  tessera_end_blocking(m);
  tessera_pin_free(pin);
}

static void list_stack(void* stack, tessera_visit_roots visit, void* visitor) {
  visit(visitor, stack, 1);
}

static void test_roots(void) {
  tessera_ref stack = new_cell(1);
  CHECK(tessera_add_root_callback(m, list_stack, &stack) == TESSERA_OK);
  tessera_root* const root = tessera_root_new(m, 0);
  tessera_root_set(root, new_cell(2));
  shake();
  CHECK(cell(stack)->value == 1 && cell(tessera_root_get(root))->value == 2);
  tessera_remove_root_callback(m, list_stack, &stack);
  tessera_root_free(root);
}

static void test_longjmp(void) {
  static jmp_buf handler;
  tessera_ref* const weak = tessera_push(m, 0);
  const tessera_checkpoint checkpoint = tessera_save(m);
  if (setjmp(handler) == 0) {
    *weak = tessera_weak_new(m, *tessera_push(m, new_cell(1)));
    CHECK(tessera_begin_no_move(m, 1024) == TESSERA_OK);
    longjmp(handler, 1);
  }
  tessera_unwind(m, checkpoint);
  shake();
  CHECK(tessera_referent(*weak) == 0);
}

static void add_value(tessera_mutator* thread, tessera_ref* object, void* sum) {
  tessera_collect(thread, true);
  *(long*)sum += cell(*object)->value;
}
static void add_hundred(void* sum) { *(long*)sum += 100; }

static void test_references(void) {
  long sum = 0;
  tessera_ref* const key = tessera_push(m, new_cell(1));
  const tessera_ref value = new_cell(2);
  tessera_ref* const ephemeron = tessera_push(m, tessera_ephemeron_new(m, *key, value));
  tessera_ref* const soft = tessera_push(m, tessera_soft_new(m, new_cell(3)));
  tessera_ref* const native = tessera_push(m, tessera_native_new(m, &sum, add_hundred, 1234));
  CHECK(tessera_add_finalizer(m, *key, add_value, &sum) == TESSERA_OK);
  CHECK(tessera_add_phantom(m, *key, add_hundred, &sum) == TESSERA_OK);
  tessera_native_memory* const memory = tessera_native_memory_new(m, 1);
  shake();
  char metrics[8192];
  CHECK(tessera_heap_metrics(heap, metrics, sizeof metrics) > 0 &&
        strstr(metrics, "tessera_native_bytes 1235\n") != NULL);
  CHECK(tessera_referent(*ephemeron) == *key &&
        cell(tessera_ephemeron_value(*ephemeron))->value == 2);
  CHECK(cell(tessera_referent(*soft))->value == 3 && tessera_native_get(*native) == &sum);
  FAILS(!tessera_referent(*key), TESSERA_INVALID, "not a weak");
  tessera_native_memory_free(memory);
  *key = *native = 0;
  for (int round = 0; round < 2; ++round) {
    shake();
    tessera_run_cleanups(m, 0);
  }
  CHECK(sum == 201 && tessera_ephemeron_value(*ephemeron) == 0);
}

static void test_containers(void) {
  tessera_ref* const vector = tessera_push(m, tessera_vector_new(m));
  tessera_ref* const key = tessera_push(m, tessera_string_new(m, "key", 3));
  for (tessera_keys keys = TESSERA_BY_IDENTITY; keys <= TESSERA_WEAKLY; ++keys) {
    tessera_ref* const map = tessera_push(m, tessera_map_new(m, keys));
    CHECK(tessera_vector_push(m, *vector, *map) == TESSERA_OK);
    const tessera_ref value = new_cell(keys);
    CHECK(tessera_map_put(m, *map, *key, value) == TESSERA_OK);
    tessera_pop(m, map);
  }
  shake();
  CHECK(tessera_vector_size(*vector) == 3);
  for (size_t i = 0; i < 3; ++i) {
    const tessera_ref map = tessera_load(tessera_vector_at(*vector, i));
    tessera_ref found = 0;
    tessera_ref value = 0;
    size_t position = 0;
    size_t size = 0;
    CHECK(tessera_map_get_text(map, "key", 3, &value) == (i == TESSERA_BY_TEXT));
    CHECK(tessera_map_next(map, &position, &found, &value) &&
          memcmp(tessera_string_data(found, &size), "key", 3) == 0 && size == 3);
    CHECK(tessera_map_get(map, *key, &found) && found == value && cell(value)->value == (long)i);
    CHECK(tessera_map_erase(map, *key) && !tessera_map_get(map, *key, &found));
  }
  CHECK(tessera_vector_resize(m, *vector, 1) == TESSERA_OK);
  FAILS(!tessera_vector_at(*vector, 1), TESSERA_INVALID, "out of range");
  FAILS(tessera_map_put(m, *vector, *key, 0) != TESSERA_OK, TESSERA_INVALID, "not a map");
}

static void test_locks(void) {
  tessera_mutex* const mutex = tessera_mutex_new();
  tessera_condition* const condition = tessera_condition_new();
  tessera_mutex_lock(m, mutex);
  tessera_condition_notify(condition, true);
  while (tessera_condition_wait(m, condition, mutex, 1000)) {
  }
  CHECK(!tessera_mutex_try_lock(mutex));
  tessera_mutex_unlock(mutex);
  tessera_condition_free(condition);
  tessera_mutex_free(mutex);
}

int main(int argc, char** argv) {
  FAILS(!tessera_heap_new("colector=x"), TESSERA_BAD_OPTION, "colector");
  heap = tessera_heap_new(argv[argc - 1]);
  tessera_scope scope;
  CHECK(tessera_enter(heap, &scope) == TESSERA_OK);
  m = scope.mutator;
  void (*const tests[])(void) = {define_types, test_slots,      test_arrays,     test_roots,
                                 test_longjmp, test_references, test_containers, test_locks};
  for (size_t i = 0; i < sizeof tests / sizeof *tests; ++i) {
    tessera_ref* const bottom = tessera_push(m, 0);
    tests[i]();
    tessera_pop(m, bottom);
  }
  tessera_leave(scope);
  tessera_heap_free(heap);
}
