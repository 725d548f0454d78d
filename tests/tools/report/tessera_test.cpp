// `tessera report` on Tessera's own logs.
#include <fmt/format.h>
#include <mutex>
#include <set>

#include "runtime/api/options/table.hpp"
#include "tests/runtime/telemetry/files.hpp"
#include "tests/tools/report/fixture.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

double ms(std::chrono::nanoseconds time) { return static_cast<double>(time.count()) / 1e6; }

/// Keeps a changing part of what it makes, and so needs every kind of collection.
void churn(Heap& /*heap*/, Mutator& m) {
  constexpr std::size_t lists = 200;
  const Local<Array<Field<Node>>> kept(m, m.make_array<Field<Node>>(lists));
  for (std::size_t i = 0; i < 12 * lists; ++i) {
    const Ref<Node> list = make_list(m, 1000);
    kept[i * i % 199] = list;
  }
  m.collect();
}

TEST_F(Report, FiguresFromARotatedLogEqualTheHeapsOwn) {
  for (const std::string_view collector : {"regional", "parallel"}) {
    const Folder folder;
    const Statistics heap = run_heap("heap=8M,log-size=32K,log-files=1000,log=" + folder / "gc" +
                                         ",collector=" + std::string(collector),
                                     churn);
    std::vector<std::string> files;
    for (const std::string& name : folder.names()) files.push_back(folder / name);
    const Json log = of_files(files);
    const double rounding = 0.0005 * static_cast<double>(heap.pauses + 1);
    EXPECT_EQ(log["runtime"], "Tessera");
    EXPECT_EQ(log["collector"], collector);
    EXPECT_EQ(log["pauses"], heap.pauses);
    EXPECT_EQ(log["safepoints"], heap.pauses);
    EXPECT_EQ(log["live_measured"], true);
    EXPECT_NEAR(log["live_last_mib"], static_cast<double>(heap.live_bytes) / mib, 0.1);
    EXPECT_EQ(log["full_collections"], heap.full_collections);
    EXPECT_NEAR(log["pause_total_ms"], ms(heap.pause_total), rounding);
    EXPECT_NEAR(log["safepoint_total_ms"], ms(heap.pause_total), 0.001);
    EXPECT_NEAR(log["pause_max_ms"], ms(heap.pause_max), 0.001);
    EXPECT_NEAR(log["stall_total_ms"], ms(heap.paced), 0.0005 * (log["stalls"].get<double>() + 1));
    const double promoted = static_cast<double>(heap.promoted_bytes + heap.pretenured_bytes) / mib;
    EXPECT_GT(promoted, 1);
    EXPECT_NEAR(log["promotion_mib_per_s"].get<double>() * log["elapsed_s"].get<double>(), promoted,
                promoted * 0.001 / log["elapsed_s"].get<double>() + 0.1);
    EXPECT_EQ(log["notes"], Json::array());
    for (const std::string& file : files) EXPECT_EQ(of_files({file})["collector"], collector);
  }
}

TEST_F(Report, FiguresOfTheConcurrentCollectorEqualTheHeapsOwn) {
  const Folder folder;
  const Statistics heap = run_heap("heap=8M,collector=concurrent,log=" + folder / "gc", churn);
  const Json log = of_files({folder / "gc"});
  EXPECT_EQ(log["collector"], "concurrent");
  EXPECT_EQ(log["heap_capacity_mib"], 8);
  EXPECT_EQ(log["live_measured"], true);
  EXPECT_NEAR(log["live_last_mib"], static_cast<double>(heap.live_bytes) / mib, 0.5);
  EXPECT_EQ(log["pauses"], heap.pauses);
  EXPECT_EQ(log["collections"], heap.young_collections + heap.marking_cycles);
  EXPECT_NEAR(log["safepoint_total_ms"], ms(heap.pause_total), 0.001);
  EXPECT_NEAR(log["pause_max_ms"], ms(heap.pause_max), 0.001);
  EXPECT_EQ(log["notes"], Json::array());
}

