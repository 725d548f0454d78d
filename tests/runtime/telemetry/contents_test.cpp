// Metrics, the census and sampled allocations.
#include <dlfcn.h>
#include <sys/auxv.h>

#include <set>

#include "os/symbols.hpp"
#include "tests/runtime/telemetry/files.hpp"

namespace tessera::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::MatchesRegex;

TEST(Prometheus, GivesEveryStatisticOnceWithItsHelpAndType) {
  const Statistics statistics{1,  2,  3,  4,  5,  6s, 7s, 8s, 15,
                              16, 17, 19, 20, 21, 22, 23, 24, 25,
                              26, 29, 30, 31, 32, {}, 27, 28, {9s, 10s, 11s, 12s, 13s, 14s},
                              18};
  constexpr auto list_bytes = sizeof statistics.counters;  // NOLINT(bugprone-sizeof-container)
  static_assert(sizeof statistics == 32 * sizeof(std::uint64_t) + list_bytes,
                "a new member needs a metric");
  const Lines lines = lines_with(to_prometheus(statistics));
  ASSERT_EQ(lines.size(), 3 * 32U);
  std::set<std::string> names;
  for (std::size_t i = 0; i < 32; ++i) {
    const std::string& sample = lines[3 * i + 2];
    const std::string name = sample.substr(0, sample.find(' '));
    EXPECT_TRUE(names.insert(name).second);
    EXPECT_THAT(name, MatchesRegex("tessera_[a-z_]+"));
    EXPECT_EQ(std::stod(sample.substr(name.size())), i + 1) << name;
    EXPECT_THAT(lines[3 * i], testing::StartsWith("# HELP " + name + ' '));
    EXPECT_EQ(lines[3 * i + 1],
              "# TYPE " + name + (name.ends_with("_total") ? " counter" : " gauge"));
  }
  EXPECT_THAT(to_prometheus({.pause_total = 1'000'000'007ns}),
              HasSubstr("\ntessera_pause_seconds_total 1.000000007\n"));
}

TESSERA_COLLECTOR_SUITE(Census);

TEST_P(Census, CountsExactlyWhatIsLive) {
  Heap heap(precise("explicit-gc=off,workers=3,verify=on"));
  Mutator m(heap);
  EXPECT_TRUE(m.census().empty());
  const Local<Node> list(m, make_list(m, 50'000));
  make_list(m, 777);
  const Pin among_garbage(m, m.make_array<char>(100));
  make_garbage(m, 20 * mib);
  const Local<Array<char>> large(m, m.make_array<char>(2 * mib));
  m.make_array<char>(mib);
  EXPECT_THAT(m.census(),
              ElementsAre(FieldsAre(testing::EndsWith("Array<char>"), 2, 2 * mib + 16 + 120),
                          FieldsAre("tessera::test::Node", 50'000, 50'000 * node_bytes)));
  EXPECT_TRUE(is_list(list, 50'000));
}

TEST(CensusByTracing, NeedsNoCollector) {
  Heap heap(Options::parse("collector=none,heap=16M,stacks=precise"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 777));
  const Root<Node> same(m, list);
  make_list(m, 3);
  EXPECT_THAT(m.census(), ElementsAre(FieldsAre("tessera::test::Node", 777, 777 * node_bytes)));
}

TEST(CensusByTracing, IsExactWhileCyclesRun) {
  Heap heap(Options::parse("collector=concurrent,heap=16M,stacks=precise"));
  Mutator m(heap);
  Local<Node> list(m);
  std::atomic<bool> done{false};
  std::thread collecting([&] {
    for (Mutator other(heap); !done;) other.collect();
  });
  for (std::size_t length = 1; length <= 2000; ++length) {
    list = m.make<Node>(list, length);
    make_list(m, 10);
    if (length % 10 != 0) continue;
    EXPECT_THAT(m.census(), ElementsAre(FieldsAre(testing::_, length, length * node_bytes)));
  }
  done = true;
  m.blocking([&] { collecting.join(); });
  EXPECT_TRUE(is_list(list, 2000));
}

struct Small {
  std::uint64_t value;
};

/// The fence keeps the last call from becoming a jump, which would hide its caller.
void stay_on_stack() { std::atomic_signal_fence(std::memory_order_seq_cst); }

[[gnu::noinline]] void make_small(Mutator& m, std::size_t bytes) {
  for (std::size_t made = 0; made < bytes; made += 16) m.make<Small>(made);
  stay_on_stack();
}

[[gnu::noinline]] void make_arrays(Mutator& m, std::size_t bytes, std::size_t each) {
  for (std::size_t made = 0; made < bytes; made += each) m.make_array<char>(each - 16);
  stay_on_stack();
}

[[gnu::noinline]] void descend(Mutator& m, int depth) {
  depth == 0 ? make_small(m, mib) : descend(m, depth - 1);
  stay_on_stack();
}

double bytes_under(const std::string& profile, std::string_view frame) {
  double total = 0;
  for (const std::string& line : lines_with(profile, frame)) {
    total += std::stod(line.substr(line.rfind(' ')));
  }
  return total;
}

TESSERA_COLLECTOR_SUITE(Sampling);

// Each estimate rests on about 2,000 samples, so 10% is over four standard deviations. The seeds
// depend only on how many threads have attached in the process.
TEST_P(Sampling, EstimatesEachStackWhateverTheSizeOfItsObjects) {
  Heap heap(options("sampling=on,sample-interval=16K,verify=on"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  for (int round = 0; round < 32; ++round) {
    make_small(m, mib);
    make_arrays(m, mib, 16 * kib);
    m.make_array<std::uint32_t>(mib / 4 - 4);
    m.collect(Collection::young);
  }
  const std::string profile = heap.allocation_profile();
  EXPECT_NEAR(bytes_under(profile, "::make_small("), 32 * mib, 3.2 * mib);
  EXPECT_NEAR(bytes_under(profile, "::make_arrays("), 32 * mib, 3.2 * mib);
  EXPECT_EQ(bytes_under(profile, "Array<unsigned int>"), 32 * mib);
  EXPECT_THAT(lines_with(profile, "::make_small("),
              Each(MatchesRegex(".*;main;.*TestBody[^;]*;[^;]*make_small[^;]*;[^;]*Small [0-9]+")));
  EXPECT_TRUE(is_list(list, 1000));
}

TEST_P(Sampling, WastesNoBuffer) {
  const auto allocated = [&](const std::string& more) {
    Heap heap(options("young=8M," + more));
    Mutator m(heap);
    make_small(m, 4 * mib);
    EXPECT_EQ(heap.allocation_profile().empty(), more.empty());
    return heap.statistics().allocated_bytes;
  };
  EXPECT_EQ(allocated("sampling=on,sample-interval=1K"), allocated(""));
}

TEST_P(Sampling, ADeepStackKeepsItsInnermostFrames) {
  Heap heap(options("sampling=on,sample-interval=16K"));
  Mutator m(heap);
  descend(m, 100);
  EXPECT_THAT(lines_with(heap.allocation_profile()),
              ElementsAre(MatchesRegex(R"(\[deeper];.*descend.*make_small.*)")));
}

TEST_P(Sampling, CanBeReadWhileThreadsAllocate) {
  Heap heap(options("sampling=on,sample-interval=8K"));
  const auto allocate = [&] {
    Mutator m(heap);
    make_small(m, 16 * mib);
  };
  std::thread first(allocate);
  std::thread second(allocate);
  EXPECT_TRUE(eventually([&] { return !heap.allocation_profile().empty(); }));
  first.join();
  second.join();
  EXPECT_NEAR(bytes_under(heap.allocation_profile(), "Small"), 32 * mib, 3.2 * mib);
}

TEST(Symbols, NameWhatHasNoSymbolByItsModuleOrAddress) {
  const os::Symbols symbols;
  EXPECT_THAT(symbols.name_of(::getauxval(AT_PHDR)),
              MatchesRegex(R"(telemetry_tests\+0x[0-9a-f]+)"));
  EXPECT_EQ(symbols.name_of(0x10), "0x10");
  EXPECT_EQ(os::demangled("f"), "f");
  EXPECT_EQ(os::demangled("_Z1fi"), "f(int)");
}

TEST(Symbols, KnowAModuleThatIsLoadedAfterTheirFirstUse) {
  ASSERT_EQ(os::Symbols().name_of(0x10), "0x10");
  void* const module = ::dlopen("libBrokenLocale.so.1", RTLD_NOW);  // The C library's smallest.
  ASSERT_NE(module, nullptr);
  const auto function = reinterpret_cast<std::uintptr_t>(::dlsym(module, "__ctype_get_mb_cur_max"));
  EXPECT_THAT(os::Symbols().name_of(function), testing::HasSubstr("ctype_get_mb_cur_max"));
  ::dlclose(module);
}

}  // namespace
}  // namespace tessera::test
