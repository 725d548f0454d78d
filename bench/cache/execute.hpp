#pragma once

#include "bench/cache/session.hpp"

namespace tessera::cache {

/// Answers the request of the session's worker, which has at least one word and was parsed from
/// `source`. Throws Overflow.
void execute(Session& session, std::string_view source, Buffer& out);

}  // namespace tessera::cache
