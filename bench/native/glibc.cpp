// The workloads on glibc's malloc, with no limit on the heap. TESSERA_RECLAIM is `hand` or
// `shared_ptr`. It has huge pages only if started with GLIBC_TUNABLES=glibc.malloc.hugetlb=1.
#include <gnu/libc-version.h>
#include <cstdlib>

#include "bench/native/peer.hpp"

namespace {

using namespace tessera::bench::native;

struct Glibc {
  static constexpr Reclaim reclaim = Reclaim::TESSERA_RECLAIM;

  struct Thread {};

  static std::string version() { return ::gnu_get_libc_version(); }

  static void* allocate(std::size_t bytes) { return or_throw(std::malloc(bytes)); }
  static void* allocate_data(std::size_t bytes) { return allocate(bytes); }
  static void free(void* address, std::size_t /*bytes*/) { std::free(address); }
};

}  // namespace

int main(int argc, char** argv) { return run_peer<Glibc>(argc, argv); }
