#include "runtime/safepoints/mutator_thread.hpp"

#include "os/error.hpp"

namespace tessera::runtime {

MutatorThread::MutatorThread(Runtime* owner)
    : runtime(owner), locals_memory(locals_bytes + os::page_bytes, os::Access::read_write) {
  if (!os::protect(locals_guard(), os::Access::none)) {
    os::throw_error("tessera: guarding a thread's Locals");
  }
  locals_top = static_cast<Word*>(locals_memory.range().data());
  flags = safe;

  // No two records ever count the same, so a Ref that crosses threads or heaps is seen as stale.
  static constinit std::atomic<std::uint64_t> records{0};
  calls = ++records << 40;
  sample_point = SamplePoint(calls);
}

}  // namespace tessera::runtime
