// RapidCheck, with a fixed seed unless RC_PARAMS gives another.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cstddef>
#include <cstdlib>

namespace tessera::runtime {

// NOLINTNEXTLINE(concurrency-mt-unsafe): before main
inline const int properties_seeded = ::setenv("RC_PARAMS", "seed=1", 0);

/// A number from `least` to `most`, which a failure shrinks towards `least`.
inline std::size_t pick(std::size_t least, std::size_t most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

}  // namespace tessera::runtime
