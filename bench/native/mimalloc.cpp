// The workloads with every object freed by hand, on mimalloc, with no limit on the heap.
#include <mimalloc.h>

#include "bench/native/peer.hpp"

namespace {

using namespace tessera::bench::native;

void ask_for_huge_pages(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  // Where none are reserved, this makes mimalloc ask for transparent ones.
  ::mi_option_enable(mi_option_large_os_pages);
  // Otherwise the first 32 MiB of every thread but the first would go without.
  ::mi_option_set(mi_option_eager_commit_delay, 0);
}

[[gnu::used, gnu::section(".preinit_array")]] const EarlyHook huge_pages_hook = ask_for_huge_pages;

struct Mimalloc {
  static constexpr Reclaim reclaim = Reclaim::hand;

  struct Thread {};

  static std::string version() {
    const int packed = ::mi_version();
    return fmt::format("{}.{}.{}", packed / 100, packed / 10 % 10, packed % 10);
  }

  static void* allocate(std::size_t bytes) {
    return or_throw(bytes <= MI_SMALL_SIZE_MAX ? ::mi_malloc_small(bytes) : ::mi_malloc(bytes));
  }
  static void* allocate_data(std::size_t bytes) { return allocate(bytes); }
  static void free(void* address, std::size_t /*bytes*/) { ::mi_free(address); }
};

}  // namespace

int main(int argc, char** argv) { return run_peer<Mimalloc>(argc, argv); }
