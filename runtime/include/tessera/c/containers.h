// The C API's strings, vectors, maps and interning tables. tessera.h includes this.
#pragma once

// NOLINTBEGIN(readability-identifier-naming): C's conventions

// Strings

tessera_ref tessera_string_new(tessera_mutator* m, const char* text, size_t size);
/// One string of two texts.
tessera_ref tessera_string_join(tessera_mutator* m, const char* text, size_t size, const char* more,
                                size_t more_size);
/// Not terminated.
const char* tessera_string_data(tessera_ref string, size_t* size);
/// Keyed by a secret of the process, so that input cannot be chosen to collide.
uint64_t tessera_hash_text(const char* text, size_t size);

// Vectors

tessera_ref tessera_vector_new(tessera_mutator* m);
size_t tessera_vector_size(tessera_ref vector);
tessera_slot* tessera_vector_at(tessera_ref vector, size_t index);
tessera_status tessera_vector_push(tessera_mutator* m, tessera_ref vector, tessera_ref value);
tessera_status tessera_vector_resize(tessera_mutator* m, tessera_ref vector, size_t size);
tessera_status tessera_vector_reserve(tessera_mutator* m, tessera_ref vector, size_t capacity);
size_t tessera_vector_capacity(tessera_ref vector);
/// Removes `count` elements, and closes the gap.
tessera_status tessera_vector_erase(tessera_ref vector, size_t index, size_t count);
/// Gives up the storage too.
tessera_status tessera_vector_clear(tessera_ref vector);

// Hash maps

typedef enum tessera_keys {
  TESSERA_BY_IDENTITY,
  TESSERA_BY_TEXT,  ///< Keys are strings.
  TESSERA_WEAKLY,   ///< By identity, and an entry goes when its key does.
} tessera_keys;
tessera_ref tessera_map_new(tessera_mutator* m, tessera_keys keys);
tessera_status tessera_map_put(tessera_mutator* m, tessera_ref map, tessera_ref key,
                               tessera_ref value);
tessera_status tessera_map_put_text(tessera_mutator* m, tessera_ref map, const char* key,
                                    size_t size, tessera_ref value);
/// These return whether there was an entry.
bool tessera_map_get(tessera_ref map, tessera_ref key, tessera_ref* value);
bool tessera_map_get_text(tessera_ref map, const char* key, size_t size, tessera_ref* value);
bool tessera_map_erase(tessera_ref map, tessera_ref key);
/// A walk from position zero meets each entry once, provided that no key is put or erased.
bool tessera_map_next(tessera_ref map, size_t* position, tessera_ref* key, tessera_ref* value);

// These four are not for a map that holds its keys weakly.
size_t tessera_map_size(tessera_ref map);
tessera_status tessera_map_clear(tessera_ref map);
tessera_status tessera_map_reserve(tessera_mutator* m, tessera_ref map, size_t size);
tessera_status tessera_map_shrink(tessera_mutator* m, tessera_ref map);

// Ordered maps. An entry is an object, and stays in its map until it is erased.

/// Negative, zero or positive, as strcmp is. It must not wait, or make a call that moves objects.
typedef int (*tessera_compare)(tessera_ref left, tessera_ref right, void* data);
/// With a null `compare`, keys are strings, in the order of their bytes.
tessera_ref tessera_ordered_new(tessera_mutator* m, tessera_compare compare, void* data);
size_t tessera_ordered_size(tessera_ref map);
tessera_status tessera_ordered_put(tessera_mutator* m, tessera_ref map, tessera_ref key,
                                   tessera_ref value);
/// Returns whether there was an entry.
bool tessera_ordered_erase(tessera_ref map, tessera_ref key);
tessera_status tessera_ordered_clear(tessera_ref map);

typedef enum tessera_bound { TESSERA_EQUAL, TESSERA_AT_LEAST, TESSERA_ABOVE } tessera_bound;
/// The first entry whose key stands so to `key`, or null.
tessera_ref tessera_ordered_find(tessera_ref map, tessera_ref key, tessera_bound bound);
/// The entry after or before `entry`, or null. For a null `entry`, the first or the last.
tessera_ref tessera_ordered_next(tessera_ref map, tessera_ref entry);
tessera_ref tessera_ordered_previous(tessera_ref map, tessera_ref entry);
tessera_ref tessera_entry_key(tessera_ref entry);
tessera_slot* tessera_entry_value(tessera_ref entry);

// Interning tables. One finds objects by what they hold, and does not keep them alive.

tessera_ref tessera_intern_table_new(tessera_mutator* m);
/// The table's one string that holds `text`, which is made if there is none.
tessera_ref tessera_intern(tessera_mutator* m, tessera_ref table, const char* text, size_t size);

/// It must not wait, or make a call that moves objects.
typedef bool (*tessera_matches)(tessera_ref object, void* data);
/// For objects of the program's own types: one that was added with `hash` and matches, or null.
tessera_ref tessera_intern_find(tessera_ref table, uint32_t hash, tessera_matches matches,
                                void* data);
/// For an object that tessera_intern_find has not found.
tessera_status tessera_intern_add(tessera_mutator* m, tessera_ref table, uint32_t hash,
                                  tessera_ref object);
// NOLINTEND(readability-identifier-naming)
