// Heap snapshots, on request and when memory has run out.
#include "runtime/api/snapshots.hpp"

#include <mutex>

#include "os/host_state.hpp"
#include "runtime/api/running.hpp"
#include "runtime/api/snapshot/devtools.hpp"
#include "runtime/telemetry/text.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {
namespace {

/// The thread is safe whenever it may wait for the disk.
[[gnu::noinline]] void take_snapshot(MutatorThread& thread, std::string_view path) {
  const os::HostState host;
  Runtime& runtime = Runtime::of(thread);
  const std::string name(path);  // It may lie in the heap.
  const SafeScope safe(runtime.safepoints, thread);
  os::PrivateFile file(name);
  snapshot::Recording recording = [&] {
    const os::MayFail may_fail;
    return snapshot::Recording(name);
  }();
  const auto walk = HeapWalk::make(runtime.parts, runtime.collector->moving_heap());
  runtime.collector->standstill.run(*walk, [&] { recording.record(*walk); });
  snapshot::write_for_devtools({walk->roots(), walk->reached(), walk->frozen.places()}, recording,
                               file);
  file.publish();
}

}  // namespace

std::string snapshot_on_out_of_memory(MutatorThread& thread) {
  Runtime& runtime = Runtime::of(thread);
  if (runtime.options.oom_snapshot.empty() || thread.no_move.depth != 0) return {};
  const os::HostState host;
  // Another thread's exception could end the process with the file half written.
  std::unique_lock lock(runtime.oom_snapshot_lock, std::defer_lock);
  {
    const SafeScope safe(runtime.safepoints, thread);
    lock.lock();
  }
  if (std::exchange(runtime.has_tried_oom_snapshot, true)) return {};
  try {
    const std::string path = text::file_name(runtime.options.oom_snapshot);
    take_snapshot(thread, path);
    return " (wrote " + path + ")";
  } catch (const std::exception& error) {
    return std::string(" (no snapshot: ") + error.what() + ")";
  }
}

}  // namespace tessera::runtime

void tessera::abi::write_snapshot(ThreadBlock& block, std::string_view path) {
  runtime::ThreadStack::wipe_dead_frames();
  runtime::take_snapshot(runtime::running_thread(block), path);
}
