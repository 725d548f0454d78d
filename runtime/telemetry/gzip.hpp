#pragma once

#include <string>
#include <string_view>

namespace tessera::runtime {

/// Wraps `bytes` as a gzip file without compressing them, which spares every program a link to
/// zlib.
std::string gzip_stored(std::string_view bytes);

}  // namespace tessera::runtime
