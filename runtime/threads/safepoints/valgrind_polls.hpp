#pragma once

namespace tessera::runtime {

/// Under Valgrind, where a poll's load is left out, turns the polls of every loaded module into
/// tests of the thread's flags. Elsewhere it does nothing.
void rewrite_polls_for_valgrind() noexcept;

}  // namespace tessera::runtime
