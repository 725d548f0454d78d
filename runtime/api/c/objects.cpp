// The C API's types, arrays and roots.
#include <bit>
#include "runtime/api/c/boundary.hpp"
#include "runtime/objects/object.hpp"
#include "tessera/fiber.hpp"
#include "tessera/identity.hpp"

using namespace tessera;

const tessera_type* tessera_define(const tessera_layout* layout) {
  return tessera_define_named(layout, nullptr, nullptr);
}

const tessera_type* tessera_define_named(const tessera_layout* layout,
                                         const char* const* slot_names,
                                         const char* const* element_slot_names) {
  const auto views_of = [](const char* const* names, std::size_t count) {
    std::vector<std::string_view> views;
    for (const char* name : std::span(names, names != nullptr ? count : 0)) {
      c::require(name != nullptr, "a slot's name is null");
      views.emplace_back(name);
    }
    return views;
  };
  return c::guarded([&] {
    c::require(layout != nullptr && layout->name != nullptr, "a layout needs a name");
    c::require((layout->slots != nullptr || layout->slot_count == 0) &&
                   (layout->element_slots != nullptr || layout->element_slot_count == 0),
               "a layout counts slots that it does not list");
    return reinterpret_cast<const tessera_type*>(
        &DynamicType::define({layout->name,
                              layout->bytes,
                              {layout->slots, layout->slot_count},
                              layout->element_bytes,
                              {layout->element_slots, layout->element_slot_count},
                              reinterpret_cast<const DynamicType*>(layout->base),
                              layout->data,
                              views_of(slot_names, layout->slot_count),
                              views_of(element_slot_names, layout->element_slot_count)}));
  });
}

void tessera_type_release(const tessera_type* type, void (*on_unload)(void* data)) {
  if (type != nullptr) c::type(type).release(on_unload);
}

size_t tessera_type_count() { return DynamicType::count(); }

void* tessera_type_data(const tessera_type* type) {
  return c::guarded([&] { return c::type(type).data(); });
}

const tessera_type* tessera_type_of(tessera_ref value) {
  return reinterpret_cast<const tessera_type*>(abi::dynamic_type_of(value));
}

bool tessera_is_a(tessera_ref value, const tessera_type* type) {
  return c::guarded([&] { return abi::has_type(value, c::type(type).key()); });
}

tessera_status tessera_copy(tessera_mutator* m, tessera_ref from, size_t from_index, tessera_ref to,
                            size_t to_index, size_t count) {
  return c::guarded([&] {
    const runtime::Geometry& geometry = runtime::Runtime::of(c::thread(m)).space.geometry;
    c::require(geometry.is_reference(from) && geometry.is_reference(to),
               "copying needs two objects");
    abi::copy_elements(c::block(m), from, from_index, to, to_index, count);
  });
}

tessera_ref tessera_grow(tessera_mutator* m, tessera_ref array, size_t length) {
  return c::with_mutator(m, [&](Mutator& mutator) {
    const DynamicType* const type = abi::dynamic_type_of(array);
    c::require(type != nullptr && reinterpret_cast<const tessera_type*>(type)->element_bytes != 0,
               "only an object with a tail can grow");
    const Local<DynamicObject> from(mutator, c::Raw::ref<DynamicObject>(array));
    const auto before = from->at<std::size_t>(0);
    if (length <= before || abi::extend_array(array, length)) return c::Raw::word(from);

    const Local<DynamicObject> to(mutator, DynamicObject::make(mutator, *type, length));
    const runtime::Type& layout = runtime::type_of(runtime::Header(type->key().header));
    for (std::size_t at = barriers::word_bytes; at + barriers::word_bytes < layout.fixed_bytes;
         at += barriers::word_bytes) {
      if (std::ranges::binary_search(layout.details->slots, at + barriers::word_bytes)) {
        to->at(at) = from->at(at);
      } else {
        std::memcpy(&to->at<std::byte>(at), &from->at<std::byte>(at), barriers::word_bytes);
      }
    }
    abi::copy_elements(c::block(m), c::Raw::word(from), 0, c::Raw::word(to), 0, before);
    return c::Raw::word(to);
  });
}

uint32_t tessera_identity_hash(tessera_ref value) { return identity_hash(c::value(value)); }

tessera_root* tessera_root_new(tessera_mutator* m, tessera_ref value) {
  c::thread(m);
  return c::guarded([&] {
    barriers::Word* const slot = abi::acquire_root();
    abi::store_root(slot, value);
    return reinterpret_cast<tessera_root*>(slot);
  });
}

tessera_root* tessera_root_copy(tessera_root* root) {
  return c::in_library([&] {
    c::require(root != nullptr, "the root is null");
    return reinterpret_cast<tessera_root*>(
        abi::copy_root(reinterpret_cast<barriers::Word*>(root), nullptr));
  });
}

void tessera_root_set(tessera_root* root, tessera_ref value) {
  abi::store_root(reinterpret_cast<barriers::Word*>(root), value);
}

void tessera_root_free(tessera_root* root) {
  if (root != nullptr) abi::release_root(reinterpret_cast<barriers::Word*>(root));
}

struct tessera_pin : abi::Pinned {};  // NOLINT(readability-identifier-naming)

tessera_pin* tessera_pin_new(tessera_mutator* m, tessera_ref object) {
  return c::guarded([&] {
    c::require(runtime::Runtime::of(c::thread(m)).space.geometry.is_reference(object),
               "only an object can be pinned");
    const runtime::Object pinned{runtime::Address(object)};
    c::require(!pinned.has_slots(), "an object with slots cannot be pinned");
    return new tessera_pin{
        abi::pin(c::block(m), object, barriers::word_bytes, pinned.bytes - barriers::word_bytes)};
  });
}

void* tessera_pin_data(const tessera_pin* pin) { return pin->bytes.data(); }

size_t tessera_pin_size(const tessera_pin* pin) { return pin->bytes.size(); }

void tessera_pin_free(tessera_pin* pin) {
  if (pin != nullptr) abi::unpin(*pin);
  delete pin;
}

struct tessera_fiber_stack : FiberStack {};  // NOLINT(readability-identifier-naming)

tessera_fiber_stack* tessera_fiber_stack_new(const void* stack, size_t bytes) {
  return c::guarded([&] { return new tessera_fiber_stack{{stack, bytes}}; });
}

void tessera_fiber_stack_free(tessera_fiber_stack* stack) { delete stack; }

void* tessera_scanned_new(size_t bytes, size_t alignment) {
  return c::in_library([&] {
    c::require(std::has_single_bit(alignment), "an alignment must be a power of two");
    return abi::allocate_scanned(bytes, alignment);
  });
}

void tessera_scanned_free(void* memory) {
  const os::InLibrary inside;
  abi::free_scanned(memory);
}

tessera_status tessera_add_root_callback(tessera_mutator* m, tessera_root_callback callback,
                                         void* data) {
  return c::guarded([&] {
    c::require(callback != nullptr, "the root callback is null");
    abi::add_root_callback(c::block(m), callback, data);
  });
}

void tessera_remove_root_callback(tessera_mutator* m, tessera_root_callback callback, void* data) {
  abi::remove_root_callback(c::block(m), callback, data);
}
