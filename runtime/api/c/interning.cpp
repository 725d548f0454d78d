// The C API's interning tables.
#include "runtime/api/c/boundary.hpp"
#include "tessera/intern_table.hpp"

namespace tessera::c {
namespace {

using Interned = InternTable<Value>;

Ref<Interned> table_at(tessera_ref word) {
  return object<Interned>(word, "not an interning table");
}

}  // namespace
}  // namespace tessera::c

using namespace tessera;

tessera_ref tessera_intern_table_new(tessera_mutator* m) {
  return c::in_library(m,
                       [](Mutator& mutator) { return c::Raw::word(mutator.make<c::Interned>()); });
}

tessera_ref tessera_intern(tessera_mutator* m, tessera_ref table, const char* text, size_t size) {
  return c::in_library(m, [&](Mutator& mutator) {
    const Local<c::Interned> held(mutator, c::table_at(table));
    return c::Raw::word(c::Interned::intern(mutator, held, {text, size}));
  });
}

tessera_ref tessera_intern_find(tessera_ref table, uint32_t hash, tessera_matches matches,
                                void* data) {
  return c::in_library([&] {
    c::require(matches != nullptr, "the function that matches is null");
    return c::Raw::word(c::table_at(table)->find(
        hash, [&](Ref<Value> object) { return matches(c::Raw::word(object), data); }));
  });
}

tessera_status tessera_intern_add(tessera_mutator* m, tessera_ref table, uint32_t hash,
                                  tessera_ref object) {
  return c::in_library(m, [&](Mutator& mutator) {
    c::require(tessera_is_object(m, object), "only an object can be interned");
    c::Interned::add(mutator, Local<c::Interned>(mutator, c::table_at(table)), hash,
                     c::value(object));
  });
}
