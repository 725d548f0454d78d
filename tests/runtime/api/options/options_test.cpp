#include <gmock/gmock.h>

#include <fstream>
#include <random>
#include <sstream>

#include "runtime/api/options/resolve.hpp"
#include "runtime/api/options/table.hpp"
#include "runtime/memory/address.hpp"
#include "tessera/errors.hpp"

namespace tessera::runtime {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr os::Resources machine{16 * gib, 4};

Options resolved(std::string_view text, os::Resources resources = machine) {
  return resolve(Options::parse(text), resources);
}

template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const OptionError& error) {
    return error.what();
  }
  return "no error";
}

std::string error_in(std::string_view text) {
  return error_of([&] { resolved(text); });
}

TEST(OptionText, ReadsUnitsFractionsAndBlanks) {
  const Options options = Options::parse(
      " heap = 1.5g ,,young=65536,\tregion=64k\n,uncommit-delay=2min,verify=stress,pretouch=on,");
  EXPECT_EQ(options, (Options{.heap = 1536 * mib,
                              .young = 64 * kib,
                              .region = 64 * kib,
                              .pretouch = true,
                              .uncommit_delay = 120s,
                              .verify = Verify::stress}));
  EXPECT_EQ(Options::parse(""), Options());
}

TEST(OptionText, ReadsWhatPeopleTypeAsItReadsThePlainForm) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> forms{
      {"heap=2G",
       {"heap=2GB", "heap=2Gi", "heap=2GiB", "heap=2 gb", "HEAP=2GIB", "heap=2048MB",
        "heap=2147483648 bytes", "heap='2G'", "\"heap=2G\"", "heap=2G\r\n"}},
      {"region=1M,young=100M,log-size=64K,heap=1T",
       {"region=1MiB,young=100mb,log-size=64kB,heap=1Ti"}},
      {"soft-heap=1G,workers=2",
       {"SOFT_HEAP=1G,Workers=2,heap=AUTO", "soft-heap=1 G workers=2",
        "soft-heap = 1G; workers = 2", "soft-heap=1G\nworkers=2", "soft-heap='1G' workers='2'"}},
      {"pause=500us",
       {"pause=500 US", "pause=500\u00B5s", "pause=0.5msec", "pause=500 microseconds"}},
      {"uncommit-delay=2min",
       {"uncommit-delay=2m", "uncommit-delay=120 Seconds", "uncommit_delay=120sec"}},
      {"collector=parallel,barrier=scan-marking", {"Collector=PARALLEL,barrier=Scan_Marking"}},
      {"pretouch=on,explicit-gc=off,numa=off,verify=on",
       {"pretouch=TRUE,explicit-gc=0,numa=no,verify=Yes"}},
      {"gc-cpus=2-3+6", {"gc-cpus=2 - 3 + 6"}},
      {"counters=on+cycles", {"counters=ON + cycles"}},
      {"counters=on", {"counters=True"}},
      {"log=stdout", {"log=-", "log=STDOUT"}},
      {"log=stderr", {"log=on", "log=ON", "log=true", "log=1", "log=StdErr"}},
      {"trace=tessera-%p.trace.json", {"trace=on"}},
      {"", {"log=OFF", "log=false", "log=0", "trace=None", "counters=OFF", "gc-cpus=Auto"}},
  };
  for (const auto& [plain, typed] : forms) {
    for (const std::string& text : typed)
      EXPECT_EQ(Options::parse(text), Options::parse(plain)) << text;
  }
}

TEST(OptionText, APathKeepsItsCaseAndItsBlanks) {
  for (const std::string path : {"GC Logs/a=b; c.LOG", "./stdout", "./on", "it's"}) {
    EXPECT_EQ(Options::parse("log=" + path + " heap=1G"), (Options{.heap = gib, .log = path}));
  }
  EXPECT_EQ(resolve({.log = "ON"}, machine).log, "stderr");
  EXPECT_EQ(resolve({.log = "OFF"}, machine).log, "");
}

