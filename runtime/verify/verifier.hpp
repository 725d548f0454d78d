#pragma once

namespace tessera::runtime {

class Runtime;

/// Checks a stopped heap against the invariants in docs/architecture.md. If one is broken, names it
/// and aborts.
void verify_heap(Runtime& runtime);

}  // namespace tessera::runtime
