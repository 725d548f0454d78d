#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "tools/cli/process.hpp"

namespace tessera::bench {
namespace {

double instructions(const std::string& path) {
  const cli::ProcessResult result =
      cli::run_process({TESSERA_MICRO, "--benchmark_filter=inline_path/" + path + "$",
                        "--benchmark_format=json", "--benchmark_min_time=0.001"});
  EXPECT_EQ(result.status, 0) << result.err;
  return nlohmann::json::parse(result.out).at("benchmarks").at(0).at("instructions");
}

TEST(InlinePaths, APollIsOneInstruction) { EXPECT_EQ(instructions("poll"), 1); }

TEST(InlinePaths, AMutatorBehindAReferenceAddsOneLoad) {
  EXPECT_LE(instructions("poll_by_reference"), 2);
}

TEST(InlinePaths, AllocationIsAtMostTenInstructions) {
  const double count = instructions("allocate");
  EXPECT_GT(count, 0);
  EXPECT_LE(count, 10);
}

}  // namespace
}  // namespace tessera::bench