TEST(OptionText, CpusAreSortedAndMerged) {
  const Options options = Options::parse("gc-cpus=6+2-3+3+8191");
  EXPECT_THAT(options.gc_cpus, testing::ElementsAre(2, 3, 6, 8191));
  EXPECT_THAT(to_string(options), HasSubstr("gc-cpus=2-3+6+8191,"));
  EXPECT_EQ(Options::parse("gc-cpus=auto", options), Options());
}

TEST(OptionText, LaterSettingsOverrideEarlierOnesAndTheBase) {
  const Options base{.heap = gib, .workers = 3, .tenuring = 1};
  EXPECT_EQ(Options::parse("tenuring=5,heap=auto,tenuring=0", base),
            (Options{.workers = 3, .tenuring = 0}));
}

TEST(OptionText, ABadValueIsNamedWithItsOptionAndRange) {
  EXPECT_EQ(error_in("heap=2GX"), "option heap cannot be '2GX': it takes 512K to 1T");
  EXPECT_EQ(
      error_in("pause=10"),
      "option pause cannot be '10': it takes 100us to 1min, and needs a unit such as ms or s");
  EXPECT_THAT(error_in("heap=512"), HasSubstr("a number with no unit is bytes"));
  EXPECT_THAT(error_in("gc-cpus=0-3,6"), HasSubstr("'6', after a comma that ended gc-cpus"));
  for (const std::string text : {"heap",
                                 "heap=",
                                 "heap=0",
                                 "heap=-1G",
                                 "heap=511K",
                                 "heap=2T",
                                 "heap=1e9",
                                 "heap=nan",
                                 "heap=inf",
                                 "heap=0x100000",
                                 "heap=1 1G",
                                 "heap=1G B",
                                 "heap=1ms",
                                 "pause=1G",
                                 "collector=on",
                                 "heap=18446744073710600192",
                                 "heap=1048576.5",
                                 "workers=1.5",
                                 "workers=1K",
                                 "tenuring=16",
                                 "tenuring=auto",
                                 "uncommit-delay=5",
                                 "uncommit-delay=1us",
                                 "pretouch=maybe",
                                 "gc-cpus=",
                                 "gc-cpus=3-2",
                                 "gc-cpus=1+",
                                 "gc-cpus=1-",
                                 "gc-cpus=-1",
                                 "gc-cpus=1 2",
                                 "gc-cpus=0-8192",
                                 "collector=cms"}) {
    EXPECT_THAT(error_in(text),
                HasSubstr("option " + text.substr(0, text.find('=')) + " cannot be"))
        << text;
  }
}

TEST(OptionText, AnUnknownNameIsShownAsOneShortLineBesideTheKnownOnes) {
  EXPECT_THAT(error_in("he\033\nap=1G"), HasSubstr("unknown option 'he??ap'"));
  EXPECT_THAT(error_in("hep=1G"), HasSubstr(" soft-heap "));
  EXPECT_THAT(error_in(std::string(4000, 'x')), HasSubstr('\'' + std::string(64, 'x') + "...'"));
  EXPECT_THAT(error_in(std::string(4097, ',')), HasSubstr("longer than 4096 bytes"));
}

/// Sets every option, often to an end of its range or to a round number.
Options random_options(std::mt19937_64& random) {
  const auto within = [&](std::uint64_t least, std::uint64_t most) {
    const std::uint64_t any = least + random() % (most - least + 1);
    const std::uint64_t unit = std::array<std::uint64_t, 4>{1, kib, mib, 1'000'000}[random() % 4];
    return std::array{least, most, std::max(least, any / unit * unit)}[random() % 3];
  };
  Options options;
  for (const OptionSpec& spec : option_table()) {
    if (const auto* number = std::get_if<OptionSpec::Number>(&spec.kind)) {
      if (random() % 4 != 0) options.*number->member = within(number->least, number->most);
    } else if (const auto* time = std::get_if<OptionSpec::Time>(&spec.kind)) {
      options.*time->member = std::chrono::nanoseconds(
          within(static_cast<Word>(time->least.count()), static_cast<Word>(time->most.count())));
    } else if (const auto* choice = std::get_if<OptionSpec::Choice>(&spec.kind)) {
      choice->set(options, random() % choice->names.size());
    }
  }
  return options;
}

