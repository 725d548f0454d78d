#include "os/metadata.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "os/mapping.hpp"
#include "tests/support/suite.hpp"

namespace tessera::os {
namespace {

bool is_resident(const void* memory) {
  const Range page{reinterpret_cast<std::uintptr_t>(memory) / page_bytes * page_bytes, page_bytes};
  unsigned char state = 0;
  return ::mincore(page.data(), page.bytes, &state) == 0 && (state & 1) != 0;
}

TEST(Metadata, WhatIsFreedGoesBackToTheKernelOnRequest) {
  if (test::sanitized) GTEST_SKIP() << "metadata comes from the sanitizer";
  constexpr std::size_t bytes = 512;
  std::vector<void*> blocks(16'000);
  for (void*& block : blocks) block = std::memset(allocate_metadata(bytes, bytes), 1, bytes);
  for (void* block : blocks) free_metadata(block);
  EXPECT_GE(unreleased_metadata_bytes(), blocks.size() * bytes);
  release_free_metadata();
  EXPECT_EQ(unreleased_metadata_bytes(), 0U);
  EXPECT_LT(std::ranges::count_if(blocks, is_resident), 100);
}

TEST(Metadata, AZeroedVectorIsZeroWhateverWasThereAndTakesOnlyThePagesThatAreWritten) {
  for (const std::size_t bytes : {std::size_t{1}, page_bytes + 1, 100 * page_bytes + 100}) {
    free_metadata(std::memset(allocate_metadata(bytes, 1), 1, bytes));
    const ZeroedVector<char> zeros(bytes);
    if (bytes > 4 * page_bytes) {
      EXPECT_FALSE(is_resident(&zeros[bytes / 2]));
    }
    EXPECT_EQ(std::ranges::count(zeros, 0), std::ssize(zeros));
  }
}

}  // namespace
}  // namespace tessera::os
