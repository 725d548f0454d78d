// The C API's strings, vectors and maps.
#include "runtime/api/c/boundary.hpp"
#include "tessera/hash_map.hpp"
#include "tessera/vector.hpp"
#include "tessera/weak_map.hpp"

namespace tessera::c {
namespace {

using Values = Vector<Field<Value>>;
using IdentityMap = HashMap<Field<Value>, Field<Value>>;
using TextMap = HashMap<Field<String>, Field<Value>>;
using WeakKeyedMap = WeakMap<Value, Value>;

Ref<Values> vector_at(tessera_ref word) { return object<Values>(word, "not a vector"); }
std::string_view text_at(tessera_ref word) { return object<String>(word, "not a string")->view(); }
Ref<TextMap> text_map_at(tessera_ref word) {
  return object<TextMap>(word, "not a map, or not one of this kind");
}

/// Calls `visit` with the map, which holds its keys strongly.
template <class Visit>
auto with_strong_map(tessera_ref word, Visit visit) {
  if (const auto held = value(word).as<IdentityMap>()) return visit(held);
  return visit(text_map_at(word));
}

template <class Entry>
bool give_value(const Entry* entry, tessera_ref* result) {
  if (entry != nullptr) *result = Raw::word(entry->value);
  return entry != nullptr;
}

template <class Entry>
bool give_entry(const Entry* entry, tessera_ref* key, tessera_ref* result) {
  if (entry != nullptr) *key = Raw::word(entry->key());
  return give_value(entry, result);
}

}  // namespace
}  // namespace tessera::c

using namespace tessera;

tessera_ref tessera_string_new(tessera_mutator* m, const char* text, size_t size) {
  return c::with_mutator(m, [&](Mutator& mutator) {
    return c::Raw::word(String::make(mutator, {text, size}));
  });
}

tessera_ref tessera_string_join(tessera_mutator* m, const char* text, size_t size, const char* more,
                                size_t more_size) {
  return c::in_library(m, [&](Mutator& mutator) {
    return c::Raw::word(String::make(mutator, {text, size}, {more, more_size}));
  });
}

uint64_t tessera_hash_text(const char* text, size_t size) {
  const os::InLibrary inside;
  return abi::hash_bytes({text, size});
}

const char* tessera_string_data(tessera_ref string, size_t* size) {
  *size = 0;
  return c::guarded([&] {
    const std::string_view text = c::text_at(string);
    *size = text.size();
    return text.data();
  });
}

tessera_ref tessera_vector_new(tessera_mutator* m) {
  return c::with_mutator(m,
                         [](Mutator& mutator) { return c::Raw::word(mutator.make<c::Values>()); });
}

size_t tessera_vector_size(tessera_ref vector) {
  return c::guarded([&] { return c::vector_at(vector)->size(); });
}

tessera_slot* tessera_vector_at(tessera_ref vector, size_t index) {
  return c::guarded([&] {
    const c::Values& values = *c::vector_at(vector);
    c::require(index < values.size(), "vector index out of range");
    return reinterpret_cast<tessera_slot*>(&values[index]);
  });
}

tessera_status tessera_vector_push(tessera_mutator* m, tessera_ref vector, tessera_ref value) {
  return c::with_mutator(m, [&](Mutator& mutator) {
    c::Values::push_back(mutator, Local<c::Values>(mutator, c::vector_at(vector)), c::value(value));
  });
}

tessera_status tessera_vector_resize(tessera_mutator* m, tessera_ref vector, size_t size) {
  return c::with_mutator(m, [&](Mutator& mutator) {
    c::Values::resize(mutator, Local<c::Values>(mutator, c::vector_at(vector)), size);
  });
}

tessera_status tessera_vector_reserve(tessera_mutator* m, tessera_ref vector, size_t capacity) {
  return c::in_library(m, [&](Mutator& mutator) {
    c::Values::reserve(mutator, Local<c::Values>(mutator, c::vector_at(vector)), capacity);
  });
}

size_t tessera_vector_capacity(tessera_ref vector) {
  return c::in_library([&] { return c::vector_at(vector)->capacity(); });
}

tessera_status tessera_vector_erase(tessera_ref vector, size_t index, size_t count) {
  return c::in_library([&] {
    c::Values& values = *c::vector_at(vector);
    c::require(index <= values.size() && count <= values.size() - index,
               "vector index out of range");
    if (count != 0) values.erase(values.begin() + index, values.begin() + index + count);
  });
}

tessera_status tessera_vector_clear(tessera_ref vector) {
  return c::in_library([&] { c::vector_at(vector)->clear(); });
}

