// The C API, from C. The argument is the heap's options.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tessera/tessera.h>
#include <unistd.h>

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

static void test_inline_tests(void) {
  tessera_ref* const object = tessera_push(m, new_cell(1));
  tessera_identity_hash(*object);
  shake();
  CHECK(tessera_ref_of(cell(*object)) == *object && tessera_ref_of(NULL) == 0);
  CHECK(tessera_has_type(m, *object, cell_type) && !tessera_has_type(m, *object, row_type));
  // It begins as a Cell does.
  static uintptr_t impostor;
  impostor = ((uintptr_t*)cell(*object))[-1];
  const tessera_ref others[] = {0, 8, (tessera_ref)&impostor, tessera_box(2.5), *object | 1};
  for (size_t i = 0; i < sizeof others / sizeof *others; ++i)
    CHECK(!tessera_is_object(m, others[i]) && !tessera_has_type(m, others[i], cell_type));
  CHECK(tessera_exchange(&cell(*object)->next, tessera_box_integer(-5)) == 0);
  const tessera_ref integer = tessera_exchange(&cell(*object)->next, 0);
  CHECK(tessera_is_integer(integer) && tessera_integer(integer) == -5 &&
        !tessera_is_integer(*object));
}

static void count_atomically(void* count) { __atomic_add_fetch((int*)count, 1, __ATOMIC_SEQ_CST); }

static void test_unloading(void) {
  static int unloaded;
  const size_t before = tessera_type_count();
  const tessera_type* const type = tessera_define(
      &(tessera_layout){.name = "Passing", .bytes = 8, .element_bytes = 1, .data = &unloaded});
  tessera_ref* const object = tessera_push(m, tessera_new_array(m, type, 3));
  tessera_type_release(type, count_atomically);
  shake();
  *object = tessera_grow(m, *object, 100);
  shake();
  CHECK(tessera_type_count() == before + 1 && tessera_type_of(*object) == type);
  *object = 0;
  shake();
  while (__atomic_load_n(&unloaded, __ATOMIC_SEQ_CST) == 0) tessera_poll(m);
  CHECK(tessera_type_count() == before);
}

static bool has_value(tessera_ref object, void* value) {
  return tessera_has_type(m, object, cell_type) && cell(object)->value == *(long*)value;
}

static void test_interning(void) {
  tessera_ref* const table = tessera_push(m, tessera_intern_table_new(m));
  tessera_ref* const word = tessera_push(m, tessera_intern(m, *table, "word", 4));
  tessera_ref* const kept = tessera_push(m, 0);
  for (long value = 1; value <= 2; ++value) {
    *kept = new_cell(value);
    CHECK(tessera_intern_add(m, *table, 9, *kept) == TESSERA_OK);
  }
  shake();
  const tessera_ref again = tessera_intern(m, *table, "word", 4);
  CHECK(again == *word && tessera_intern_find(*table, 9, has_value, &(long){2}) == *kept);
  CHECK(tessera_intern_find(*table, 9, has_value, &(long){1}) == 0);
  FAILS(tessera_intern_add(m, *table, 9, 0) != TESSERA_OK, TESSERA_INVALID, "only an object");
  FAILS(!tessera_intern(m, *word, "x", 1), TESSERA_INVALID, "not an interning table");
  CHECK(tessera_hash_text("ab", 2) == tessera_hash_text("abc", 2) &&
        tessera_hash_text("ab", 2) != tessera_hash_text("ba", 2));
}

static int by_value(tessera_ref left, tessera_ref right, void* sign) {
  return (int)(cell(left)->value - cell(right)->value) * *(int*)sign;
}

static long key_of(tessera_ref entry) {
  return entry != 0 ? cell(tessera_entry_key(entry))->value : -1;
}

