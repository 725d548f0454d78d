// The workloads on the Boehm collector, in a heap of fixed size or at its defaults.
#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include <gc/gc.h>
#include <sys/mman.h>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

#include "bench/harness/cpu_time.hpp"
#include "bench/native/peer.hpp"

namespace {

using tessera::bench::thread_cpu;
using namespace tessera::bench::native;

/// Guarded by the allocator's lock, which a thread holds throughout a collection.
Collecting so_far;

void on_collection_event(GC_EventType event) {
  static std::chrono::nanoseconds cpu_at_start;
  static std::chrono::steady_clock::time_point stopped;
  if (event == GC_EVENT_START) cpu_at_start = thread_cpu();
  if (event == GC_EVENT_END) so_far.cpu += thread_cpu() - cpu_at_start;
  if (event == GC_EVENT_PRE_STOP_WORLD) stopped = std::chrono::steady_clock::now();
  if (event == GC_EVENT_POST_START_WORLD) {
    so_far.paused += std::chrono::steady_clock::now() - stopped;
  }
}

struct Boehm {
  static constexpr Reclaim reclaim = Reclaim::collector;

  struct Thread {
    Thread() {
      GC_stack_base base{};
      GC_get_stack_base(&base);
      GC_register_my_thread(&base);
    }
    Thread(const Thread&) = delete;
    Thread& operator=(const Thread&) = delete;
    ~Thread() { GC_unregister_my_thread(); }
  };

  static void start(std::size_t heap_bytes) {
    if (heap_bytes != 0) {
      // Collect only when the heap is full, and never give memory back. Neither has a setter.
      ::setenv("GC_USE_ENTIRE_HEAP", "1", 0);  // NOLINT(concurrency-mt-unsafe): there is one thread
      ::setenv("GC_UNMAP_THRESHOLD", "0", 0);  // NOLINT(concurrency-mt-unsafe)
    }
    // Objects point only at each other's starts. This saves a byte of padding on each.
    GC_set_all_interior_pointers(0);
    GC_INIT();
    GC_set_warn_proc(GC_ignore_warn_proc);
    GC_set_on_collection_event(on_collection_event);
    GC_allow_register_threads();  // This also starts the parallel markers.
    if (heap_bytes != 0) fix_heap(heap_bytes);
  }

  static void fix_heap(std::size_t heap_bytes) {
    // By default a heap that may not grow fails an allocation without trying a collection.
    GC_set_max_retries(2);
    if (heap_bytes > GC_get_heap_size() && GC_expand_hp(heap_bytes - GC_get_heap_size()) == 0) {
      throw std::bad_alloc();
    }
    GC_set_max_heap_size(GC_get_heap_size());
    pretouch();
  }

  /// Commits the heap, as the JDK and Tessera do.
  static void pretouch() {
    constexpr std::size_t slack = 1 << 20;
    if (GC_get_free_bytes() <= slack) return;
    const std::size_t bytes = GC_get_free_bytes() - slack;
    void* block = or_throw(GC_malloc_atomic_ignore_off_page(bytes));
    std::memset(block, 0, bytes);
    GC_free(block);
  }

  /// No thread may be allocating.
  static Collecting collecting() { return so_far; }

  static std::string version() {
    const unsigned packed = GC_get_version();
    return fmt::format("{}.{}.{}", packed >> 16, packed >> 8 & 0xFF, packed & 0xFF);
  }

  static void* allocate(std::size_t bytes) { return or_throw(GC_malloc(bytes)); }
  static void* allocate_data(std::size_t bytes) { return or_throw(GC_malloc_atomic(bytes)); }
};

}  // namespace

// The collector has no option for huge pages, so the linker sends its calls of mmap here. It grows
// by pieces too small to get any, so those are cut from larger mappings. Its lock is held.
extern "C" void* __wrap_mmap(void* hint, std::size_t bytes, int protection, int flags, int file,
                             off_t offset) {
  const auto map = [&](void* at, std::size_t length) {
    void* const address = ::mmap64(at, length, protection, flags, file, offset);
    if (address != MAP_FAILED) ::madvise(address, length, MADV_HUGEPAGE);
    return address;
  };
  constexpr std::size_t mapping_bytes = std::size_t{256} << 20;
  if ((flags & MAP_FIXED) != 0 || bytes > mapping_bytes) return map(hint, bytes);
  static std::span<std::byte> spare;
  if (spare.size() < bytes) {
    void* const mapping = map(hint, mapping_bytes);
    if (mapping == MAP_FAILED) return mapping;
    spare = {static_cast<std::byte*>(mapping), mapping_bytes};
  }
  return std::exchange(spare, spare.subspan(bytes)).data();
}

int main(int argc, char** argv) { return run_peer<Boehm>(argc, argv); }