tessera_ref tessera_map_new(tessera_mutator* m, tessera_keys keys) {
  return c::with_mutator(m, [&](Mutator& mutator) {
    if (keys == TESSERA_BY_IDENTITY) return c::Raw::word(mutator.make<c::IdentityMap>());
    if (keys == TESSERA_BY_TEXT) return c::Raw::word(mutator.make<c::TextMap>());
    c::require(keys == TESSERA_WEAKLY, "no such kind of keys");
    return c::Raw::word(mutator.make<c::WeakKeyedMap>());
  });
}

tessera_status tessera_map_put(tessera_mutator* m, tessera_ref map, tessera_ref key,
                               tessera_ref value) {
  return c::with_mutator(m, [&](Mutator& mutator) {
    if (const Local<c::IdentityMap> held(mutator, c::value(map).as<c::IdentityMap>()); held) {
      c::IdentityMap::put(mutator, held, c::value(key), c::value(value));
    } else if (const Local<c::WeakKeyedMap> weak(mutator, c::value(map).as<c::WeakKeyedMap>());
               weak) {
      c::WeakKeyedMap::put(mutator, weak, c::value(key), c::value(value));
    } else {
      c::TextMap::put(mutator, Local<c::TextMap>(mutator, c::text_map_at(map)), c::text_at(key),
                      c::value(value));
    }
  });
}

tessera_status tessera_map_put_text(tessera_mutator* m, tessera_ref map, const char* key,
                                    size_t size, tessera_ref value) {
  return c::in_library(m, [&](Mutator& mutator) {
    c::TextMap::put(mutator, Local<c::TextMap>(mutator, c::text_map_at(map)),
                    std::string_view(key, size), c::value(value));
  });
}

bool tessera_map_get(tessera_ref map, tessera_ref key, tessera_ref* value) {
  return c::guarded([&] {
    if (const auto held = c::value(map).as<c::IdentityMap>())
      return c::give_value(held->find(c::value(key)), value);
    const auto weak = c::value(map).as<c::WeakKeyedMap>();
    if (!weak) return c::give_value(c::text_map_at(map)->find(c::text_at(key)), value);
    if (!weak->contains(c::value(key))) return false;
    *value = c::Raw::word(weak->get(c::value(key)));
    return true;
  });
}

bool tessera_map_get_text(tessera_ref map, const char* key, size_t size, tessera_ref* value) {
  return c::guarded(
      [&] { return c::give_value(c::text_map_at(map)->find(std::string_view(key, size)), value); });
}

bool tessera_map_erase(tessera_ref map, tessera_ref key) {
  return c::guarded([&] {
    if (const auto held = c::value(map).as<c::IdentityMap>()) return held->erase(c::value(key));
    if (const auto weak = c::value(map).as<c::WeakKeyedMap>()) return weak->erase(c::value(key));
    return c::text_map_at(map)->erase(c::text_at(key));
  });
}

bool tessera_map_next(tessera_ref map, size_t* position, tessera_ref* key, tessera_ref* value) {
  return c::guarded([&] {
    if (const auto held = c::value(map).as<c::IdentityMap>())
      return c::give_entry(held->next(*position), key, value);
    const auto weak = c::value(map).as<c::WeakKeyedMap>();
    if (!weak) return c::give_entry(c::text_map_at(map)->next(*position), key, value);
    const auto entry = weak->next(*position);
    if (!entry) return false;
    *key = c::Raw::word(entry->key());
    *value = c::Raw::word(entry->value());
    return true;
  });
}

size_t tessera_map_size(tessera_ref map) {
  return c::in_library(
      [&] { return c::with_strong_map(map, [](auto held) { return held->size(); }); });
}

tessera_status tessera_map_clear(tessera_ref map) {
  return c::in_library([&] { c::with_strong_map(map, [](auto held) { held->clear(); }); });
}

tessera_status tessera_map_reserve(tessera_mutator* m, tessera_ref map, size_t size) {
  return c::in_library(m, [&](Mutator& mutator) {
    c::with_strong_map(map, [&]<class Map>(Ref<Map> held) {
      Map::reserve(mutator, Local<Map>(mutator, held), size);
    });
  });
}

tessera_status tessera_map_shrink(tessera_mutator* m, tessera_ref map) {
  return c::in_library(m, [&](Mutator& mutator) {
    c::with_strong_map(map, [&]<class Map>(Ref<Map> held) {
      Map::shrink_to_fit(mutator, Local<Map>(mutator, held));
    });
  });
}