static void test_ordered_maps(void) {
  int descending = -1;
  tessera_ref* const map = tessera_push(m, tessera_ordered_new(m, by_value, &descending));
  for (long i = 0; i < 200; ++i) {  // Each of 0, 2 ... 198, twice.
    const tessera_ref key = new_cell(i * 37 % 100 * 2);
    CHECK(tessera_ordered_put(m, *map, key, tessera_box_integer(i)) == TESSERA_OK);
  }
  shake();
  long next = 198;
  for (tessera_ref entry = 0; (entry = tessera_ordered_next(*map, entry)) != 0; next -= 2)
    CHECK(key_of(entry) == next &&
          tessera_integer(tessera_load(tessera_entry_value(entry))) >= 100);
  CHECK(next == -2 && key_of(tessera_ordered_previous(*map, 0)) == 0);
  const tessera_ref key = new_cell(50);
  CHECK(key_of(tessera_ordered_find(*map, key, TESSERA_AT_LEAST)) == 50 &&
        key_of(tessera_ordered_find(*map, key, TESSERA_ABOVE)) == 48);
  CHECK(tessera_ordered_erase(*map, key) && !tessera_ordered_erase(*map, key));
  CHECK(tessera_ordered_find(*map, key, TESSERA_EQUAL) == 0 && tessera_ordered_size(*map) == 99 &&
        key_of(tessera_ordered_find(*map, key, TESSERA_AT_LEAST)) == 48);
  CHECK(tessera_ordered_clear(*map) == TESSERA_OK && tessera_ordered_next(*map, 0) == 0);

  *map = tessera_ordered_new(m, NULL, NULL);
  for (const char* letter = "bca"; *letter != 0; ++letter) {
    const tessera_ref text = tessera_string_join(m, letter, 1, "!", 1);
    CHECK(tessera_ordered_put(m, *map, text, 0) == TESSERA_OK);
  }
  size_t size = 0;
  const tessera_ref first = tessera_entry_key(tessera_ordered_next(*map, 0));
  CHECK(memcmp(tessera_string_data(first, &size), "a!", 2) == 0 && size == 2);
  FAILS(tessera_ordered_put(m, *map, 0, 0) != TESSERA_OK, TESSERA_INVALID, "not a string");
}

static void test_container_sizes(void) {
  tessera_ref* const vector = tessera_push(m, tessera_vector_new(m));
  CHECK(tessera_vector_reserve(m, *vector, 50) == TESSERA_OK &&
        tessera_vector_capacity(*vector) >= 50);
  for (int i = 0; i < 5; ++i) tessera_vector_push(m, *vector, tessera_box_integer(i));
  CHECK(tessera_vector_erase(*vector, 1, 2) == TESSERA_OK && tessera_vector_size(*vector) == 3 &&
        tessera_integer(tessera_load(tessera_vector_at(*vector, 1))) == 3);
  FAILS(tessera_vector_erase(*vector, 2, SIZE_MAX) != TESSERA_OK, TESSERA_INVALID, "range");
  CHECK(tessera_vector_clear(*vector) == TESSERA_OK && tessera_vector_capacity(*vector) == 0);

  tessera_ref* const map = tessera_push(m, tessera_map_new(m, TESSERA_BY_TEXT));
  CHECK(tessera_map_reserve(m, *map, 1000) == TESSERA_OK);
  CHECK(tessera_map_put_text(m, *map, "key", 3, *vector) == TESSERA_OK);
  CHECK(tessera_map_shrink(m, *map) == TESSERA_OK);
  tessera_ref value = 0;
  CHECK(tessera_map_size(*map) == 1 && tessera_map_get_text(*map, "key", 3, &value) &&
        value == *vector);
  CHECK(tessera_map_clear(*map) == TESSERA_OK && tessera_map_size(*map) == 0);
  FAILS(tessera_map_clear(tessera_map_new(m, TESSERA_WEAKLY)) != TESSERA_OK, TESSERA_INVALID,
        "kind");

  const tessera_ref ephemeron = tessera_ephemeron_new(m, *map, *vector);
  CHECK(tessera_ephemeron_value_for(ephemeron, *map) == *vector &&
        tessera_ephemeron_value_for(ephemeron, *vector) == 0);
}

static void count_full_pauses(const tessera_event* event, void* count) {
  if (event->kind == TESSERA_EVENT_PAUSE && strcmp(event->cause, "explicit") == 0 &&
      event->duration_nanoseconds > 0)
    count_atomically(count);
}

