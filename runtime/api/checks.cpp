// The checks that name a program's mistakes. Most are made only by checked builds.
#include <algorithm>
#include <optional>
#include <string>

#include "runtime/api/open_heaps.hpp"
#include "runtime/api/running.hpp"
#include "runtime/api/scanned.hpp"
#include "runtime/objects/object.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {
namespace {

bool is_in_heap_of(const MutatorThread& thread, const Word* slot) {
  return Runtime::of(thread).space.geometry.contains(reinterpret_cast<Word>(slot));
}

bool scans_stacks(const Runtime& runtime) { return runtime.options.stacks == Stacks::scanned; }

[[noreturn]] void name_field_outside(const MutatorThread& thread, const std::string& what) {
  os::fatal("a Field " + what + " outside the heap" +
            (scans_stacks(Runtime::of(thread))
                 ? ", in memory that is not scanned; use a Root, or give the container "
                   "tessera::allocator"
                 : "; use a Root or a Local"));
}

/// From the header of the object that the thread is constructing, if `slot` is in that.
std::optional<std::size_t> offset_in_new_object(const MutatorThread& thread, const Word* slot) {
  if (thread.constructing == 0) return std::nullopt;
  const Object object{Address(thread.constructing)};
  const std::size_t offset =
      reinterpret_cast<Word>(slot) - reinterpret_cast<Word>(memory_at(object.address));
  return offset < object.bytes ? std::optional(offset) : std::nullopt;
}

}  // namespace
}  // namespace tessera::runtime

