// The C API's weak references, cleanups and native memory.
#include "runtime/api/c/boundary.hpp"
#include "tessera/cleanup.hpp"
#include "tessera/weak.hpp"

namespace tessera::c {
namespace {

class Finalizer final : public abi::Cleanup {
 public:
  Finalizer(tessera_finalizer action, void* data, bool on_page) : action_(action), data_(data) {
    polls_page = on_page;
  }

  void run(barriers::ThreadBlock* block, barriers::Word object) noexcept override {
    tessera_ref* const local = tessera_push(handle(block), object);
    action_(handle(block), local, data_);
    tessera_pop(handle(block), local);
  }

 private:
  tessera_finalizer action_;
  void* data_;
};

/// Unlike a unique_ptr, it releases a null resource too: that may be descriptor 0.
struct Resource {
  Resource(void* owned, void (*action)(void*)) : pointer(owned), release(action) {}
  Resource(Resource&& other) noexcept
      : pointer(other.pointer),
        release(std::exchange(other.release, nullptr)),
        memory(std::move(other.memory)) {}
  ~Resource() {
    if (release != nullptr) release(pointer);
  }

  void* pointer;
  void (*release)(void*);
  NativeMemory memory;
};

}  // namespace
}  // namespace tessera::c

using namespace tessera;

tessera_ref tessera_weak_new(tessera_mutator* m, tessera_ref object) {
  return c::with_mutator(m, [&](Mutator& mutator) {
    return c::Raw::word(Weak<Value>::make(mutator, c::value(object)));
  });
}

tessera_ref tessera_soft_new(tessera_mutator* m, tessera_ref object) {
  return c::with_mutator(m, [&](Mutator& mutator) {
    return c::Raw::word(Soft<Value>::make(mutator, c::value(object)));
  });
}

tessera_ref tessera_ephemeron_new(tessera_mutator* m, tessera_ref key, tessera_ref value) {
  return c::with_mutator(m, [&](Mutator& mutator) {
    return c::Raw::word(Ephemeron<Value, Value>::make(mutator, c::value(key), c::value(value)));
  });
}

tessera_ref tessera_referent(tessera_ref reference) {
  return c::guarded([&] {
    if (const auto weak = c::value(reference).as<Weak<Value>>()) return c::Raw::word(weak->get());
    if (const auto soft = c::value(reference).as<Soft<Value>>()) return c::Raw::word(soft->get());
    return c::Raw::word(c::object<Ephemeron<Value, Value>>(
                            reference, "not a weak or soft reference or an ephemeron")
                            ->key());
  });
}

tessera_ref tessera_ephemeron_value(tessera_ref ephemeron) {
  return c::guarded([&] {
    return c::Raw::word(c::object<Ephemeron<Value, Value>>(ephemeron, "not an ephemeron")->value());
  });
}

tessera_ref tessera_ephemeron_value_for(tessera_ref ephemeron, tessera_ref object) {
  return c::in_library([&] {
    return c::Raw::word(c::object<Ephemeron<Value, Value>>(ephemeron, "not an ephemeron")
                            ->value_for(c::value(object)));
  });
}

tessera_status tessera_detail_add_finalizer(tessera_mutator* m, tessera_ref object,
                                            tessera_finalizer finalizer, void* data,
                                            bool polls_page) {
  c::thread(m);
  return c::guarded([&] {
    c::require(finalizer != nullptr, "the finalizer is null");
    abi::add_cleanup(abi::Timing::finalizer, object,
                     std::make_unique<c::Finalizer>(finalizer, data, polls_page));
  });
}

tessera_status tessera_add_phantom(tessera_mutator* m, tessera_ref object,
                                   void (*notify)(void* data), void* data) {
  return c::with_mutator(m, [&](Mutator& mutator) {
    c::require(notify != nullptr, "the phantom's function is null");
    add_phantom(mutator, c::value(object), [notify, data] { notify(data); });
  });
}

size_t tessera_run_cleanups(tessera_mutator* m, int64_t wait_nanoseconds) {
  return c::guarded(
      [&] { return abi::run_cleanups(c::block(m), std::chrono::nanoseconds(wait_nanoseconds)); });
}

tessera_ref tessera_native_new(tessera_mutator* m, void* resource, void (*release)(void*),
                               size_t bytes) {
  return c::with_mutator(m, [&](Mutator& mutator) {
    c::Resource owned(resource, release);
    owned.memory = NativeMemory(mutator, bytes);
    return c::Raw::word(mutator.make<Native<c::Resource>>(std::move(owned)));
  });
}

void* tessera_native_get(tessera_ref native) {
  return c::guarded(
      [&] { return c::object<Native<c::Resource>>(native, "not a native object")->get().pointer; });
}

struct tessera_native_memory : NativeMemory {};  // NOLINT(readability-identifier-naming)

tessera_native_memory* tessera_native_memory_new(tessera_mutator* m, size_t bytes) {
  return c::with_mutator(
      m, [&](Mutator& mutator) { return new tessera_native_memory{NativeMemory(mutator, bytes)}; });
}

void tessera_native_memory_free(tessera_native_memory* memory) { delete memory; }
