// The slow paths behind weak references, cleanups and native memory.
#include <stdexcept>

#include "os/host_state.hpp"
#include "runtime/api/running.hpp"
#include "runtime/marking/snapshot_barrier.hpp"

namespace tessera::inline v1 {

using namespace runtime;

abi::WeakEntry* abi::add_weak(Strength strength, Word owner, Word key, Word value) {
  const os::SavedErrno saved;
  MutatorThread& thread = running_thread();
  const auto kind = strength == Strength::soft ? WeakEntry::Kind::soft : WeakEntry::Kind::weak;
  return &thread.runtime->references.add(thread, kind, owner, key, value, nullptr);
}

Word abi::load_weak(WeakEntry& entry) noexcept {
  MutatorThread& thread = running_thread();
  return thread.runtime->references.load_key(thread, entry);
}

Word abi::load_ephemeron(WeakEntry& entry) noexcept {
  MutatorThread& thread = running_thread();
  const Word value = load_entry_slot(thread, entry.value);
  keep_for_snapshot(thread, value);
  return value;
}

bool abi::has_expired(const WeakEntry& entry) noexcept { return RootTable::load(&entry.key) == 0; }

bool abi::has_key(WeakEntry& entry, Word key) noexcept {
  return key != 0 && load_entry_slot(running_thread(), entry.key) == key;
}

void abi::add_cleanup(Timing timing, Word object, std::unique_ptr<Cleanup> cleanup) {
  const os::SavedErrno saved;
  MutatorThread& thread = running_thread();
  if (!thread.runtime->space.geometry.is_reference(object)) {
    throw std::invalid_argument("tessera: a finalizer or a phantom needs an object in this heap");
  }
  const auto kind =
      timing == Timing::phantom ? WeakEntry::Kind::phantom : WeakEntry::Kind::finalizer;
  thread.runtime->references.add(thread, kind, 0, object, 0, cleanup.get());
  [[maybe_unused]] const Cleanup* const owned_by_entry = cleanup.release();
  thread.runtime->watch.on_growth();
}

std::size_t abi::run_cleanups(ThreadBlock& block, std::chrono::nanoseconds wait) {
  const os::HostState host;
  MutatorThread& thread = running_thread(block);
  const os::Instant now = os::Clock::now();
  const SafeScope safe(thread.runtime->safepoints, thread);
  return thread.runtime->references.cleaner.run_due(
      now + std::clamp(wait, os::Duration::zero(), os::Instant::max() - now));
}

Runtime* abi::add_native(ThreadBlock& block, std::size_t bytes) noexcept {
  const os::HostState host;
  MutatorThread& thread = running_thread(block);
  ++thread.calls;
  thread.runtime->references.native.add(bytes);
  if (thread.no_move.depth == 0) thread.runtime->requests.weigh_native_memory(thread);
  return thread.runtime;
}

void abi::remove_native(Runtime& runtime, std::size_t bytes) noexcept {
  runtime.references.native.remove(bytes);
}

}  // namespace tessera::inline v1