TEST(OptionText, WhatIsWrittenReadsBackTheSameOverAnyBase) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 1000; ++i) {
    const Options options = random_options(random);
    ASSERT_EQ(Options::parse(to_string(options), random_options(random)), options)
        << to_string(options);
  }
}

TEST(Resolve, SizesTheHeapFromTheMachine) {
  EXPECT_EQ(resolved("").heap, 4 * gib);
  EXPECT_EQ(resolved("").soft_heap, 4 * gib);
  EXPECT_EQ(resolved("", {1536 * mib, 1}).heap, 512 * mib);
  EXPECT_EQ(resolved("", {256 * mib, 1}).heap, 128 * mib);
  EXPECT_EQ(resolved("soft-heap=6G").heap, 6 * gib);
}

TEST(Resolve, ChoosesRegionsAndWorkers) {
  EXPECT_EQ(resolved("heap=512K").region, 64 * kib);
  EXPECT_EQ(resolved("heap=64M").region, 2 * mib);
  EXPECT_EQ(resolved("heap=16G").region, 2 * mib);
  EXPECT_EQ(resolved("heap=17G").region, 4 * mib);
  EXPECT_EQ(resolved("").workers, 4U);
  EXPECT_EQ(resolved("", {gib, 72}).workers, 48U);
  EXPECT_EQ(resolved("workers=9").workers, 9U);
}

TEST(Resolve, EveryHeapSizeGetsWholeRegionsAndThenStaysAsItIs) {
  for (std::size_t heap = 512 * kib; heap <= 1024 * gib; heap += heap / 7) {
    const Options options = resolve({.heap = heap, .soft_heap = heap, .young = heap / 8}, machine);
    ASSERT_EQ(options.heap, heap / options.region * options.region);
    ASSERT_EQ(options.soft_heap, options.heap);
    ASSERT_EQ(options.young, round_up(heap / 8, options.region));
    ASSERT_EQ(resolved(to_string(options)), options);
  }
}

TEST(Resolve, AConflictNamesBothOptions) {
  EXPECT_EQ(error_in("region=3M"), "option region=3M is not a power of two");
  EXPECT_EQ(error_in("heap=8M,region=2M"), "option heap=8M holds fewer than 8 of region=2M");
  EXPECT_EQ(error_in("heap=8G,region=64K"), "option heap=8G holds more than 65,536 of region=64K");
  EXPECT_EQ(error_in("heap=1G,soft-heap=2G"), "option soft-heap=2G is larger than heap=1G");
  EXPECT_EQ(error_in("heap=1G,young=2G"), "option young=2G is larger than heap=1G");
  EXPECT_EQ(error_in("log=-,trace=stdout"),
            "option trace=stdout would be mixed up with log=stdout");
  EXPECT_THAT(error_in("heap=17G,pretouch=on"), HasSubstr("cannot have pretouch=on"));
}

TEST(Resolve, ChecksMembersThatWereSetDirectly) {
  const auto error_for = [](Options options) {
    return error_of([&] { resolve(options, machine); });
  };
  EXPECT_THAT(error_for({.heap = 100}), HasSubstr("option heap cannot be '100'"));
  EXPECT_THAT(error_for({.uncommit_delay = -1s}), HasSubstr("option uncommit-delay cannot be"));
  EXPECT_THAT(error_for({.verify = Verify{9}}), HasSubstr("option verify cannot be '9'"));
  EXPECT_THAT(error_for({.stress_interval = 0}), HasSubstr("option stress-interval cannot be"));
}

TEST(OptionsPage, HoldsTheTable) {
  std::ostringstream table;
  table << "\n| name | default | range | meaning |\n|---|---|---|---|\n";
  for (const OptionSpec& spec : option_table()) {
    table << "| `" << spec.name << "` | `" << spec.value({}) << "` | " << spec.range() << " | "
          << spec.help << " |\n";
  }
  table << '\n';
  std::ostringstream page;
  page << std::ifstream(TESSERA_SOURCE_DIR "/docs/options.md").rdbuf();
  EXPECT_NE(page.str().find(table.str()), std::string::npos)
      << "The table in docs/options.md should be:\n"
      << table.str();
}

}  // namespace
}  // namespace tessera::runtime
