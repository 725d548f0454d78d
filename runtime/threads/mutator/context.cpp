// The definition for code that may be in a shared object, as the library's own is. A program's
// takes its place.
#include "tessera/barriers/thread_block.hpp"

namespace tessera::inline v1::barriers {

extern "C" {
[[gnu::weak,
  gnu::tls_model("initial-exec")]] constinit thread_local ThreadContext tessera_context_v1;
}

}  // namespace tessera::inline v1::barriers
