// The size of page that a peer's heap gets.
#pragma once

#include <sys/prctl.h>
#include <string_view>

namespace tessera::bench::native {

/// A function in the section .preinit_array. It runs before the constructors of the libraries,
/// which make the allocator's first mappings, and before `getenv` works.
using EarlyHook = void (*)(int argc, char** argv, char** environment);

/// Every peer asks for transparent huge pages. This has the kernel refuse them all.
inline void apply_page_size(int /*argc*/, char** /*argv*/, char** environment) {
  for (; *environment != nullptr; ++environment) {
    if (std::string_view(*environment) == "TESSERA_PEER_PAGES=small") {
      ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    }
  }
}

[[gnu::used, gnu::section(".preinit_array")]] static const EarlyHook page_size_hook =
    apply_page_size;

}  // namespace tessera::bench::native
