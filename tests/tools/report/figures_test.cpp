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

TEST_F(Report, FullCollectionsInsideAYoungPauseAreOneStop) {
  const std::string full = "[5.500s][info][gc] GC(1) Pause Full (x) 90M->40M(99M) 300.000ms\n";
  const std::string again = "[5.500s][info][gc] GC(2) Pause Full (x) 40M->40M(99M) 100.000ms\n";
  const std::string young = "[5.500s][info][gc] GC(0) Pause Young (x) 90M->40M(99M) 500.000ms\n";
  for (const std::string& inside : {full, full + again}) {
    const Json json = of_text(fmt::format("[0.500s][info][gc] Using Serial\n{}{}", inside, young));
    EXPECT_EQ(json["pause_kinds"],
              Json({{"Full", {{"count", 1}, {"total_ms", 500}, {"max_ms", 500}}}}));
    EXPECT_EQ(json["throughput_percent"], 90);
    EXPECT_EQ(json["full_collections"], 1);
    EXPECT_EQ(json["findings"].size(), 1);
  }
  EXPECT_EQ(of_text(young + full)["pauses"], 2);
}

TEST_F(Report, ALongSafepointThatWasNoCollectionIsAFinding) {
  const auto safepoint = [](const std::string& operation, int ms) {
    return fmt::format(
        "Safepoint \"{0}\", Time since last: 1 ns, Reaching safepoint: 0 ns, At safepoint: "
        "{1}000000 ns, Total: {1}000000 ns",
        operation, ms);
  };
  const auto found = [this](const std::vector<std::string>& messages) {
    return finding(of_text(log_of(messages)), "long_safepoints");
  };
  const std::string full = "GC(0) Pause Full (Heap Dump Initiated GC) 9M->1M(20M) 300.000ms";
  EXPECT_THAT(found({full, safepoint("ThreadDump", 900)}), HasSubstr("900.0 ms, for ThreadDump"));
  EXPECT_THAT(found({"Entering safepoint region: RevokeBias",
                     "Total time for which application threads were stopped: 0.2500000 seconds, "
                     "Stopping threads took: 0.0500000 seconds"}),
              HasSubstr("200.0 ms, for RevokeBias"));
  EXPECT_THAT(found({full + "\n[0.000s][info][safepoint] " + safepoint("HeapDumper", 800)}),
              HasSubstr("500.0 ms, for HeapDumper"));
  EXPECT_EQ(found({safepoint("G1CollectFull", 900), safepoint("ThreadDump", 2)}), "");
}

TEST_F(Report, TheLiveSetIsWhatTheLastMixedPauseLeaves) {
  std::vector<std::string> messages;
  const auto pause = [&](const std::string& title, int after) {
    messages.push_back(
        fmt::format("GC({}) Pause {} 210M->{}M(256M) 1.000ms", messages.size(), title, after));
  };
  for (const int floor : {82, 83, 0}) {
    pause("Young (Concurrent Start) (x)", 200);
    pause("Cleanup", 210);
    pause("Young (Prepare Mixed) (x)", 200);
    pause("Young (Mixed) (x)", 170);
    if (floor == 0) break;  // The log ends with the garbage still there.
    pause("Young (Mixed) (x)", floor);
    pause("Young (Normal) (x)", 100);
  }
  const Json json = of_text(log_of(messages));
  EXPECT_EQ(json["live_first_mib"], 82);
  EXPECT_EQ(json["live_last_mib"], 83);
  EXPECT_EQ(json["live_max_mib"], 83);
  EXPECT_EQ(json["live_measured"], false);
}

TEST_F(Report, TheChartHasASeriesForEachKindOfPause) {
  const std::string page = write("page.html", "");
  ASSERT_EQ(
      run_tessera({"report", recorded("tessera-1/regional-mixed.log"), "--html", page}).status, 0);
  for (const std::string kind : {"young", "mixed", "concurrent start", "remark", "cleanup"}) {
    EXPECT_TRUE(read(page).find("name&quot;:&quot;" + kind + "&quot;") != std::string::npos)
        << kind;
  }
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
