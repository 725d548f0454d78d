// Performance counters. Page faults are the event of choice, since a test can make them exactly.
#include <fcntl.h>
#include <sys/resource.h>

#include <latch>
#include <map>
#include <numeric>

#include "os/counters.hpp"
#include "runtime/api/options/resolve.hpp"
#include "runtime/telemetry/recorder.hpp"
#include "tests/runtime/api/barriers/refuse.hpp"
#include "tests/runtime/telemetry/files.hpp"

namespace tessera::test {
namespace {

using testing::_;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Optional;
using testing::SizeIs;

void take_faults(std::size_t count) {
  const os::Mapping pages(count * os::page_bytes, os::Access::read_write);
  os::advise(pages.range(), os::Advice::no_huge_pages);
  for (std::size_t i = 0; i < count; ++i) {
    static_cast<volatile char*>(pages.range().data())[i * os::page_bytes] = 1;
  }
}

/// The first event's count, by phase.
std::map<std::string_view, std::uint64_t> by_phase(const Statistics& statistics) {
  std::map<std::string_view, std::uint64_t> counts;
  for (const auto& each : statistics.counters) counts[each.phase] = each.counts.at(0).value.value();
  return counts;
}

class Counting : public testing::Test {
 protected:
  Counting() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

using Encodings = std::vector<std::pair<unsigned, std::uint64_t>>;

Encodings encodings_of(std::string_view name, const os::Processor& cpu) {
  Encodings seen;
  for (const os::PerfEvent& event : os::encode_events(name, cpu)) {
    for (const perf_event_attr& attributes : event.encodings) {
      EXPECT_TRUE(attributes.exclude_kernel && !attributes.exclude_user) << event.name;
      seen.emplace_back(attributes.type, attributes.config);
    }
  }
  return seen;
}

os::Processor intel(unsigned model) { return {"GenuineIntel", 6, model}; }
os::Processor amd(unsigned family, unsigned model) { return {"AuthenticAMD", family, model}; }
Encodings raw(std::uint64_t config) { return {{PERF_TYPE_RAW, config}}; }

TEST_F(Counting, EncodesTheDefaultSet) {
  EXPECT_EQ(encodings_of("on+CYCLES+perf_raw::r00c0", intel(0x55)),
            (Encodings{{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
                       {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
                       {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
                       {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
                       {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
                       {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
                       {PERF_TYPE_HW_CACHE,
                        PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_RESULT_MISS << 16},
                       {PERF_TYPE_RAW, 0x02D3},
                       {PERF_TYPE_RAW, 0xC0}}));
}

TEST_F(Counting, RawEventsAreThoseThatLibpfmNames) {
  struct Known {
    const char* pmu;
    os::Processor cpu;
    std::string ours;
    std::string theirs;
  };
  const std::string loads = "MEM_LOAD_L3_MISS_RETIRED:REMOTE_DRAM";
  const std::string uops = "MEM_LOAD_UOPS_LLC_MISS_RETIRED:REMOTE_DRAM";
  const std::string both = "llc-misses+remote-accesses";
  for (const Known& known : std::vector<Known>{
           {"snb_ep", intel(0x2D), "remote-accesses", uops},
           {"ivb_ep", intel(0x3E), "remote-accesses", uops},
           {"hsw_ep", intel(0x3F), "remote-accesses", uops},
           {"bdw_ep", intel(0x4F), "remote-accesses", uops},
           {"skx", intel(0x55), "remote-accesses", loads},
           {"icx", intel(0x6A), "remote-accesses", loads},
           {"amd64_fam17h_zen2", amd(0x17, 0x31), both,
            "DATA_CACHE_REFILLS_FROM_SYSTEM:LS_MABRESP_LCL_DRAM:LS_MABRESP_RMT_CACHE:LS_MABRESP_"
            "RMT_DRAM"
            "+DATA_CACHE_REFILLS_FROM_SYSTEM:LS_MABRESP_RMT_DRAM"},
           {"amd64_fam19h_zen3", amd(0x19, 0x01), both,
            "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:EXT_CACHE_LCL:MEM_IO_LCL:EXT_CACHE_RMT:MEM_IO_RMT"
            "+DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:MEM_IO_RMT"},
           {"amd64_fam19h_zen4", amd(0x19, 0x11), both,
            "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM"
            ":NEAR_CACHE_NEAR_FAR:DRAM_IO_NEAR:FAR_CACHE_NEAR_FAR:DRAM_IO_FAR:ALT_MEM_NEAR_"
            "FAR"
            "+DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:DRAM_IO_FAR"}}) {
    in_new_process([&] {
      ::setenv("LIBPFM_FORCE_PMU", known.pmu, 1);  // NOLINT(concurrency-mt-unsafe)
      ::setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);  // NOLINT(concurrency-mt-unsafe)
      EXPECT_EQ(encodings_of(known.ours, known.cpu), encodings_of(known.theirs, known.cpu))
          << known.pmu;
    });
  }
}

TEST_F(Counting, NewProcessorsNeedNoNewLibpfmAndOthersGetNoWrongEvent) {
  EXPECT_EQ(encodings_of("llc-misses", amd(0x1A, 0x02)), raw(0xDC43));
  EXPECT_EQ(encodings_of("remote-accesses", amd(0x1A, 0x02)), raw(0x4043));
  for (const unsigned model : {0x8FU, 0xCFU, 0xADU, 0xAFU})
    EXPECT_EQ(encodings_of("remote-accesses", intel(model)), raw(0x02D3));
  EXPECT_THAT(encodings_of("remote-accesses", intel(0x9E)), IsEmpty());
  EXPECT_THAT(encodings_of("llc-misses+remote-accesses", amd(0x17, 0x01)), IsEmpty());
}

TEST_F(Counting, TheProcessorIsWhatTheKernelSaysItIs) {
  const Folder root;
  for (const auto& [pmu, type] : {std::pair("cpu_core", 4), {"cpu_atom", 10}, {"msr", 11}}) {
    const std::string folder = root / "sys/bus/event_source/devices/" + pmu;
    std::filesystem::create_directories(folder);
    std::ofstream(folder + "/type") << type << '\n';
  }
  const os::Processor cpu = os::Processor::of_this_machine(root / "");
  EXPECT_THAT(cpu.hybrid_pmus, ElementsAre(4, 10));
  const std::string info = text_of("/proc/cpuinfo");
  EXPECT_THAT(info, HasSubstr("vendor_id\t: " + cpu.vendor +
                              "\ncpu family\t: " + std::to_string(cpu.family) +
                              "\nmodel\t\t: " + std::to_string(cpu.model) + '\n'));
}

/// The events of each group, by their places in the default set.
std::vector<std::string> groups_for(const os::Processor& cpu) {
  const auto events = os::encode_events("on", cpu);
  std::vector<std::string> groups;
  for (const os::Counter& counter : os::plan_counters(events)) {
    if (counter.leads) groups.push_back(std::to_string(counter.attributes->config >> 32) + ':');
    groups.back() += std::to_string(counter.event);
  }
  return groups;
}

TEST_F(Counting, AGroupLeavesACounterForTheWatchdogAndKeepsToOneKindOfCore) {
  EXPECT_THAT(groups_for(amd(0x1A, 0x02)), ElementsAre("0:01", "0:234", "0:567"));
  EXPECT_THAT(groups_for({"GenuineIntel", 6, 0x97, {4, 10}}),
              ElementsAre("0:01", "4:234", "4:56", "10:234", "10:56"));
}

TEST_F(Counting, TheKindsOfCoreAddUpAndAreNotScaled) {
  const std::array<os::Counter, 1> group{{{0, nullptr}}};
  os::Readings readings;
  os::add_reading(group, std::vector<std::uint64_t>{1, 1000, 10, 70}, readings);
  os::add_reading(group, std::vector<std::uint64_t>{1, 1001, 990, 500}, readings);
  EXPECT_EQ(readings[0].value().estimate(), 570U);
  EXPECT_FALSE(readings[0].value().is_scaled());
}

TEST_F(Counting, DecodesAGroupAndScalesWhatWasMultiplexed) {
  const std::array<os::Counter, 2> group{{{2, nullptr}, {0, nullptr}}};
  os::Readings readings;
  EXPECT_FALSE(os::add_reading(group, std::vector<std::uint64_t>{2, 400, 100, 7}, readings));
  EXPECT_TRUE(
      os::add_reading(group, std::vector<std::uint64_t>{2, 400, 100, 7, 1ULL << 60}, readings));
  EXPECT_EQ(readings[0].value().estimate(), 1ULL << 62);
  EXPECT_FALSE(readings[1]);

  const os::Tally before = readings[2].value();
  EXPECT_EQ(before.estimate(), 28U);
  EXPECT_TRUE(before.is_scaled());
  const auto since = [&](os::Tally now) {
    return std::pair((now - before).estimate(), (now - before).is_scaled());
  };
  EXPECT_THAT(since({17, 500, 200}), FieldsAre(10, false));
  EXPECT_THAT(since({17, 700, 300}), FieldsAre(15, true));
  EXPECT_THAT(since({7, 500, 100}), FieldsAre(std::nullopt, false)) << "it never ran";
  EXPECT_THAT(since(before), FieldsAre(0, false)) << "no time passed";
}

TEST_F(Counting, AScopeCountsItsOwnThreadFromItsStart) {
  take_faults(8000);
  const CounterScope scope("page-faults+task-clock");
  std::thread([] { take_faults(8000); }).join();
  take_faults(1000);
  const std::vector<Count> counts = scope.counts();
  EXPECT_THAT(counts, ElementsAre(FieldsAre("page-faults", Optional(Ge(1000U)), false),
                                  FieldsAre("task-clock", Optional(Ge(1000U)), false)));
  EXPECT_LT(counts[0].value, 8000U);
  EXPECT_THAT(CounterScope("off").counts(), IsEmpty());
}

TEST_F(Counting, RefusesBadNames) {
  const auto refuses = [](const std::string& names, std::string_view cause) {
    EXPECT_TRUE(throws_naming<OptionError>(cause, [&] { const CounterScope scope(names); }));
    EXPECT_TRUE(throws_naming<OptionError>(cause, [&] { const Heap heap({.counters = names}); }));
  };
  refuses("cycles+no_such_event", "cannot encode 'no_such_event'");
  for (const char* names : {"cycles+", "+", "a b", "a\"", "a,b"})
    refuses(names, "option counters cannot be");
  refuses("on+r1+r2+r3+r4+r5+r6+r7+r8+r9", "more than 16 events");
  EXPECT_EQ(Options::parse("counters=on+cycles:u=1").counters, "on+cycles:u=1");
}

TEST_F(Counting, WhatIsForbiddenIsUnavailableAndSaidOnce) {
  in_new_process([] {
    refuse_call(SCMP_SYS(perf_event_open), EACCES);
    const Folder folder;
    const Statistics statistics = run_heap("counters=on,log=" + folder / "gc.log", collecting(3));
    ASSERT_THAT(statistics.counters, SizeIs(Ge(2U)));
    for (const PhaseCounts& phase : statistics.counters) {
      EXPECT_THAT(phase.counts, testing::Each(FieldsAre(_, std::nullopt, false)));
    }
    const std::string log = text_of(folder / "gc.log");
    EXPECT_THAT(lines_with(log, "Unavailable"), ElementsAre(HasSubstr("seccomp forbids")));
    EXPECT_THAT(log, HasSubstr("Total for mutator: task-clock=unavailable "));
    EXPECT_THAT(to_prometheus(statistics), Not(HasSubstr("{")));
  });
}

TEST_F(Counting, APhaseThatHasNeverBeenCountedHasNoValue) {
  in_new_process([] {
    Heap heap(Options::parse("heap=16M,counters=task-clock"));
    refuse_call(SCMP_SYS(perf_event_open), EMFILE);
    const Mutator m(heap);
    EXPECT_EQ(heap.statistics().counters.at(0).counts.at(0).value, std::nullopt);
  });
}

std::vector<int> counters_in_the_hosts_table() {
  std::vector<int> numbers;
  for (const auto& open : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (std::filesystem::read_symlink(open) == "anon_inode:[perf_event]")
      numbers.push_back(std::stoi(open.path().filename()));
  }
  return numbers;
}

Count mutators_count(const Heap& heap) { return heap.statistics().counters.at(0).counts.at(0); }

bool has_private_tables() {
  const os::FileThread thread;
  return thread.ask([&] { return thread.has_own_table(); });
}

void limit_descriptors(rlim_t most) {
  const rlimit limit{most, most};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &limit), 0);
}

TEST_F(Counting, MoreThreadsThanDescriptorsAreAllCountedAndTheHostKeepsItsShare) {
  for (const bool refuses_tables : {false, true}) {
    in_new_process([&] {
      if (refuses_tables) refuse_call(SCMP_SYS(close_range), ENOSYS);
      constexpr std::size_t count = 40;
      limit_descriptors(64);
      Heap heap(Options::parse("heap=16M,counters=page-faults+task-clock"));
      std::latch attached(count + 1);
      std::latch seen(1);
      std::vector<std::jthread> threads(count);
      for (std::jthread& thread : threads) {
        thread = std::jthread([&] {
          const Mutator m(heap);
          take_faults(100);
          attached.count_down();
          seen.wait();
        });
      }
      attached.arrive_and_wait();
      EXPECT_LE(counters_in_the_hosts_table().size(), 8U);
      const Count faults = mutators_count(heap);
      EXPECT_EQ(faults.scaled, !has_private_tables());
      EXPECT_THAT(faults.value, Optional(Ge(faults.scaled ? 100 : 100 * count)));
      seen.count_down();
    });
  }
}

TEST_F(Counting, AHostWithNoDescriptorsLeftIsCounted) {
  if (!has_private_tables()) GTEST_SKIP() << "close_range is refused here";
  in_new_process([] {
    limit_descriptors(64);
    Heap heap(Options::parse("heap=16M,counters=page-faults"));
    std::vector<int> taken;
    for (int number = 0; (number = ::open("/dev/null", O_RDONLY)) >= 0;) taken.push_back(number);
    const Mutator m(heap);
    take_faults(100);
    std::ranges::for_each(taken, ::close);
    EXPECT_THAT(mutators_count(heap), FieldsAre(_, Optional(Ge(100U)), false));
  });
}

void spin_for(os::Duration time) {
  const os::Duration end = os::CpuTime::of_this_thread().total + time;
  while (os::CpuTime::of_this_thread().total < end) {
  }
}

TEST_F(Counting, LostCountersAreOpenedAgainAndTheirEstimateNeverFalls) {
  Heap heap(Options::parse("heap=16M,counters=page-faults"));
  const Mutator m(heap);
  const os::Duration start = os::CpuTime::of_this_thread().total;
  take_faults(1000);
  const std::uint64_t counted = mutators_count(heap).value.value();
  const os::Duration time = os::CpuTime::of_this_thread().total - start;

  ASSERT_THAT(counters_in_the_hosts_table(), SizeIs(1));
  ::close(counters_in_the_hosts_table().front());
  spin_for(time);
  const Count estimated = mutators_count(heap);
  EXPECT_THAT(estimated, FieldsAre(_, Optional(testing::Gt(counted)), true));
  EXPECT_THAT(counters_in_the_hosts_table(), SizeIs(1));

  spin_for(4 * time);  // With no faults, which lowers their rate.
  EXPECT_GE(mutators_count(heap).value, estimated.value);
}

TEST_F(Counting, OffLoadsAndOpensNothing) {
  in_new_process([] {
    run_heap("", [](Heap& heap, Mutator& m) {
      m.collect();
      EXPECT_THAT(heap.statistics().counters, IsEmpty());
      EXPECT_THAT(text_of("/proc/self/maps"), Not(HasSubstr("libpfm")));
      for (const auto& open : std::filesystem::directory_iterator("/proc/self/fd")) {
        EXPECT_NE(std::filesystem::read_symlink(open), "anon_inode:[perf_event]");
      }
    });
  });
}

TEST_F(Counting, AHelperCountsForThePhaseThatItHelps) {
  runtime::PhaseCounters phases(runtime::events_named("page-faults"));
  runtime::Listeners listeners;
  runtime::Recorder recorder({}, phases, listeners);
  runtime::WorkerPool pool("helper", 2, runtime::WorkerPool::Sizing::always_all);
  phases.on_attach();
  {
    const runtime::PhaseScope counted(recorder, "work");
    std::atomic<bool> helped{false};
    pool.run(2, [&](runtime::WorkerId worker) {
      take_faults(2000);
      helped = helped || worker != runtime::WorkerId{};
      EXPECT_TRUE(eventually([&] { return helped.load(); }));
    });
  }
  take_faults(1000);
  const auto accounts = phases.accounts();
  ASSERT_THAT(accounts, ElementsAre(FieldsAre("mutator", _), FieldsAre("work", _)));
  EXPECT_GE(accounts[0].tallies[0].count, 1000U);
  // A ratio, since a sanitizer's shadow memory multiplies the faults.
  EXPECT_LT(2 * accounts[0].tallies[0].count, accounts[1].tallies[0].count);
  EXPECT_GE(accounts[1].tallies[0].count, 4000U);
}

TESSERA_COLLECTOR_SUITE(Attribution);

TEST_P(Attribution, MutatorsCountWhetherTheyHaveEndedOrNot) {
  Heap heap(options("counters=page-faults"));
  Mutator m(heap);
  take_faults(3000);
  std::thread([&] {
    take_faults(30'000);  // Not attached yet.
    const Heap::Enter entered(heap);
    take_faults(3000);
  }).join();
  m.collect();
  const std::uint64_t faults = by_phase(heap.statistics()).at("mutator");
  EXPECT_GE(faults, 6000U);
  EXPECT_LT(faults, 30'000U);
}

TEST_P(Attribution, PhasesAppearInTheStatisticsAndAddUpInTheLog) {
  const Folder folder;
  const Statistics statistics =
      run_heap("counters=perf::task-clock,collector=" + std::string(GetParam()) +
                   ",log=" + folder / "gc.log",
               [](Heap& /*heap*/, Mutator& m) {
                 const Local<Node> list(m, make_list(m, 1000));
                 shake(m);
                 m.collect(Collection::young);
               });
  const auto counts = by_phase(statistics);
  const std::string log = text_of(folder / "gc.log");
  const std::string phase = is_concurrent() ? "old mark" : "evacuate";
  EXPECT_GT(counts.at("pause"), 0U);
  EXPECT_GT(counts.at(is_concurrent() ? "young mark" : "compact"), 0U);
  const std::string label = " for " + phase + ": perf\\x3a\\x3atask-clock=";
  const std::vector<double> parts = numbers_after(log, "Counted" + label);
  EXPECT_THAT(numbers_after(log, "Total" + label), ElementsAre(counts.at(phase)));
  EXPECT_EQ(std::reduce(parts.begin(), parts.end()), counts.at(phase));
  EXPECT_THAT(log, Not(HasSubstr("Unavailable")));
  EXPECT_THAT(
      to_prometheus(statistics),
      ContainsRegex(
          "\ntessera_counted_events_total.phase=\"mutator\",event=\"perf::task-clock\". [1-9]"));
}

TEST_F(Counting, ARegionalCycleHasPhasesOfItsOwn) {
  const auto counts = by_phase(run_heap("counters=task-clock", [](Heap& heap, Mutator& m) {
    hold_cycle(heap, m, runtime::regional::Phase::marking);
    finish_cycle(heap, m);
  }));
  for (const char* phase : {"concurrent mark", "finish marking", "scrub and rebuild"}) {
    EXPECT_GT(counts.at(phase), 0U);
  }
}

}  // namespace
}  // namespace tessera::test
