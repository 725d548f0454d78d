// What the log says.
#include <algorithm>
#include <locale>
#include <numeric>
#include <set>

#include "runtime/telemetry/text.hpp"
#include "tests/runtime/collectors/concurrent/held_cycles.hpp"
#include "tests/runtime/telemetry/files.hpp"
#include "tests/support/background.hpp"

namespace tessera::test {
namespace {

using namespace std::chrono_literals;
using runtime::regional::Phase;
using testing::_;
using testing::ContainsRegex;
using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;
using testing::SizeIs;

class Log : public testing::Test {
 protected:
  template <class Program>
  std::string log_of(const std::string& options, Program program) {
    statistics = run_heap(options + ",log=" + folder / "gc.log", program);
    return text_of(folder / "gc.log");
  }

  /// "tags text" for the lines with `part`, with each run of digits as N unless it is in a word.
  static Lines shapes(const std::string& log, std::string_view part) {
    Lines shapes;
    for (const std::string& line : lines_with(log, part)) {
      const std::size_t end = line.find("] ");
      const std::size_t tags = line.rfind('[', end) + 1;
      std::string shape = line.substr(tags, line.find_first_of(" ]", tags) - tags);
      for (const char letter : line.substr(end + 1)) {
        if (std::isdigit(letter) == 0 || shape.back() == 'G') {
          shape += letter;
        } else if (shape.back() != 'N') {
          shape += 'N';
        }
      }
      shapes.push_back(shape);
    }
    return shapes;
  }

