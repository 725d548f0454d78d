// The definitions for code that may be in a shared object, as the library's own is. A program's
// take their place.
#include "tessera/barriers/plain_loads.h"
#include "tessera/barriers/thread_block.hpp"

[[gnu::weak, gnu::tls_model("initial-exec")]] __thread bool tessera_plain_loads_v1;

namespace tessera::inline v1::barriers {

extern "C" {
[[gnu::weak,
  gnu::tls_model("initial-exec")]] constinit thread_local ThreadContext tessera_context_v1;
}

}  // namespace tessera::inline v1::barriers
