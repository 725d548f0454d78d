// The two ends of a scope in which nothing moves. In between the thread answers no request.
#include <string>

#include "os/host_state.hpp"
#include "runtime/api/running.hpp"
#include "runtime/api/snapshots.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::inline v1 {

using namespace runtime;

void abi::begin_no_move(ThreadBlock& block, std::size_t bytes) {
  MutatorThread& thread = running_thread(block);
  if (thread.no_move.depth == 0) {
    const os::HostState host;
    Runtime& runtime = Runtime::of(thread);
    if (!runtime.allocator.reserve.promise(thread, bytes)) {
      throw OutOfMemory("tessera: out of memory: no room for a reserve of " +
                        std::to_string(bytes) + " bytes for a NoMove scope, in the heap of " +
                        std::to_string(runtime.options.heap) + " bytes (heap=)" +
                        snapshot_on_out_of_memory(thread));
    }
    barriers::poll_slow(block);
    thread.unmoved_since = ++thread.calls;
  }
  ++thread.no_move.depth;
}

void abi::end_no_move(ThreadBlock& block) noexcept {
  MutatorThread& thread = own_thread(block);
  if (thread.no_move.depth == 0) os::fatal("a NoMove scope was ended that had not begun");
  if (--thread.no_move.depth != 0 || thread.is_inherited()) return;
  const os::HostState host;
  Runtime& runtime = Runtime::of(thread);
  thread.unmoved_since = 0;
  ++thread.calls;
  runtime.allocator.reserve.release(thread);
  barriers::poll_slow(block);
  runtime.allocator.settle(thread);
  runtime.requests.weigh_native_memory(thread);
}

}  // namespace tessera::inline v1