  Folder folder;
  Statistics statistics;
};

void keep_a_list(Heap& /*heap*/, Mutator& m) {
  const Local<Node> list(m, make_list(m, 1000));
  m.collect(Collection::young);
  m.collect(Collection::young);
  m.collect();
}

TEST_F(Log, RegionalWritesAPauseAsG1Does) {
  const std::string log = log_of("collector=regional,heap=64M,stacks=precise", keep_a_list);
  EXPECT_THAT(lines_with(log).front(), EndsWith("] Using G1"));
  EXPECT_THAT(log, ContainsRegex("] Tessera [0-9.]+, collector regional\n.*] Log format: 2\n"));
  EXPECT_THAT(log, HasSubstr("] Heap region size: 2M\n"));
  EXPECT_THAT(
      shapes(log, "GC(0)"),
      ElementsAre("gc,start GC(N) Pause Young (Normal) (System.gc())",
                  "gc,task GC(N) Workers: N of N", "gc,steps GC(N)   merge remembered sets: N.Nms",
                  "gc,steps GC(N)   evacuate: N.Nms", "gc,steps GC(N)   free regions: N.Nms",
                  "gc,age GC(N) Desired survivor size N bytes, new threshold N (max threshold N)",
                  "gc,age GC(N) - age N: N bytes, N total",
                  "gc,promotion GC(N) Evacuation: N bytes copied, N bytes promoted",
                  "gc,heap GC(N) Eden regions: N->N(N)", "gc,heap GC(N) Survivor regions: N->N(N)",
                  "gc,heap GC(N) Old regions: N->N", "gc,heap GC(N) Humongous regions: N->N",
                  "gc GC(N) Pause Young (Normal) (System.gc()) NM->NM(NM) N.Nms",
                  "gc,cpu GC(N) User=N.Ns Sys=N.Ns Real=N.Ns"));
  EXPECT_THAT(log, HasSubstr("GC(0) Eden regions: 1->0("));
  EXPECT_THAT(log, HasSubstr("GC(2) Old regions: 0->1\n"));
  EXPECT_THAT(log, HasSubstr("GC(2) Pause Full (System.gc()) 2M->2M("));
  EXPECT_THAT(lines_with(log).back(), EndsWith("[gc,heap,exit] Heap"));
}

TEST_F(Log, ParallelGivesGenerationsAndAges) {
  const std::string log = log_of("collector=parallel,workers=1,stacks=precise", keep_a_list);
  EXPECT_THAT(lines_with(log).front(), EndsWith("] Using Parallel"));
  EXPECT_THAT(log, HasSubstr("GC(0) - age 1: 24000 bytes, 24000 total\n"));
  EXPECT_THAT(log, HasSubstr("GC(1) - age 2: 24000 bytes, 24000 total\n"));
  EXPECT_THAT(log, HasSubstr("GC(2) PSYoungGen: 512K->0K("));
  EXPECT_THAT(log, HasSubstr("GC(2) ParOldGen: 0K->512K("));
  EXPECT_THAT(log, HasSubstr("GC(2) Pause Full (System.gc()) 512K->512K("));
  const auto user = numbers_after(log, "User=");
  const auto system = numbers_after(log, "Sys=");
  ASSERT_THAT(user, SizeIs(3));
  for (std::size_t i = 0; i < user.size(); ++i) EXPECT_GT(user[i] + system[i], 0);
}

TEST_F(Log, ConcurrentWritesEachGenerationsCycleAsZgcDoes) {
  const std::string log =
      log_of("collector=concurrent,stacks=precise", [](Heap&, Mutator& m) { m.collect(); });
  EXPECT_THAT(lines_with(log).front(), EndsWith("] Initializing The Z Garbage Collector"));
  EXPECT_THAT(log, HasSubstr("GC(1) Generation: young\n"));
  EXPECT_THAT(log, HasSubstr("GC(2) Generation: old\n"));
  Lines cycle = shapes(log, "GC(2)");
  std::erase_if(cycle, [](const std::string& line) {
    return line.starts_with("gc,cpu") || line.starts_with("gc,task") ||
           line.starts_with("gc,recap") || line.starts_with("gc,live");
  });
  EXPECT_THAT(
      cycle,
      ElementsAre("gc,start GC(N) Garbage Collection (System.gc())", _,
                  "gc,phases GC(N) Pause Mark Start N.Nms", "gc,phases GC(N) Concurrent Mark N.Nms",
                  "gc,phases GC(N) Pause Mark End N.Nms",
                  "gc,phases GC(N) Concurrent Select Relocation Set N.Nms",
                  "gc,phases GC(N) Pause Relocate Start N.Nms",
                  "gc,phases GC(N) Concurrent Relocate N.Nms", "gc,heap GC(N) Capacity: NK (N%)",
                  "gc,cycle GC(N) Reclaimed: NK (N%)",
                  "gc GC(N) Garbage Collection (System.gc()) NK(N%)->NK(N%)"));
}

TEST_F(Log, ShowsThePinnedObjectsAsTheStatisticsDo) {
  for (const std::string_view collector : collectors) {
    const std::string log = log_of("collector=" + std::string(collector), [](Heap&, Mutator& m) {
      const Ref<Node> held = make_list(m, 1);
      m.collect(Collection::young);
      EXPECT_TRUE(is_list(held, 1));
    });
    EXPECT_EQ(statistics.pinned_objects, 1U) << collector;
    EXPECT_EQ(statistics.pinned_bytes, node_bytes) << collector;
    EXPECT_THAT(log, HasSubstr("Pinned: 1 objects, 24 bytes\n")) << collector;
  }
}

TEST_F(Log, TheRoomBesideAPinnedObjectIsNotLive) {
  const std::string log =
      log_of("collector=regional,region=1M,heap=32M", [](Heap& heap, Mutator& m) {
        const Ref<Node> held = make_list(m, 1);
        runtime::Runtime::of(heap).collector->start_collection(
            *runtime::MutatorThread::current(), runtime::Generation::old, "explicit");
        await_collector(heap, m);
        EXPECT_TRUE(is_list(held, 1));
      });
  EXPECT_THAT(log, HasSubstr("Live: 0M"));
}

TEST_F(Log, SafepointsAddUpToTheStatistics) {
  const std::string log = log_of("", [](Heap&, Mutator& m) { make_garbage(m, 64 * mib); });
  const auto totals = numbers_after(log, "Total: ");
  ASSERT_GT(totals.size(), 3U);
  EXPECT_EQ(totals.size(), statistics.pauses);
  EXPECT_EQ(std::reduce(totals.begin(), totals.end()), statistics.pause_total.count());
  EXPECT_THAT(shapes(log, "[safepoint"),
              Each("safepoint Safepoint \"G1CollectForAllocation\", Time since last: N ns, "
                   "Reaching safepoint: N ns, At safepoint: N ns, Total: N ns"));
}

TEST_F(Log, ACycleHasItsOwnNumberAndItsPhasesInOrder) {
  const std::string log = log_of("", [](Heap& heap, Mutator& m) {
    const Local<Node> list(m, make_list(m, 1000));
    m.collect();
    hold_cycle(heap, m, Phase::marking);
    m.collect(Collection::young);
    finish_cycle(heap, m);
  });
  Lines cycle = shapes(log, "GC(2)");
  std::erase_if(cycle, [](const std::string& line) {
    return !line.starts_with("gc ") && !line.starts_with("gc,marking");
  });
  EXPECT_THAT(
      cycle,
      ElementsAre(
          "gc GC(N) Concurrent Cycle", EndsWith("Concurrent Scan Root Regions"),
          EndsWith("Concurrent Scan Root Regions N.Nms"), EndsWith("Concurrent Mark (N.Ns)"),
          EndsWith("Concurrent Mark (N.Ns, N.Ns) N.Nms"), "gc GC(N) Pause Remark NK->NK(NK) N.Nms",
          EndsWith("Concurrent Rebuild Remembered Sets"), _,
          "gc GC(N) Pause Cleanup NK->NK(NK) N.Nms", EndsWith("Concurrent Cleanup for Next Mark"),
          _, "gc GC(N) Concurrent Cycle N.Nms"));
  EXPECT_LT(log.find("GC(1) Pause Young (Concurrent Start)"), log.find("GC(1) User="));
  EXPECT_LT(log.find("GC(1) User="), log.find("GC(2) Concurrent Cycle"));
  EXPECT_LT(log.find("GC(3) Pause Young (Normal)"), log.find("GC(2) Pause Remark"));
  EXPECT_TRUE(std::ranges::is_sorted(numbers_after(log, "+0000][")));
}

TEST_F(Log, GivesTheLiveSetOfBothGenerationsAndNoGarbage) {
  constexpr std::size_t nodes = mib / node_bytes;
  for (const std::string_view collector : collectors) {
    const std::string log = log_of("young=8M,stacks=precise,collector=" + std::string(collector),
                                   [&](Heap& heap, Mutator& m) {
                                     const Local<Node> kept(m, make_list(m, 2 * nodes));
                                     Local<Node> dropped(m, make_list(m, 2 * nodes));
                                     m.collect();
                                     dropped = make_list(m, nodes / 4);
                                     if (collector != "regional") return m.collect();
                                     hold_cycle(heap, m, Phase::marking);
                                     finish_cycle(heap, m);
                                   });
    const auto live = numbers_after(log, " Live: ");
    ASSERT_GE(live.size(), 2U) << collector;
    EXPECT_THAT(live, testing::Contains(4 * kib)) << collector;
    EXPECT_NEAR(live.back(), 2.25 * kib, 16) << collector;
    EXPECT_THAT(lines_with(log, " Live: ").back(), EndsWith("K (14%)"));
  }
}

TEST_F(Log, SaysWhichRegionsGetRememberedSetsAndWhy) {
  std::string log =
      log_of("region=64K,young=8M,pause=10s,stacks=precise", [](Heap& heap, Mutator& m) {
        const Local<Table> dense(m, make_dense(m));
        m.collect();  // Now, so that no young collection mixes its nodes with the others.
        std::vector<Root<Table>> sparse(32);
        for (Root<Table>& table : sparse) table = make_dense(m);
        m.collect();
        for (const Root<Table>& table : sparse) {
          for (std::size_t i = 0; i < table_size; ++i) {
            if (i % 16 != 0) table[i].store(nullptr);
          }
        }
        hold_cycle(heap, m, Phase::marking);
        finish_cycle(heap, m);
      });
  log.erase(0, log.rfind("Pause Full"));  // A cycle may have run while the tables were made.
  const auto regions = [&](const std::string& action) {
    std::set<int> numbers;
    for (const std::string& line : lines_with(log, ") " + action + " ")) {
      EXPECT_THAT(
          line,
          ContainsRegex(
              R"(\[debug]\[gc,remset,tracking] GC.* regions \([a-z ]+\), [0-9]+K live of [0-9]+K:)"));
      const std::size_t before = numbers.size();
      std::istringstream runs(line.substr(line.rfind(':') + 1));
      for (int first = 0, last = 0; runs >> first;) {
        if (last = first; runs.peek() == '-') runs.ignore() >> last;
        while (first <= last) numbers.insert(first++);
      }
      EXPECT_EQ(numbers.size() - before, numbers_after(line, action).at(0)) << line;
    }
    return numbers;
  };
  const std::set<int> rebuilt = regions("Rebuild");
  EXPECT_FALSE(rebuilt.empty());
  EXPECT_THAT(log, HasSubstr(" regions (too full), "));
  for (const int region : regions("Skip")) EXPECT_FALSE(rebuilt.contains(region)) << region;
  std::set<int> settled = regions("Keep");
  settled.merge(regions("Drop"));
  EXPECT_EQ(settled, rebuilt);
  EXPECT_LT(log.find(") Rebuild "), log.find(") Concurrent Rebuild"));
}

TEST_F(Log, AFullCollectionAbortsACycle) {
  const std::string log = log_of("", [](Heap& heap, Mutator& m) {
    hold_cycle(heap, m, Phase::marking);
    m.collect();
  });
  EXPECT_THAT(log, ContainsRegex("GC.2. Pause Full.*GC.1. Concurrent Mark Abort\n[^\n]*"
                                 "GC.1. Concurrent Cycle [0-9.]+ms\n"));
}

TEST_F(Log, AFailedEvacuationIsNamed) {
  for (const std::string collector : {"regional", "parallel"}) {
    const std::string log = log_of("young=12M,collector=" + collector, [](Heap&, Mutator& m) {
      const Local<Node> list(m, make_list(m, 10 * mib / node_bytes));
      m.collect(Collection::young);
    });
    EXPECT_THAT(log, HasSubstr("GC(0) To-space exhausted\n"));
  }
}

TEST_F(Log, ShortDelaysAreSummedAndALongOneNamesItsThread) {
  const std::string log = log_of("", [](Heap& heap, Mutator& /*m*/) {
    std::thread([&] {
      ::pthread_setname_np(::pthread_self(), "hungry");
      runtime::Recorder& recorder = runtime::Runtime::of(heap).recorder;
      for (int i = 0; i < 1000; ++i) {
        recorder.on_delayed({.helping = 200us, .committing = 50us}, {});
      }
      recorder.on_delayed({.pacing = 12ms, .barriers = 345'678ns}, {});
      recorder.on_delayed({.committing = 20ms}, {});
    }).join();
  });
  const auto counts = numbers_after(log, "Pacing: ");
  const auto totals = numbers_after(log, " delays, longest 0.250ms, total ");
  EXPECT_LT(counts.size(), 1000U);
  EXPECT_EQ(std::reduce(counts.begin(), counts.end()), 1001);
  EXPECT_EQ(std::reduce(totals.begin(), totals.end()), 250);
  EXPECT_THAT(log, HasSubstr("] Allocation Stall (hungry) 12.346ms\n"));
  EXPECT_THAT(log, HasSubstr("] Lost to: pacing 12.000ms, barriers 0.346ms\n"));
  EXPECT_THAT(log, HasSubstr("] Pacing: 1 delays, longest 20.000ms, total 20.000ms\n"));
}

TEST_F(Log, TheCausesOfLostTimeAddUpToTheStatistics) {
  for (const std::string_view collector : collectors) {
    const std::string log = log_of("collector=" + std::string(collector),
                                   [](Heap&, Mutator& m) { make_garbage(m, 64 * mib); });
    EXPECT_GT(statistics.delays.committing.count(), 0) << collector;
    std::string losses;
    for (const std::string& line : lines_with(log, "] Lost to: "))
      losses += line.substr(line.find("Lost to: ")) + "\n";
    for (const auto& [member, name] : runtime::delay_causes) {
      const auto parts = numbers_after(losses, std::string(name) + " ");
      EXPECT_NEAR(std::reduce(parts.begin(), parts.end()),
                  1000 * os::seconds(statistics.delays.*member),
                  0.00051 * runtime::real(parts.size()))
          << collector << " " << name;
    }
  }
}

TEST_F(Log, TheLastThreadIsNamedAndItsNameStaysText) {
  const std::string log = log_of("", [](Heap& heap, Mutator& m) {
    pause_behind(heap, m, "io 3");
    m.collect();
    pause_behind(heap, m, "\n[gc] GC(7)\xff\\");
  });
  EXPECT_THAT(lines_with(log, "[safepoint"),
              ElementsAre(ContainsRegex(" ns, Last thread: io 3 .tid [0-9]+.$"), EndsWith(" ns"),
                          HasSubstr(R"(Last thread: \x0a\x5bgc\x5d GC\x287\x29\xff\x5c (tid )")));
}

TEST_F(Log, APathStaysText) {
  const std::string path = folder / "[gc] Using Serial";
  run_heap("log=" + path, collecting(0));
  EXPECT_THAT(text_of(path), HasSubstr(R"(/\x5bgc\x5d\x20Using\x20Serial,)"));
  EXPECT_THAT(text_of(path), Not(HasSubstr("Using Serial")));
}

TEST_F(Log, EveryLineHasItsDecoratorsInAnyLocale) {
  struct Commas : std::numpunct<char> {
    [[nodiscard]] char do_decimal_point() const override { return ','; }
    [[nodiscard]] std::string do_grouping() const override { return "\1"; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new Commas));
  const std::string log = log_of("collector=parallel,stacks=precise", keep_a_list);
  std::locale::global(before);
  EXPECT_THAT(log, HasSubstr(" 24000 bytes"));
  EXPECT_THAT(lines_with(log),
              Each(MatchesRegex(R"(\[20[0-9-]{8}T[0-9:]{8}\.[0-9]{3}\+0000]\[[0-9]+\.[0-9]{3}s])"
                                R"(\[(info|debug|trace)]\[[a-z,]+ *] [ -~]+)")));
}

TEST(Text, WritesDatesAndRoundsTimes) {
  namespace text = runtime::text;
  std::string out;
  text::append(out, text::Date{std::chrono::system_clock::time_point(1'709'168'523'004'999us)}, " ",
               text::in_units(1'999'500ns, 1ms, 3), " ", text::in_units(7us, 1s, 6), " ",
               text::in_units(-1s, 1ns, 0));
  EXPECT_EQ(out, "2024-02-29T01:02:03.004 2.000 0.000007 0");
}

}  // namespace
}  // namespace tessera::test
