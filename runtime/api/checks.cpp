// What checked builds ask the runtime.
#include <string>

#include "runtime/api/open_heaps.hpp"
#include "runtime/api/running.hpp"
#include "runtime/objects/object.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::inline v1 {

using namespace runtime;

void abi::misuse(const char* what) noexcept { os::fatal(what); }

void abi::check_field(const Word* slot) noexcept {
  if (!Runtime::of(running_thread()).space.geometry.contains(reinterpret_cast<Word>(slot))) {
    os::fatal("a Field is outside the heap that this thread is running in; use a Root or a Local");
  }
}

void abi::check_new_field(const Word* slot) noexcept {
  const MutatorThread* const thread = MutatorThread::current();
  constexpr const char* outside = "a Field was constructed outside the heap; use a Root or a Local";
  if (thread == nullptr || thread->constructing == 0) os::fatal(outside);
  const Object object{Address(thread->constructing)};
  const std::size_t offset =
      reinterpret_cast<Word>(slot) - reinterpret_cast<Word>(memory_at(object.address));
  if (offset >= object.bytes) os::fatal(outside);

  bool listed = false;
  const Address at = object.address + offset;
  object.for_each_slot_in(at, at + word_bytes, [&](Address /*slot*/) { listed = true; });
  if (!listed) {
    os::fatal("a Field of " + std::string(object.type->details->name) +
              " is missing from its `fields`");
  }
}

bool abi::is_in_any_heap(Word value) noexcept { return runtime::is_in_any_heap(value); }

void abi::check_same_heap(Word value) noexcept {
  if (value != 0 && !barriers::is_immediate(value) &&
      !Runtime::of(running_thread()).space.geometry.is_reference(value) && is_in_any_heap(value)) {
    os::fatal("a reference into another heap was stored");
  }
}

}  // namespace tessera::inline v1
