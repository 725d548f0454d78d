// The macro as a build with assertions has it, whatever this build is.
#ifndef TESSERA_ASSERTIONS
#define TESSERA_ASSERTIONS
#endif
#include "os/assert.hpp"

#include <gtest/gtest.h>

namespace tessera::os {
namespace {

TEST(Assertion, NamesTheInvariantThatIsBroken) {
  const int colours = 2;
  TESSERA_ASSERT("two-colours", colours == 2);
  EXPECT_DEATH(TESSERA_ASSERT("one-colour", colours == 1),
               "tessera: invariant 'one-colour' is broken in .*assert_test.cpp: colours == 1");
}

}  // namespace
}  // namespace tessera::os
