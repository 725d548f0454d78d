#include <gtest/gtest.h>
#include <string>

#include "tools/bench/run.hpp"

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
    {"bytecode", 3289850335},
    {"ast", 244772199},
    {"maps", 917565},
    {"document", 1041044196187},
    {"service", 1770574},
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

INSTANTIATE_TEST_SUITE_P(, TesseraPort, ::testing::ValuesIn(references),
                         [](const auto& test) { return std::string(test.param.workload); });

}  // namespace
}  // namespace tessera::bench
