// libgc's environment variables.
#pragma once

#include <cstddef>

namespace tessera::libgc {

/// Changes the settings as they say.
void read_environment();

/// From GC_INITIAL_HEAP_SIZE, or zero.
std::size_t initial_heap_bytes();

/// The value of a variable that holds a count, or a size that may end in k, M or G. It warns about
/// any other value, and then returns `otherwise`, as it does if there is none.
std::size_t number_in(const char* variable, std::size_t otherwise);

}  // namespace tessera::libgc
