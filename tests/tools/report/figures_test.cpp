#include <fmt/format.h>
#include <initializer_list>
#include <map>

#include "tests/tools/report/fixture.hpp"

namespace tessera::test {
namespace {

using ::testing::HasSubstr;

/// A log with one message a second.
std::string log_of(const std::vector<std::string>& messages) {
  std::string log;
  int second = 0;
  for (const std::string& message : messages)
    log += fmt::format("[{}.000s][info][gc] {}\n", second++, message);
  return log;
}

std::vector<std::string> full_collections_leaving(std::initializer_list<int> sizes) {
  std::vector<std::string> messages{"Using Parallel"};
  for (const int size : sizes) {
    messages.push_back(
        fmt::format("GC({}) Pause Full (Ergonomics) 90M->{}M(99M) 5.000ms", messages.size(), size));
  }
  return messages;
}

/// Empty if there is no such finding.
std::string finding(const nlohmann::json& report, const std::string& id) {
  for (const auto& each : report.at("findings")) {
    if (each.at("id") == id) return each.dump();
  }
  return {};
}

TEST_F(Report, RecordedLogsGiveTheIndependentlyDerivedFigures) {
  const Json expected = Json::parse(read(recorded("expected.json")));
  const std::map<std::string, std::string> collectors{
      {"serial.log", "Serial"}, {"parallel.log", "Parallel"},     {"g1.log", "G1"},
      {"zgc.log", "ZGC"},       {"shenandoah.log", "Shenandoah"}, {"genshen.log", "Shenandoah"}};
  ASSERT_EQ(expected.size(), 14);
  for (const auto& log : expected.items()) {
    SCOPED_TRACE(log.key());
    const Json actual = of_files({recorded(log.key())});
    EXPECT_EQ(actual["collector"], log.key() == "jdk25-zgc.log"
                                       ? "Generational ZGC"
                                       : collectors.at(log.key().substr(6)));
    for (const auto& figure : log.value().items()) {
      EXPECT_NEAR(actual.at(figure.key()), figure.value(), 0.0011) << figure.key();
    }
  }
}

TEST_F(Report, RecordedLogsGiveTheirFindings) {
  const auto expect = [](const std::string& name, const std::string& id, const std::string& text) {
    EXPECT_THAT(finding(of_files({recorded(name)}), id), HasSubstr(text)) << name;
  };
  expect("jdk25-serial.log", "full_collections", "5 full collections");
  expect("jdk17-g1.log", "evacuation_failures", "-XX:G1ReservePercent");
  expect("jdk25-zgc.log", "stalls", "-XX:SoftMaxHeapSize");
  expect("jdk17-shenandoah.log", "degenerated_cycles", "983.1 ms");
  for (const char* name :
       {"jdk11-g1.log", "jdk11-zgc.log", "jdk17-shenandoah.log", "jdk25-parallel.log",
        "jdk25-shenandoah.log", "jdk25-genshen.log", "jdk25-zgc.log"}) {
    expect(name, "explicit_collections", "asked for 2 collections");
  }
}

TEST_F(Report, AdviceSuitsWhoeverWroteTheLog) {
  struct Case {
    std::string collector, message, id, jdk, tessera;
  };
  const std::string sizes = " 9M->1M(20M) 250.000ms";
  const std::vector<Case> cases{
      {"Parallel", "GC(0) Pause Full (Ergonomics)" + sizes, "full_collections", "-Xmx",
       "collector="},
      {"G1", "GC(0) Pause Full (System.gc())" + sizes, "explicit_collections", "DisableExplicitGC",
       "explicit-gc=off"},
      {"G1", "GC(0) Pause Young (Normal) (x) (Evacuation Failure)" + sizes, "evacuation_failures",
       "G1ReservePercent", "heap="},
      {"G1", "GC(0) Pause Young (Mixed) (x)" + sizes, "long_young_pauses", "MaxGCPauseMillis",
       "pause="},
      {"Parallel", "GC(0) Pause Young (x)" + sizes, "long_young_pauses", "-Xmn", "young="},
      {"G1", "GC(0) Pause Young (Normal) (G1 Humongous Allocation)" + sizes,
       "humongous_allocations", "G1HeapRegionSize", "heap="},
      {"The Z Garbage Collector", "Allocation Stall (main) 40.000ms", "stalls", "-Xmx",
       "soft-heap="},
      {"The Z Garbage Collector", "Out Of Memory (main)", "out_of_memory", "-Xmx", "heap="},
      {"G1",
       "Safepoint \"Op\", Time since last: 1 ns, Reaching safepoint: 30000000 ns, At safepoint: 1 "
       "ns, Total: 30000001 ns, Last thread: io-3",
       "slow_safepoints", "SafepointTimeout", "Poll more often"},
  };
  for (const Case& each : cases) {
    SCOPED_TRACE(each.message);
    const Json jdk = of_text(log_of({"Using " + each.collector, each.message}));
    EXPECT_THAT(finding(jdk, each.id), HasSubstr(each.jdk));
    const Json tessera =
        of_text(log_of({"Using " + each.collector, "Tessera 1.0, collector any", each.message}));
    EXPECT_THAT(finding(tessera, each.id), HasSubstr(each.tessera));
    EXPECT_THAT(tessera["findings"].dump(), ::testing::Not(HasSubstr("-X")));
  }
}

TEST_F(Report, AskedForFullCollectionsDoNotCallForALargerHeap) {
  for (const auto& [cause, id] :
       std::map<std::string, std::string>{{"System.gc()", "explicit_collections"},
                                          {"Heap Dump Initiated GC", "tool_collections"},
                                          {"Metadata GC Threshold", "metadata_collections"}}) {
    const Json json = of_text(log_of({"GC(0) Pause Full (" + cause + ") 9M->1M(20M) 5.000ms"}));
    ASSERT_EQ(json["findings"].size(), 1);
    EXPECT_EQ(json["findings"][0]["id"], id);
  }
}

TEST_F(Report, AHealthyLogHasNoFindings) {
  const Json json =
      of_text(log_of({"Using G1", "GC(0) Pause Young (Normal) (x) 50M->10M(99M) 20.000ms",
                      "GC(1) Pause Young (Normal) (x) 70M->10M(99M) 5.000ms"}));
  EXPECT_EQ(json["findings"], Json::array());
  EXPECT_EQ(json["allocation_mib_per_s"], 60);
  EXPECT_EQ(json["mmu"][6], Json({{"window_ms", 100}, {"percent", 80}}));
  EXPECT_EQ(json["mmu"].back()["window_ms"], 2000);
  EXPECT_EQ(json["longest_pauses"][0]["end_s"], 1);
}

TEST_F(Report, ALeakIsToldFromWarmingUpAndFromNoise) {
  const Json leak = of_text(log_of(full_collections_leaving({10, 20, 30, 40, 50, 60})));
  EXPECT_EQ(leak["live_trend_mib_per_min"], 600);
  EXPECT_THAT(finding(leak, "growing_live_set"), HasSubstr("from 10 to 60 MiB"));
  EXPECT_EQ(finding(of_text(log_of(full_collections_leaving({10, 40, 60, 61, 60, 62}))),
                    "growing_live_set"),
            "");
  EXPECT_EQ(finding(of_text(log_of(full_collections_leaving({30, 40, 31, 60, 30, 80}))),
                    "growing_live_set"),
            "");
}

TEST_F(Report, GenerationalZgcIsReadFromItsHeapTables) {
  const Json json =
      of_text(log_of({"GC(0) Minor Collection (Warmup) 10M(10%)->20M(20%) 0.100s",
                      "GC(1) Major Collection (Proactive)",
                      "GC(1) Y:      Live:    -    7M (7%)    5M (5%)    5M (5%)",
                      "GC(1) Y: Reclaimed:    -    -          1M (1%)   30M (30%)",
                      "GC(1) Y:  Promoted:    -    -          2M (2%)   16M (16%)",
                      "GC(1) O: Pause Mark End 0.020ms",
                      "GC(1) O:      Live:    -   11M (11%)  11M (11%)  11M (11%)",
                      "GC(1) O: Reclaimed:    -    -          0M (0%)    6M (6%)",
                      "GC(1) Major Collection (Proactive) 40M(40%)->24M(24%) 7.000s"}));
  EXPECT_EQ(json["allocation_mib_per_s"], (24 - 20 + 30 + 6) / 8);
  EXPECT_EQ(json["promotion_mib_per_s"], 2);
  EXPECT_EQ(json["live_last_mib"], 18);
  EXPECT_EQ(json["causes"]["Proactive"]["pauses"]["count"], 1);
}

TEST_F(Report, G1sRegionSizeIsInferredWithoutTheHeader) {
  const Json json = of_text(log_of({"GC(7) Eden regions: 10->0(10)", "GC(7) Old regions: 5->8",
                                    "GC(7) Pause Young (Normal) (x) 115M->62M(800M) 1.000ms"}));
  EXPECT_EQ(json["promotion_mib_per_s"], 3 * 8 / 2);
}

TEST_F(Report, PartsOfAZgcPauseAreNotPauses) {
  EXPECT_EQ(of_text(log_of({"GC(0) Pause Roots Setup (VM Thread) 0.010ms",
                            "GC(0) Pause Mark Start 0.500ms"}))["pauses"],
            1);
}

TEST_F(Report, AZgcLogWithoutPausesClaimsNoThroughput) {
  const Json json = of_text(log_of(
      {"Using The Z Garbage Collector", "GC(0) Garbage Collection (Warmup) 60M(30%)->8M(4%)"}));
  EXPECT_TRUE(json["throughput_percent"].is_null());
  EXPECT_THAT(json["notes"].dump(), HasSubstr("-Xlog:gc*"));
}

}  // namespace
}  // namespace tessera::test
