// One value as bytes that Redis can read and write too: a type, the contents, the version of the
// format and a checksum.
#pragma once

#include "bench/cache/call.hpp"

namespace tessera::cache {

/// Throws Overflow if it would be longer than `most`.
std::string dump_of(Mutator& m, Ref<Any> object, std::size_t most);
/// Refuses what is malformed, too large, or of a type that the cache does not have.
Ref<Any> value_of_dump(Call& call, std::string_view dump);

}  // namespace tessera::cache