TEST_F(Report, PacingInTheLogEqualsTheHeapsOwn) {
  const Folder folder;
  const Statistics heap = run_heap("heap=8M,log=" + folder / "gc", [](Heap& own, Mutator& m) {
    hold_cycle(own, m, runtime::regional::Phase::marking);
    Local<Array<Field<Any>>> list(m);  // Of arrays, since a slow thread is never paced.
    while (runtime::held_back_of(own.statistics().delays) < std::chrono::milliseconds(1) &&
           own.statistics().full_collections == 0) {
      const Ref<Array<Field<Any>>> longer = m.make_array<Field<Any>>(500);
      longer[0] = list.get();
      list = longer;
    }
  });
  const Json log = of_files({folder / "gc"});
  EXPECT_GE(ms(heap.paced), 1);
  EXPECT_NEAR(log["lost_ms"]["pacing"], ms(heap.delays.pacing),
              0.0005 * (log["stalls"].get<double>() + 1));
  EXPECT_NEAR(log["stall_total_ms"], ms(heap.paced), 0.0005 * (log["stalls"].get<double>() + 1));
}

TEST_F(Report, NamesAreThoseOfTheHeapsEvents) {
  for (const std::string collector : {"regional", "parallel", "concurrent"}) {
    SCOPED_TRACE(collector);
    const Folder folder;
    std::mutex mutex;
    Json pauses = Json::object();
    std::set<std::string> causes{"marking cycle"};
    {
      Heap heap(Options::parse("heap=8M,log=" + folder / "gc" + ",collector=" + collector));
      const auto subscription = heap.listen([&](const Event& event) {
        if (event.kind != Event::Kind::pause) return;
        const std::lock_guard lock(mutex);
        pauses[std::string(event.name)] = pauses.value(std::string(event.name), 0) + 1;
        causes.emplace(event.cause);
      });
      {
        Mutator m(heap);
        churn(heap, m);
      }
      runtime::Runtime::of(heap).collector->stop();
    }
    const Json log = of_files({folder / "gc"});
    Json reported = Json::object();
    for (const auto& kind : log["pause_kinds"].items())
      reported[kind.key()] = kind.value()["count"];
    EXPECT_EQ(reported, pauses);
    for (const auto& cause : log["causes"].items())
      EXPECT_THAT(causes, testing::Contains(cause.key()));
  }
}

