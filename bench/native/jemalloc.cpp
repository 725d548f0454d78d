// The workloads with every object freed by hand, on jemalloc, with no limit on the heap.
#include <jemalloc/jemalloc.h>
#include <cstdlib>

#include "bench/native/peer.hpp"

// Huge pages, as the other peers have. The variable MALLOC_CONF can tune the rest.
const char* malloc_conf = "thp:always,metadata_thp:always";

namespace {

using namespace tessera::bench::native;

struct Jemalloc {
  static constexpr Reclaim reclaim = Reclaim::hand;

  struct Thread {
    // jemalloc gives a thread its cache at its first allocation. One that only frees would
    // otherwise take a lock for every object.
    Thread() { ::dallocx(::mallocx(1, 0), 0); }
  };

  static std::string version() {
    return fmt::format("{}.{}.{}", JEMALLOC_VERSION_MAJOR, JEMALLOC_VERSION_MINOR,
                       JEMALLOC_VERSION_BUGFIX);
  }

  static void* allocate(std::size_t bytes) { return or_throw(std::malloc(bytes)); }
  static void* allocate_data(std::size_t bytes) { return allocate(bytes); }
  /// Passing the size saves jemalloc a look-up.
  static void free(void* address, std::size_t bytes) { ::sdallocx(address, bytes, 0); }
};

}  // namespace

int main(int argc, char** argv) { return run_peer<Jemalloc>(argc, argv); }