static void test_telemetry(void) {
  int pauses = 0;
  tessera_subscription* const listening =
      tessera_subscription_new(heap, count_full_pauses, &pauses);
  tessera_push(m, tessera_new_array(m, bytes_type, 1 << 20));
  shake();
  tessera_begin_blocking(m);
  tessera_subscription_free(listening);
  tessera_end_blocking(m);
  CHECK(pauses >= 3);

  const tessera_census* const census = tessera_census_new(m);
  CHECK(strcmp(census->rows[0].type, "Bytes") == 0 && census->rows[0].objects == 1 &&
        census->rows[0].bytes == 16 + (1 << 20));
  tessera_census_free(census);
  const tessera_statistics* const statistics = tessera_statistics_new(heap);
  CHECK(statistics->full_collections != 0 && statistics->max_bytes == 16 << 20 &&
        statistics->pause_total_nanoseconds >= statistics->pause_max_nanoseconds &&
        statistics->pause_max_nanoseconds > 0 && statistics->phase_count == 0);
  CHECK(statistics->delays.committing_nanoseconds > 0 &&
        statistics->paced_nanoseconds >= statistics->delays.committing_nanoseconds);
  CHECK(tessera_help_until(m, 0, -1) == TESSERA_HELPED_DEADLINE);
  CHECK(tessera_help_until(m, INT64_MAX, -1) == TESSERA_HELPED_OUT_OF_WORK);
  tessera_statistics_free(statistics);

  // Whether the machine lets it count is up to the machine.
  tessera_counter_scope* const scope = tessera_counter_scope_new("task-clock");
  CHECK(scope != NULL);
  const tessera_counts* const counts = tessera_counts_new(scope);
  CHECK(counts->event_count == 1 && strcmp(counts->events[0].event, "task-clock") == 0);
  tessera_counts_free(counts);
  tessera_counter_scope_free(scope);
  FAILS(!tessera_counter_scope_new("no-such-event"), TESSERA_BAD_OPTION, "no-such-event");

  char text[1024];
  CHECK(tessera_heap_options(heap, text, sizeof text) > 0 && strstr(text, "verify=on") != NULL);
  CHECK(tessera_parse_options("tenuring=3", text, sizeof text) > 0 &&
        strstr(text, "tenuring=3") != NULL);
  FAILS(tessera_parse_options("tenuring=x", NULL, 0) == 0, TESSERA_BAD_OPTION, "tenuring");
}

static void test_numa(void) {
  const tessera_numa_statistics* const statistics = tessera_numa_statistics_new(heap);
  uint64_t copied = 0;
  for (size_t i = 0; i < statistics->node_count * statistics->node_count; ++i)
    copied += statistics->copied_bytes[i];
  CHECK(copied != 0 && tessera_place_large_on(m, statistics->nodes[0]) == TESSERA_OK);
  tessera_numa_statistics_free(statistics);
  tessera_push(m, tessera_new_array(m, bytes_type, 1 << 20));
  FAILS(tessera_place_large_on(m, 9999) != TESSERA_OK, TESSERA_INVALID, "no node 9999");
  CHECK(tessera_place_large_on(m, TESSERA_INTERLEAVED) == TESSERA_OK);

  const tessera_placement* const placement = tessera_placement_new(m);
  uint64_t placed = 0;
  for (size_t i = 0; i < placement->share_count; ++i) placed += placement->shares[i].bytes;
  CHECK(placed == 16 + (1 << 20) && placement->local_fraction <= 1);
  tessera_placement_free(placement);
}

static volatile sig_atomic_t faults;

static void on_fault(int signal, siginfo_t* info, void* context) {
  if (!tessera_handle_fault(signal, info, context)) abort();
  faults = faults + 1;
}

static void test_own_handler(void) {
  tessera_collect(m, true);  // A cycle that came later would put the heap's handler back.
  struct sigaction own = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
  struct sigaction before;
  CHECK(sigaction(SIGSEGV, &own, &before) == 0);
  for (int i = 0; i < 140000; ++i) tessera_push(m, 0);  // A fault opens the room for so many.
  CHECK(sigaction(SIGSEGV, &before, NULL) == 0);
  CHECK(faults == 1 && !tessera_handle_fault(SIGBUS, NULL, NULL));
}