TEST_F(Report, ALogOfTesserasNeedsNoHeaderAndShowsNoWordOfTheJdks) {
  for (const std::string collector : {"regional", "parallel", "concurrent"}) {
    SCOPED_TRACE(collector);
    const std::string log = read(recorded("tessera-1/" + collector + ".log"));
    const Json whole = of_text(log);
    // Truncating a file under its writer leaves a hole.
    const std::size_t first_collection = log.rfind('\n', log.find("GC(")) + 1;
    const Json cut = of_text(std::string(100'000, '\0') + log.substr(first_collection));
    EXPECT_EQ(cut["runtime"], "Tessera");
    for (const char* key : {"collector", "pause_kinds", "pause_phases", "causes"}) {
      EXPECT_EQ(cut[key], whole[key]) << key;
    }
    const std::string text = run_tessera({"report", folder() + "/made.log"}).out;
    for (const char* word : {"JDK", "G1", "ZMark", "System.gc", "Ergonomics", "Young (", "-X"}) {
      EXPECT_THAT(text, testing::Not(HasSubstr(word)));
    }
  }
}

TEST_F(Report, WhatWasPretenuredCountsAsAllocatedAndAsPromoted) {
  const Json log =
      of_text(R"([0.000s][info][gc] GC(0) Pause Young (Normal) (x) 52M->50M(64M) 1.000ms
[2.000s][info][gc,promotion] GC(1) Evacuation: 1 bytes copied, 2097152 bytes promoted
[2.000s][info][gc,promotion] GC(1) Pretenured: 8388608 bytes
[2.000s][info][gc] GC(1) Pause Young (Normal) (x) 54M->52M(64M) 1.000ms
)");
  EXPECT_NEAR(log["allocation_mib_per_s"], 6, 0.1);
  EXPECT_NEAR(log["promotion_mib_per_s"], 5, 0.1);
}

TEST_F(Report, WhatWasAllocatedDuringACycleIsNotCountedAsLive) {
  const auto pause = [](int id, const char* kind, int before, int after, int promoted) {
    return fmt::format(
        "GC({0}) Evacuation: 1 bytes copied, {4} bytes promoted\nGC({0}) Old regions: {2}->{3}\n"
        "GC({0}) Pause Young ({1}) (x) {2}M->{3}M(256M) 1.000ms\n",
        id, kind, before, after, promoted << 20);
  };
  const Json regional =
      of_text(pause(0, "Concurrent Start", 200, 200, 0) + pause(2, "Normal", 200, 215, 15) +
              "GC(1) Pause Cleanup 215M->215M(256M) 1.000ms\n" + pause(3, "Mixed", 215, 170, 0) +
              pause(4, "Normal", 170, 175, 5) + pause(5, "Mixed", 175, 102, 0) +
              pause(6, "Concurrent Start", 102, 102, 0));
  EXPECT_EQ(regional["live_max_mib"], 82);

  const Json concurrent = of_text(R"(GC(0) Generation: young
GC(0) Garbage Collection (Warmup) 180M(70%)->170M(66%)
GC(1) Generation: young
GC(2) Generation: old
GC(1) Reclaimed: 28M (11%)
GC(1) Garbage Collection (Allocation Rate) 180M(70%)->170M(66%)
GC(2) Reclaimed: 70M (27%)
GC(2) Garbage Collection (Allocation Rate) 180M(70%)->120M(47%)
)");
  EXPECT_EQ(concurrent["live_max_mib"], 82);
}

// These files never change: they are what released programs wrote.
TEST_F(Report, ReadsTesserasFormat1) {
  const Json expected = Json::parse(read(recorded("tessera-1/expected.json")));
  ASSERT_EQ(expected.size(), 4U);
  for (const auto& log : expected.items()) {
    const Json actual = of_files({recorded("tessera-1/" + log.key())});
    EXPECT_EQ(actual["notes"], Json::array()) << log.key();
    EXPECT_EQ(actual["pauses"],
              lines_with(read(recorded("tessera-1/" + log.key())), "] Safepoint ").size());
    for (const auto& figure : log.value().items()) {
      EXPECT_EQ(actual[figure.key()], figure.value()) << log.key() << ' ' << figure.key();
    }
  }
}

TEST_F(Report, AdviceForTesseraNamesOnlyOptionsThatExist) {
  const Json log = of_text(R"([0.000s][info][gc] Using G1
[0.000s][info][gc,init] Tessera 9.0.0, collector regional
[0.000s][info][gc,init] Log format: 3
[1.000s][info][gc] GC(0) To-space exhausted
[1.000s][info][gc] GC(0) Pause Young (Normal) (G1 Humongous Allocation) 9M->8M(9M) 300.000ms
[1.000s][info][safepoint] Safepoint "G1CollectForAllocation", Time since last: 1 ns, Reaching safepoint: 20000000 ns, At safepoint: 1 ns, Total: 20000001 ns, Last thread: io 3 (tid 7)
[1.100s][info][gc,pacing] Pacing: 40 delays, longest 0.500ms, total 12.000ms
[1.200s][info][gc,pacing] Allocation Stall (io 3) 6.000ms
[1.200s][warning][gc,log] Dropped lines: 30 (the disk was slow or full)
[90.000s][info][gc] GC(3) Pause Full (G1 Compaction Pause) 9M->8M(9M) 1.000ms
[91.000s][info][gc] GC(4) Pause Full (System.gc()) 9M->8M(9M) 1.000ms
[91.000s][warning][gc,log] Dropped lines: 4 (the disk was slow or full)
)");
  EXPECT_EQ(log["dropped_lines"], 34);
  EXPECT_EQ(log["elapsed_s"], 2.2);
  EXPECT_EQ(log["stalls"], 41);
  EXPECT_EQ(log["stall_kinds"]["Pacing"], Json({{"count", 40}, {"total_ms", 12}, {"max_ms", 0.5}}));
  EXPECT_THAT(log["notes"].dump(), HasSubstr("newer format"));
  EXPECT_THAT(log["findings"].dump(), HasSubstr("the last thread was io 3 (tid 7)"));
  EXPECT_EQ(log["findings"].size(), 8U);
  for (const Json& finding : log["findings"]) {
    std::istringstream advice(finding["advice"].get<std::string>());
    for (std::string word; advice >> word;) {
      EXPECT_FALSE(word.starts_with("-X")) << word;
      const std::size_t equals = word.find('=');
      if (equals == std::string::npos) continue;
      const auto table = runtime::option_table();
      EXPECT_EQ(std::ranges::count(table, word.substr(0, equals), &runtime::OptionSpec::name), 1);
      const std::string setting = word.substr(0, word.find_first_of(".,"));
      if (!setting.ends_with('=')) Options::parse(setting);
    }
  }
}

}  // namespace
}  // namespace tessera::test
