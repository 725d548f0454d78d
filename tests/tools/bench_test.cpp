#include <nlohmann/json.hpp>

#include "tests/tools/json_lines.hpp"
#include "tools/bench/selection.hpp"

namespace tessera::bench {
namespace {

using nlohmann::json;
using test::expect_error;
using test::run_tessera;
using ::testing::ElementsAre;
using ::testing::StartsWith;

constexpr std::size_t mib = 1 << 20;

TEST(Bench, JsonHasEveryKey) {
  const json record =
      test::json_of("bench", {"trees", "--scale=0.01", "--threads=2", "--collector=parallel",
                              "--heap=300M", "--options=young=16M"})
          .at(0);
  EXPECT_EQ(record.at("workload"), "trees");
  EXPECT_EQ(record.at("collector"), "parallel");
  EXPECT_EQ(record.at("threads"), 2);
  EXPECT_EQ(record.at("heap_mib"), 300);
  for (const char* key : {"checksum", "seconds", "cpu_seconds", "pause_total_ms", "step_p999_ms",
                          "step_max_ms", "pauses", "pause_p99_ms", "pause_max_ms", "peak_rss_mib",
                          "collector_cpu_seconds", "allocated_mib"}) {
    EXPECT_GT(record.at(key).get<double>(), 0) << key;
  }
  EXPECT_TRUE(record.at("full_collections").is_number_unsigned());
  EXPECT_TRUE(record.at("paced_ms").is_number());
  EXPECT_LE(record.at("pause_p99_ms"), record.at("pause_max_ms"));
  EXPECT_LE(record.at("pause_max_ms"), record.at("pause_total_ms"));
  EXPECT_LE(record.at("pause_total_ms"), record.at("seconds").get<double>() * 1000);
}

TEST(Bench, APausesWorkOnAMutatorThreadIsTheCollectors) {
  // With one worker, the workload's thread does all the collecting.
  const json record = test::json_of("bench", {"window", "--scale=0.005", "--collector=parallel",
                                              "--heap=tight", "--options=young=2M,workers=1"})
                          .at(0);
  const double mutator = record.at("mutator_cpu_seconds");
  const double collector = record.at("collector_cpu_seconds");
  const double cpu = record.at("cpu_seconds");
  const double paused = record.at("pause_total_ms").get<double>() / 1000;
  EXPECT_GT(paused, 0);
  EXPECT_GE(collector + 1e-5, std::min(paused, cpu));
  EXPECT_NEAR(mutator + collector, cpu, 1e-5);
}

TEST(Bench, PausesBeforeTheTimedPartAreNotCounted) {
  // Building the live set fills the young generation several times; twelve steps fill it once at
  // most. This collector has no cycle that could go on into them.
  const json record = test::json_of("bench", {"trees", "--scale=0.0001", "--collector=parallel",
                                              "--options=young=8M"})
                          .at(0);
  EXPECT_LE(record.at("pauses"), 1);
}

TEST(Bench, APeakIsNotInherited) {
  const std::vector<json> records =
      test::json_of("bench", {"window", "trees", "--scale=0.0001", "--heap=tight"});
  EXPECT_LT(records.at(1).at("peak_rss_mib"), records.at(0).at("peak_rss_mib"));
}

TEST(Bench, PrintsATableForPeople) {
  const cli::ProcessResult result =
      run_tessera({"bench", "trees", "--scale=0.0001", "--heap=auto"});
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(test::lines_of(result.out), ElementsAre(StartsWith("workload"), StartsWith("trees")));
}

TEST(Bench, WrongUsageNamesTheCause) {
  expect_error(run_tessera({"bench", "forest"}), 2, "forest");
  expect_error(run_tessera({"bench", "--collector=magic"}), 2, "magic");
  expect_error(run_tessera({"bench", "--heap=lots"}), 2, "lots");
  expect_error(run_tessera({"bench", "--heap=1G,verify=on"}), 2, "--heap");
  expect_error(run_tessera({"bench", "--options=colour=red"}), 2, "colour");
  expect_error(run_tessera({"bench", "trees", "--options=stacks=precise"}), 2, "stacks=scanned");
  expect_error(run_tessera({"bench"}, {{"TESSERA_OPTIONS", "colour=red"}}), 2, "TESSERA_OPTIONS");
  for (const std::string flag : {"--threads", "--scale", "--live"}) {
    expect_error(run_tessera({"bench", flag, "0"}), 2, flag);
    expect_error(run_tessera({"bench", flag, "1000000"}), 2, flag);
  }
}

TEST(Bench, AHeapThatIsTooSmallIsAFailure) {
  expect_error(run_tessera({"bench", "handoff", "--heap=32M", "--threads=2"}), 1, "handoff: ");
}

TEST(Selection, TheHeapIsRoomyAndCommittedUnlessToldOtherwise) {
  Selection selection;
  const Plan plan{.workload = workload_index("splay"), .live = 3, .threads = 2};
  EXPECT_EQ(selection.heap_options(plan, "").heap, 6 * 512 * mib);
  EXPECT_TRUE(selection.heap_options(plan, "").pretouch);
  EXPECT_EQ(selection.heap_options(plan, "tight").heap, 6 * 256 * mib);
  EXPECT_EQ(selection.heap_options(plan, "auto"), Options());

  selection.options = "heap=100M,pretouch=off";
  EXPECT_EQ(selection.heap_options(plan, ""), Options{.heap = 100 * mib});
  EXPECT_EQ(selection.heap_options(plan, "200M").heap, 200 * mib);
}

}  // namespace
}  // namespace tessera::bench
