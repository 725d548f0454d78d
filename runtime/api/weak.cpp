// The slow paths behind weak references, cleanups and native memory.
#include <stdexcept>

#include "os/host_state.hpp"
#include "os/in_library.hpp"
#include "runtime/api/running.hpp"
#include "runtime/api/snapshot_barrier.hpp"

namespace tessera::inline v1 {

using namespace runtime;

abi::WeakEntry* abi::add_weak(Strength strength, Word owner, Word key, Word value) {
  const os::InLibrary inside;
  const os::SavedErrno saved;
  MutatorThread& thread = running_thread();
  const auto kind = strength == Strength::soft ? WeakEntry::Kind::soft : WeakEntry::Kind::weak;
  return &Runtime::of(thread).references.add(thread, kind, owner, key, value, nullptr);
}

Word abi::load_weak(WeakEntry& entry) noexcept {
  const os::InLibrary inside;
  MutatorThread& thread = running_thread();
  const Word key = Runtime::of(thread).references.load_key(thread, entry);
  keep_for_snapshot(thread, key);
  return key;
}

Word abi::load_ephemeron(WeakEntry& entry) noexcept {
  const os::InLibrary inside;
  MutatorThread& thread = running_thread();
  const Word value = Runtime::of(thread).references.load_slot(thread, entry.value);
  keep_for_snapshot(thread, value);
  return value;
}

bool abi::has_expired(const WeakEntry& entry) noexcept { return RootTable::load(&entry.key) == 0; }

bool abi::has_key(WeakEntry& entry, Word key) noexcept {
  const os::InLibrary inside;
  const MutatorThread& thread = running_thread();
  return key != 0 && Runtime::of(thread).references.load_slot(thread, entry.key) == key;
}

void abi::add_cleanup(Timing timing, Word object, std::unique_ptr<Cleanup> cleanup) {
  const os::InLibrary inside;
  const os::SavedErrno saved;
  MutatorThread& thread = running_thread();
  if (!Runtime::of(thread).space.geometry.is_reference(object)) {
    throw std::invalid_argument("tessera: a finalizer or a phantom needs an object in this heap");
  }
  const auto kind =
      timing == Timing::phantom ? WeakEntry::Kind::phantom : WeakEntry::Kind::finalizer;
  Runtime::of(thread).references.add(thread, kind, 0, object, 0, cleanup.get());
  [[maybe_unused]] const Cleanup* const owned_by_entry = cleanup.release();
  Runtime::of(thread).watch.on_growth();
}

std::size_t abi::run_cleanups(ThreadBlock& block, std::chrono::nanoseconds wait) {
  const os::HostState host;
  MutatorThread& thread = running_thread(block);
  const os::Instant now = os::Clock::now();
  const SafeScope safe(Runtime::of(thread).safepoints, thread);
  return Runtime::of(thread).references.cleaner.run_due(
      now + std::clamp(wait, os::Duration::zero(), os::Instant::max() - now));
}

Runtime* abi::add_native(ThreadBlock& block, std::size_t bytes) noexcept {
  const os::HostState host;
  MutatorThread& thread = running_thread(block);
  ++thread.calls;
  Runtime::of(thread).references.native.add(bytes);
  if (thread.no_move.depth == 0) Runtime::of(thread).requests.weigh_native_memory(thread);
  return &Runtime::of(thread);
}

void abi::remove_native(Runtime& runtime, std::size_t bytes) noexcept {
  const os::InLibrary inside;
  runtime.references.native.remove(bytes);
}

}  // namespace tessera::inline v1
