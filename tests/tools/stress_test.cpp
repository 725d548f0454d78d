#include <fmt/core.h>
#include <cstdlib>
#include <iterator>
#include <tuple>

#include "os/write_tracker.hpp"
#include "tests/support/collectors.hpp"
#include "tests/support/one_cpu.hpp"
#include "tests/support/suite.hpp"
#include "tests/tools/run_tessera.hpp"
#include "tools/stress/footprint.hpp"
#include "tools/stress/run.hpp"
#include "tools/stress/visit.hpp"

namespace tessera::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ValuesIn;

/// A sanitizer makes these runs some five to twenty times slower.
constexpr std::uint64_t scale_down = sanitized ? 4 : 1;

/// The heap is filled once at most. A sanitized verifier would take a minute over the collections
/// of that, so there it is left to the runs with no verifier, and to SurvivesRunningOutOfMemory.
stress::Outcome run_stress(Heap& heap, std::uint64_t seed, std::uint64_t operations) {
  const bool is_slow = sanitized && heap.options().verify != Verify::off;
  const stress::Plan plan{.seed = seed,
                          .threads = 3,
                          .operations = operations,
                          .time = {},
                          .most_squeezes = is_slow ? 0U : 1U};
  return stress::run(heap, plan, [](std::uint64_t /*done*/) {});
}

using Setup = std::tuple<std::string_view, std::string_view, int>;
class StressModel : public ::testing::TestWithParam<Setup> {};

