#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <string>

#include "tools/bench/run.hpp"
#include "tools/cli/process.hpp"

namespace tessera::bench {
namespace {

struct Reference {
  const char* workload;
  std::int64_t checksum;
};

// What the Java port prints at scale 0.01.
constexpr std::array<Reference, workloads.size()> references{{
    {"trees", 3313457},
    {"window", 6352880},
    {"lru", 12428739},
    {"splay", 13448715420105},
    {"graph", 752375224},
    {"requests", 3515859},
    {"handoff", 51150075698},
    {"bytecode", 2470331041},
    {"ast", 506679831},
    {"maps", 1143146},
    {"document", 513599424831},
    {"service", 885320},
}};

class TesseraPort : public ::testing::TestWithParam<Reference> {};

// A small young generation makes objects move while they are being built and used.
TEST_P(TesseraPort, GivesJavasChecksum) {
  const Plan plan{.workload = workload_index(GetParam().workload), .scale = 0.01};
  const HeapRun run =
      run_in_heap(plan, Options::parse("young=8M", {.heap = plan.tight_heap_bytes()}));
  EXPECT_EQ(run.measurement.checksum, GetParam().checksum);
}

TEST(TreesPorts, GiveJavasChecksumInCAndAsGeneratedCode) {
  const Plan plan{.workload = workload_index("trees"), .scale = 0.01, .threads = 2};
  for (const Api api : {Api::c, Api::compiled}) {
    const HeapRun run =
        run_in_heap(plan, Options::parse("young=8M", {.heap = plan.tight_heap_bytes()}), api);
    EXPECT_EQ(run.measurement.checksum, references[0].checksum);
  }
}

/// With no heap size given.
void expect_checksum_from(const std::string& peer, const Reference& reference) {
  const cli::ProcessResult result =
      cli::run_process({TESSERA_PEERS "/" + peer, reference.workload, "0.01", "1", "1", "0"});
  ASSERT_EQ(result.status, 0) << peer << ": " << result.err;
  EXPECT_EQ(nlohmann::json::parse(result.out).at("checksum"), reference.checksum)
      << peer << " on " << reference.workload;
}

TEST(NativePeers, SharedPtrGivesJavasChecksums) {
  for (const Reference& reference : references) expect_checksum_from("shared_ptr", reference);
}

// peers_test.cpp runs the rest of the code that these share.
TEST(NativePeers, EachAllocatorRunsAtItsDefaults) {
  for (const char* peer : {"mimalloc", "jemalloc", "glibc", "boehm"}) {
    expect_checksum_from(peer, references[workload_index("ast")]);
  }
}

INSTANTIATE_TEST_SUITE_P(, TesseraPort, ::testing::ValuesIn(references),
                         [](const auto& test) { return std::string(test.param.workload); });

}  // namespace
}  // namespace tessera::bench