static void test_a_scanned_heap(void) {
  tessera_mutator* const outer = m;
  tessera_heap* const other =
      tessera_heap_new("heap=16M,verify=on,sampling=on,sample-interval=64K,counters=task-clock");
  tessera_scope scope;
  CHECK(tessera_enter_once(other, &scope) == TESSERA_OK);
  m = scope.mutator;
  tessera_ref* const memory = tessera_scanned_new(sizeof *memory, 64);
  *memory = new_cell(4);
  tessera_root* const root = tessera_root_new(m, new_cell(5));
  tessera_root* const copy = tessera_root_copy(root);
  tessera_root_free(root);
  tessera_pin* const pin = tessera_pin_new(m, tessera_new_array(m, bytes_type, 8));
  shake();
  CHECK(cell(*memory)->value == 4 && (uintptr_t)memory % 64 == 0 &&
        !tessera_is_object(outer, *memory));
  CHECK(cell(tessera_root_get(copy))->value == 5 && tessera_pin_size(pin) == 16);
  FAILS(!tessera_scanned_new(8, 24), TESSERA_INVALID, "power of two");
  tessera_scanned_free(memory);
  tessera_root_free(copy);
  tessera_pin_free(pin);
  tessera_leave(scope);
  m = outer;

  const tessera_statistics* const statistics = tessera_statistics_new(other);
  CHECK(statistics->threads == 0 && strcmp(statistics->phases[0].phase, "mutator") == 0 &&
        strcmp(statistics->phases[0].events[0].event, "task-clock") == 0);
  tessera_statistics_free(statistics);
  char profile[4096];
  CHECK(tessera_heap_folded_profile(other, profile, sizeof profile) > 0 &&
        strstr(profile, ";Cell ") != NULL);
  tessera_heap_free(other);
}

static void test_snapshots(void) {
  const size_t slots[] = {offsetof(struct Cell, next)};
  const tessera_layout layout = {
      .name = "Link", .bytes = sizeof(struct Cell), .slots = slots, .slot_count = 1};
  FAILS(!tessera_define_named(&layout, (const char*[]){NULL}, NULL), TESSERA_INVALID, "name");
  const tessera_type* const type = tessera_define_named(&layout, (const char*[]){"onward"}, NULL);
  tessera_ref* const link = tessera_push(m, tessera_new(m, type));
  tessera_store(&cell(*link)->next, *link);

  FAILS(tessera_write_snapshot(m, NULL), TESSERA_INVALID, "null");
  FAILS(tessera_write_snapshot(m, "absent/heap"), TESSERA_SYSTEM, "No such file");
  char path[64];
  snprintf(path, sizeof path, "c-test-%d.heapsnapshot", (int)getpid());
  CHECK(tessera_write_snapshot(m, path) == TESSERA_OK);
  FILE* const file = fopen(path, "r");
  CHECK(file != NULL && remove(path) == 0);
  int names = 0;
  for (char line[256]; fgets(line, sizeof line, file) != NULL;)
    names += strstr(line, "\"Link\"") != NULL || strstr(line, "\"onward\"") != NULL;
  fclose(file);
  CHECK(names == 2);
}

int main(int argc, char** argv) {
  FAILS(!tessera_heap_new("colector=x"), TESSERA_BAD_OPTION, "colector");
  heap = tessera_heap_new(argv[argc - 1]);
  tessera_scope scope;
  CHECK(tessera_enter(heap, &scope) == TESSERA_OK);
  m = scope.mutator;
  void (*const tests[])(void) = {define_types,         test_slots,          test_arrays,
                                 test_roots,           test_longjmp,        test_references,
                                 test_containers,      test_locks,          test_inline_tests,
                                 test_unloading,       test_interning,      test_ordered_maps,
                                 test_container_sizes, test_telemetry,      test_numa,
                                 test_own_handler,     test_a_scanned_heap, test_snapshots};
  for (size_t i = 0; i < sizeof tests / sizeof *tests; ++i) {
    tessera_ref* const bottom = tessera_push(m, 0);
    tests[i]();
    tessera_pop(m, bottom);
  }
  tessera_leave(scope);
  tessera_heap_free(heap);
}
