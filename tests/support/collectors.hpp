// The one list of collectors that the tests of behaviour run over.
#pragma once

#include <array>
#include <string_view>

namespace tessera::test {

/// All but `none`, which has tests of its own.
inline constexpr auto collectors =
    std::to_array<std::string_view>({"regional", "parallel", "concurrent"});

}  // namespace tessera::test
