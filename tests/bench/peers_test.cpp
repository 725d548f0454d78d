#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "bench/harness/plan.hpp"
#include "tests/tools/run_tessera.hpp"

namespace tessera::bench {
namespace {

void expect_cpu_time_is_split(const nlohmann::json& record) {
  if (record.at("contender") == "jemalloc") {
    EXPECT_TRUE(record.at("collector_cpu_seconds").is_null());
    return;
  }
  const double mutator = record.at("mutator_cpu_seconds");
  const double collector = record.at("collector_cpu_seconds");
  EXPECT_GE(std::min(mutator, collector), 0) << record;
  EXPECT_NEAR(mutator + collector, record.at("cpu_seconds").get<double>(), 1e-5) << record;
}

// One run of the command, which compiles the ports each time.
TEST(EveryPort, AgreesWithJavaOnTwoThreadsWithALargerLiveSet) {
  const cli::ProcessResult result =
      test::run_tessera({"compare", "--scale=0.005", "--live=2", "--threads=2", "--heap=tight",
                         "--peers=jdk,go,boehm,jemalloc", "--repeat=1", "--json"});
  ASSERT_EQ(result.status, 0) << result.err;
  std::map<std::string, std::vector<std::int64_t>> checksums;
  for (const std::string& line : test::lines_of(result.out)) {
    const auto record = nlohmann::json::parse(line);
    if (record.at("kind") != "result") continue;
    expect_cpu_time_is_split(record);
    checksums[record.at("workload")].push_back(record.at("checksum"));
  }
  // Debian 12's Go is too old for the port, so the tests do not install it.
  const bool has_go = !::testing::Value(
      result.err, ::testing::ContainsRegex("no go on PATH|package slices is not in"));
  EXPECT_EQ(checksums.size(), workloads.size());
  for (const auto& [workload, sums] : checksums) {
    EXPECT_EQ(sums.size(), has_go ? 5U : 4U) << workload << ": " << result.err;
    EXPECT_THAT(sums, ::testing::Each(sums.front())) << workload;
  }
}

TEST(Peers, OneThatRunsOutOfMemoryIsNamed) {
  const cli::ProcessResult result =
      test::run_tessera({"compare", "window", "--heap=64M", "--peers=jdk,boehm,jemalloc",
                         "--scale=0.001", "--repeat=1"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err,
              ::testing::ContainsRegex("jdk-[a-z0-9]+ fails on window.*OutOfMemoryError"));
  EXPECT_THAT(result.err, ::testing::HasSubstr("boehm fails on window, heap 64M: out of memory"));
  EXPECT_THAT(result.err, ::testing::Not(::testing::HasSubstr("jemalloc")));
}

}  // namespace
}  // namespace tessera::bench