TEST_P(StressModel, AgreesWithTheHeap) {
  const auto [collector, verify, workers] = GetParam();
  const std::uint64_t operations = (verify == "off"  ? 300'000
                                    : verify == "on" ? 150'000
                                                     : 6'000) /
                                   scale_down;
  // Each collector has one run that holds garbage to its deadlines.
  const std::string_view stacks = workers == 1 && verify == "on" ? "precise" : "scanned";
  Heap heap(Options::parse(fmt::format(
      "collector={},heap=6M,region=64K,verify={},workers={},stress-interval=50,stacks={}",
      collector, verify, workers, stacks)));
  const std::uint64_t seed = workers == 1 ? 1 : 3;  // Seed 1 soon fills the heap.
  const stress::Outcome outcome = run_stress(heap, seed, operations);
  EXPECT_EQ(outcome.operations, operations);
  EXPECT_GT(outcome.objects_compared, operations / 10);
  EXPECT_GT(heap.statistics().young_collections, 10 / scale_down);
  EXPECT_GT(outcome.weak.finalized + outcome.weak.freed, 0U);
  EXPECT_EQ(outcome.stacks.pointers > operations / 20, stacks == "scanned");
  EXPECT_EQ(outcome.stacks.decoys > operations / 40, stacks == "scanned");
}

std::vector<Setup> setups() {
  std::vector<Setup> all;
  for (const std::string_view collector : collectors) {
    for (const std::string_view verify : {"off", "on", "stress"}) {
      all.emplace_back(collector, verify, 1);
      // The other runs show ThreadSanitizer both the verifier and several workers.
      if (verify != "on" || !barriers::single_view) all.emplace_back(collector, verify, 3);
    }
  }
  return all;
}

INSTANTIATE_TEST_SUITE_P(Every, StressModel, ValuesIn(setups()), [](const auto& each) {
  const Setup setup = each.param;
  return fmt::format("{}_verify_{}_workers_{}", std::get<0>(setup), std::get<1>(setup),
                     std::get<2>(setup));
});

TEST(StressModelWithEveryTypePretenured, AgreesWithTheHeap) {
  const char* const checked = barriers::single_view ? "stacks=precise" : "stacks=precise,verify=on";
  for (const std::string_view options : {checked, "workers=3,pause=1ms"}) {
    Heap heap(Options::parse(
        fmt::format("collector=regional,pretenure=all,heap=12M,region=64K,{}", options)));
    // Until a cycle has left runs, which waits for a thread of the heap's.
    for (std::uint64_t seed = 3; heap.statistics().pretenured_bytes < (256U << 10); ++seed) {
      ASSERT_LT(seed, 100U);
      const stress::Plan plan{.seed = seed,
                              .threads = 3,
                              .operations = 100'000 / scale_down,
                              .time = {},
                              .most_squeezes = 0};
      EXPECT_GT(stress::run(heap, plan, [](std::uint64_t /*done*/) {}).objects_compared, 0U);
    }
  }
}

TEST(StressModelWithKernelBarrier, AgreesWithTheHeap) {
  try {
    const os::WriteTracker probe;
  } catch (const std::system_error& error) {
    GTEST_SKIP() << error.what();
  }
  // The barrier in the code is idle here, so the kernel's record is all that the collector has.
  for (const auto& [options, operations] :
       {std::pair("verify=on,workers=3", 100'000U),
        {"verify=stress,stress-interval=50,workers=1", 4'000U}}) {
    Heap heap(Options::parse(
        fmt::format("collector=parallel,barrier=kernel,heap=6M,region=64K,{}", options)));
    EXPECT_GT(run_stress(heap, 1, operations / scale_down).objects_compared,
              operations / scale_down / 10);
    EXPECT_GT(heap.statistics().young_collections, 10 / scale_down);
  }
}

class Stress : public ::testing::TestWithParam<std::string_view> {
 protected:
  Stress() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static Options options(std::string_view rest) {
    return Options::parse(fmt::format("collector={},{}", GetParam(), rest));
  }
};

TEST_P(Stress, TheSeedDecidesTheGraphsAndTheCollectorDoesNot) {
  const auto digest = [](std::uint64_t seed, const Options& chosen) {
    Heap heap(chosen);
    return run_stress(heap, seed, 20'000).digest;
  };
  const std::uint64_t collected = digest(7, options("heap=64M,region=64K,young=512K"));
  EXPECT_EQ(collected, digest(7, Options::parse("collector=none,heap=64M,region=64K")));
  EXPECT_NE(collected, digest(8, options("heap=64M,region=64K,young=512K")));
}

TEST_P(Stress, AgreesWithTheHeapOnOneCpu) {
  on_one_cpu([] {
    constexpr std::uint64_t operations = 100'000 / scale_down;
    Heap heap(options("heap=6M,region=64K,workers=2"));
    EXPECT_EQ(run_stress(heap, 5, operations).operations, operations);
    EXPECT_GT(heap.statistics().copied_bytes, 0U);
  });
}

TEST_P(Stress, SurvivesRunningOutOfMemory) {
  Heap heap(options("heap=3M,region=64K,verify=on"));
  Mutator mutator(heap);
  stress::Ballast ballast(heap.options());
  stress::Graph graph(mutator, 1, heap.options().heap, heap.options().region);
  stress::Visit visit(mutator, graph, ballast);
  for (std::uint64_t squeeze = 0; squeeze < 4 / scale_down; ++squeeze) {
    ballast.fill(mutator);
    EXPECT_GT(heap.statistics().used_bytes, heap.options().heap / 10 * 9);
    for (int i = 0; i < 1000; ++i) visit.step();
    visit.audit();
    ballast.clear(mutator);
  }
}

enum class Fault { none, missing_barrier, missing_root };

/// Runs one young collection with a fault planted, and exits as the command would.
[[noreturn]] void run_planted(const Options& options, Fault fault) {
  Heap heap(options);
  Mutator mutator(heap);
  stress::Ballast ballast(heap.options());
  stress::Graph graph(mutator, 1, std::size_t{1} << 20, heap.options().region);
  barriers::ThreadContext& context = barriers::tessera_context_v1;
  barriers::Word* const no_locals = context.block->locals_top;
  stress::Visit visit(mutator, graph, ballast);
  for (int i = 0; i < 2000; ++i) visit.step();
  mutator.collect();
  for (int i = 0; i < 500; ++i) {
    if (fault == Fault::missing_barrier) context.masks.watched = 0;
    visit.step();
  }

  barriers::Word* const top = context.block->locals_top;
  if (fault == Fault::missing_root) context.block->locals_top = no_locals;
  mutator.collect(Collection::young);
  context.block->locals_top = top;
  if (options.verify == Verify::on) mutator.collect(Collection::young);
  // An object that was missed looks whole until its memory is used again.
  for (int i = 0; i < 1000; ++i) mutator.make_array<std::uint64_t>(100, 1);
  try {
    visit.audit();
  } catch (const stress::Mismatch& mismatch) {
    fmt::print(stderr, "{}\n", mismatch.what());
    std::_Exit(1);
  }
  std::_Exit(0);
}

constexpr std::string_view roomy = "heap=16M,region=64K,young=2M,workers=1,stacks=precise";

TEST_P(Stress, TheModelCatchesPlantedFaults) {
  using ::testing::ExitedWithCode;
  EXPECT_EXIT(run_planted(options(roomy), Fault::none), ExitedWithCode(0), "");
  EXPECT_EXIT(run_planted(options(roomy), Fault::missing_barrier), ExitedWithCode(1),
              "mismatch: slot [0-9]+ of the .* should hold the ");
  EXPECT_EXIT(run_planted(options(roomy), Fault::missing_root), ExitedWithCode(1),
              "mismatch: a root should hold the ");
}

TEST_P(Stress, TheVerifierCatchesPlantedFaults) {
  const Options verifying = Options::parse("verify=on", options(roomy));
  EXPECT_EXIT(run_planted(verifying, Fault::none), ::testing::ExitedWithCode(0), "");
  EXPECT_DEATH(run_planted(verifying, Fault::missing_barrier), "tessera: verify: remembered");
  EXPECT_DEATH(run_planted(verifying, Fault::missing_root),
               "tessera: verify: (valid-reference|one-colour)");
}

TEST_P(Stress, PlainPointersFailUnlessStacksAreScanned) {
  const auto hold_across_collection = [](std::string_view stacks) {
    Heap heap(options(fmt::format("{},stacks={}", roomy, stacks)));
    Mutator mutator(heap);
    stress::Ballast ballast(heap.options());
    const Root<stress::stacks::Showcase> showcase(mutator,
                                                  mutator.make_array<AtomicField<stress::Node>>(1));
    stress::stacks::Frames frames(heap, mutator, ballast, showcase, 1);
    frames.hold(mutator, [&] { mutator.collect(Collection::young); });
  };
  EXPECT_NO_THROW(hold_across_collection("scanned"));
  EXPECT_TRUE(throws_naming<stress::Mismatch>("held by a stack",
                                              [&] { hold_across_collection("precise"); }));
}

INSTANTIATE_TEST_SUITE_P(Every, Stress, ValuesIn(collectors),
                         [](const auto& each) { return std::string(each.param); });

std::string digest_in(const std::string& json) { return json.substr(json.find("\"digest\"")); }

TEST(StressCommand, PrintsACommandThatReplaysTheRun) {
  const auto first =
      run_tessera({"stress", "--operations", "20000", "--json"}, {{"TESSERA_OPTIONS", "heap=12M"}});
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_THAT(first.out, HasSubstr("\"operations\":20000,"));

  const std::string_view prefix = "tessera: to replay: tessera ";
  ASSERT_THAT(first.err, ::testing::StartsWith(std::string(prefix)));
  std::istringstream words(first.err.substr(prefix.size()) + " --json");
  const auto second = run_tessera({std::istream_iterator<std::string>(words), {}});
  ASSERT_EQ(second.status, 0) << second.err;
  EXPECT_EQ(digest_in(second.out), digest_in(first.out)) << first.err;
}

TEST(StressCommand, RunsForATimeAndPrintsATable) {
  const auto result = run_tessera({"stress", "--seed", "42", "--seconds", "0.1", "--threads", "2"});
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(
      lines_of(result.out),
      ::testing::ElementsAre(AllOf(HasSubstr("seed"), HasSubstr("digest")), HasSubstr("42")));
}

TEST(StressCommand, FailsWhenTheHeapCannotHoldTheGraphs) {
  const auto result = run_tessera({"stress", "--collector", "none", "--operations", "1000000"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, AllOf(HasSubstr("--seed"), HasSubstr("out of memory")));
}

TEST(StressCommand, FailsWhenItHoldsPointersAndScanningIsOff) {
  const auto result =
      run_tessera({"stress", "--seed", "1", "--threads", "1", "--operations", "20000", "--pointers",
                   "on", "--options", "collector=parallel,heap=6M,region=64K,stacks=precise"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, AllOf(HasSubstr("--pointers on"), HasSubstr("held by a stack")));
}

TEST(StressCommand, ASoakSaysHowToReplayEachRound) {
  const auto result =
      run_tessera({"stress", "--soak", "--seed", "1", "--seconds", "0.1", "--json"});
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, HasSubstr("\"rounds\":"));
  EXPECT_THAT(lines_of(result.err),
              ::testing::Contains(HasSubstr("to replay")).Times(::testing::Ge(2)));
}

TEST(SoakTrends, TellALeakFromCachesThatFillAndFromNoise) {
  std::vector<stress::Footprint> samples;
  for (std::size_t round = 0; round < 200; ++round) {
    samples.push_back({.private_bytes = std::min<std::size_t>(round, 40) * mib,
                       .descriptors = round / 10,
                       .mappings = round % 7 * 100});
  }
  std::vector<std::string_view> growing;
  for (const stress::Trend& trend : stress::trends_of(samples)) {
    if (!trend.is_flat) growing.push_back(trend.name);
  }
  EXPECT_THAT(growing, ::testing::ElementsAre("descriptors"));
}

TEST(StressCommand, NamesWrongUsage) {
  expect_error(run_tessera({"stress", "--soak", "--options", "heap=1G"}), 2, "--soak");
  expect_error(run_tessera({"stress", "--threads", "0"}), 2, "--threads");
  expect_error(run_tessera({"stress", "--seed", "-1"}), 2, "--seed");
  expect_error(run_tessera({"stress", "--seconds", "nan"}), 2, "--seconds");
  expect_error(run_tessera({"stress", "--collector", "best"}), 2, "best");
  expect_error(run_tessera({"stress", "--collector", "none,heap=1G"}), 2, "--collector");
  expect_error(run_tessera({"stress", "--options", "heap=1M,region=1M"}), 2, "region=1M");
}

}  // namespace
}  // namespace tessera::test