namespace tessera::inline v1 {

using namespace runtime;

namespace abi {
extern "C" {
[[gnu::tls_model("initial-exec")]] constinit thread_local Auditing tessera_auditing_v1{};
}
}  // namespace abi

void abi::misuse(const char* what) noexcept { os::fatal(what); }

void abi::name_misplaced_base(std::string_view type, std::string_view base) noexcept {
  os::fatal(std::string(type) + " does not begin with " + std::string(base) +
            ", which it extends; make that its first base, and virtual if any other is");
}

void abi::check_relocatable(Word object) noexcept {
  const Object made{Address(object)};
  const std::span members(memory_at(made.address + word_bytes), made.bytes / word_bytes - 1);
  const os::Range inside{reinterpret_cast<Word>(members.data()), members.size_bytes()};
  if (std::ranges::none_of(members, [&](Word word) { return inside.contains(word); })) return;
  os::fatal(std::string(made.type->details->name) +
            " points into itself, as a std::string, list or map does, but a managed object is "
            "moved as bytes; hold that member through a Field<Native<T>>, or use a Field<String>");
}

void abi::begin_audit(Word object) noexcept {
  running_thread().constructing = object;
  tessera_auditing_v1 = Auditing::yes;
}

bool abi::is_forgotten(const Word* slot) noexcept {
  const MutatorThread* const thread = MutatorThread::current();
  const auto offset = thread != nullptr ? offset_in_new_object(*thread, slot) : std::nullopt;
  if (!offset) return false;
  const Object object{Address(thread->constructing)};
  const Address at = object.address + *offset;
  bool listed = false;
  object.for_each_slot_in(at, at + word_bytes, [&](Address /*slot*/) { listed = true; });
  return !listed;
}

void abi::name_forgotten(const Word* slot) noexcept {
  const MutatorThread& thread = running_thread();
  const Type& type = type_of(Header::of(Address(thread.constructing)));
  const std::size_t offset = offset_in_new_object(thread, slot).value();
  const std::size_t member = type.element_bytes != 0
                                 ? (offset - type.fixed_bytes) % type.element_bytes
                                 : offset - word_bytes;
  os::fatal("a Field of " + std::string(type.details->name) +
            " is missing from its `fields`: the one at offset " + std::to_string(member));
}

void abi::end_audit() noexcept {
  tessera_auditing_v1 = Auditing::no;
  running_thread().constructing = 0;
}

void abi::check_field_copy(const Word* slot) noexcept {
  const MutatorThread& thread = running_thread();
  const Runtime& runtime = Runtime::of(thread);
  if (!is_in_heap_of(thread, slot) && scans_stacks(runtime) && !is_scanned(runtime, slot))
    name_field_outside(thread, "was constructed");
}

void abi::check_new_field(const Word* slot) noexcept {
  const MutatorThread& thread = running_thread();
  if (is_forgotten(slot)) name_forgotten(slot);
  if (offset_in_new_object(thread, slot)) return;
  if (is_in_heap_of(thread, slot))
    os::fatal("a Field was constructed in an object that was already made; assign to it instead");
  if (!is_scanned(Runtime::of(thread), slot)) name_field_outside(thread, "was constructed");
}

// A Field that has been taken out of the heap is good, like a Ref, until the next call that may
// move objects. It has no room to note when that was, so the thread notes it for them all.
void abi::check_moved_field(const Word* slot) noexcept {
  MutatorThread& thread = running_thread();
  if (is_in_heap_of(thread, slot)) return check_new_field(slot);
  if (!is_scanned(Runtime::of(thread), slot)) thread.notes.field_moved_at = thread.calls;
}

void abi::check_field(const Word* slot) noexcept {
  const MutatorThread& thread = running_thread();
  if (is_in_heap_of(thread, slot) || thread.notes.field_moved_at == thread.calls ||
      is_scanned(Runtime::of(thread), slot)) {
    return;
  }
  if (runtime::is_in_any_heap(reinterpret_cast<Word>(slot)))
    os::fatal("a Field is outside the heap that this thread is running in");
  name_field_outside(thread, "was kept");
}

void abi::check_whole_object(Word object) noexcept {
  if (!Runtime::of(running_thread()).space.geometry.is_reference(object) ||
      !is_plausible(Header::of(Address(object)))) {
    os::fatal("ref_to was given something that is not the whole of a managed object");
  }
}

void abi::check_stacks_are_scanned() noexcept {
  if (!scans_stacks(Runtime::of(running_thread()))) {
    os::fatal(
        "with stacks=precise `this` goes stale in a container's member function; call the "
        "static one, with a Local or a Root");
  }
}

bool abi::is_ref_good(const void* place, Word value, std::uint64_t good_at) noexcept {
  const auto is_kept_by = [&](const Runtime& runtime) {
    return good_at != never_good && is_scanned(runtime, place);
  };
  const MutatorThread* const thread = MutatorThread::current();
  if (thread == nullptr || !Runtime::of(*thread).space.geometry.is_reference(value)) {
    const os::ProcessLock lock;
    const Runtime* const runtime = heap_of(lock, value);
    return runtime == nullptr || is_kept_by(*runtime);
  }
  if (thread->unmoved_since != 0 && good_at >= thread->unmoved_since && good_at < thread->calls)
    return true;
  // Nobody scanned this thread's stack between one Mutator and the next.
  const bool had_left =
      good_at >> MutatorThread::calls_bits == thread->calls >> MutatorThread::calls_bits &&
      good_at <= thread->notes.left_at && is_in_frames_of(*thread, place);
  return !had_left && is_kept_by(Runtime::of(*thread));
}

void abi::name_stale_ref(Word value) noexcept {
  const bool is_precise = [&] {
    const os::ProcessLock lock;
    const Runtime* const runtime = heap_of(lock, value);
    return runtime != nullptr && !scans_stacks(*runtime);
  }();
  os::fatal(is_precise
                ? "stale Ref: it was kept across a call that takes the Mutator; use a Local"
                : "stale Ref: it was kept where the heap cannot see it, as in a global, a "
                  "std::function, a std::thread, a coroutine's frame or a thread with no Mutator; "
                  "keep a Root there, as in `[node = tessera::Root(node)]`, or use "
                  "tessera::allocator or tessera::Scanned");
}

bool abi::is_in_any_heap(Word value) noexcept { return runtime::is_in_any_heap(value); }

void abi::check_same_heap(Word value) noexcept {
  if (value != 0 && !barriers::is_immediate(value) &&
      !Runtime::of(running_thread()).space.geometry.is_reference(value) && is_in_any_heap(value)) {
    os::fatal("a reference into another heap was stored");
  }
}

}  // namespace tessera::inline v1
