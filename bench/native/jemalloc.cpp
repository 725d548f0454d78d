// The workloads with every object freed by hand, on jemalloc, with no limit on the heap.
#include <jemalloc/jemalloc.h>
#include <cstdlib>

#include "bench/native/peer.hpp"

// Huge pages, as the other peers have. The variable MALLOC_CONF can tune the rest.
const char* malloc_conf = "thp:always,metadata_thp:always";

namespace {

struct Jemalloc {
  static constexpr bool manual = true;

  struct Thread {
    // jemalloc gives a thread its cache at its first allocation. One that only frees would
    // otherwise take a lock for every object.
    Thread() { ::dallocx(::mallocx(1, 0), 0); }
  };

  static void start(std::size_t /*heap_bytes*/) {}

  static std::string version() {
    return fmt::format("{}.{}.{}", JEMALLOC_VERSION_MAJOR, JEMALLOC_VERSION_MINOR,
                       JEMALLOC_VERSION_BUGFIX);
  }

  static void* allocate(std::size_t bytes) {
    void* address = std::malloc(bytes);
    return address != nullptr ? address : throw std::bad_alloc();
  }
  static void* allocate_data(std::size_t bytes) { return allocate(bytes); }
  /// Passing the size saves jemalloc a look-up.
  static void free(void* address, std::size_t bytes) { ::sdallocx(address, bytes, 0); }
};

}  // namespace

int main(int argc, char** argv) { return tessera::bench::native::run_peer<Jemalloc>(argc, argv); }
