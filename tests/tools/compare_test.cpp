#include <unistd.h>
#include <fstream>

#include "tests/tools/json_lines.hpp"
#include "tools/compare/native.hpp"
#include "tools/compare/plot.hpp"
#include "tools/compare/rounds.hpp"
#include "tools/compare/tables.hpp"

namespace tessera::compare {
namespace {

namespace fs = std::filesystem;
using test::expect_error;
using test::run_tessera;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

CaseResult timed(const std::vector<double>& ours, const std::vector<double>& theirs) {
  CaseResult result{{}, {{"tessera"}, {"peer"}}};
  for (const double seconds : ours) result.series[0].samples.emplace_back().seconds = seconds;
  for (const double seconds : theirs) result.series[1].samples.emplace_back().seconds = seconds;
  return result;
}

TEST(CompareResults, ARatioIsTheMedianOfEachRoundsRatio) {
  const CaseResult result = timed({1, 2, 9}, {4, 1, 3});
  EXPECT_EQ(spread_of(result.series[0], &Sample::seconds).value().text(0), "2 (1-9)");
  EXPECT_EQ(ratio(result, 1, &Sample::seconds).value().text(2), "2.00 (0.25-3.00)");
  EXPECT_EQ(ratio(timed({1, 3}, {1, 1}), 1, &Sample::seconds).value().median, 2);
  EXPECT_FALSE(ratio(result, 1, &Sample::cpu_seconds));
  EXPECT_FALSE(ratio(result, 1, peak_mib));
}

TEST(CompareResults, TheMeanLeavesOutFailuresAndSaysSo) {
  const std::vector results{timed({2}, {1}), timed({1}, {}), timed({8}, {1})};
  const Mean mean = geometric_mean(results, 1, &Sample::seconds);
  EXPECT_DOUBLE_EQ(mean.value.value().median, 4);
  EXPECT_EQ(mean.cases, 2U);
  EXPECT_EQ(mean.worst, 8);
}

TEST(CompareResults, AMeansRangeHoldsEachRoundsMean) {
  const std::vector results{timed({1, 2, 32}, {1, 1, 1}), timed({9, 8, 2}, {1, 1, 1})};
  EXPECT_EQ(geometric_mean(results, 1, &Sample::seconds).value.value().text(1), "4.0 (3.0-8.0)");
}

/// Its command line is its name.
Contender named(const std::string& name) {
  return {name, [name](const Case& work) { return Launch{{name}, {}, work.pages}; }};
}

TEST(CompareRounds, TesseraAlsoRunsInSmallPagesBesideAPeerThatGotNoHugeOnes) {
  std::string order;
  const auto run = [&](const Launch& launch) {
    const bool is_ours = launch.command_line.size() > 1;
    const char letter = !is_ours                      ? launch.command_line[0][0]
                        : launch.pages == Pages::huge ? 'T'
                                                      : 't';
    order += letter;
    return Sample{.seconds = letter == 't' ? 3.0 : 2.0,
                  .footprint = Footprint{10, letter == 'T' || letter == 'g' ? 0.9 : 0.1}};
  };
  const Group group = run_rounds(std::vector<Match>{{{}, {named("g1"), named("zgc")}}}, 3, "", run);
  EXPECT_EQ(order,
            "Tgzt"
            "gztT"
            "ztTg");
  EXPECT_THAT(tables_of(group), ContainsRegex("time ratio +mean +trees\ng1 +1.00 +1.00\n"
                                              "zgc +1.00 +1.00\nzgc\\* +1.50 +1.50\n"));
  EXPECT_EQ(ratio(group[0], 1, &Sample::seconds, Basis::equal_pages).value().median, 1);

  order.clear();
  run_rounds(std::vector<Match>{{{}, {named("g1")}}}, 2, "", run);
  EXPECT_EQ(order, "TggT");
}

TEST(CompareRounds, OneRunOfAMallocServesEveryHeap) {
  const Contender peer = named("malloc");
  const std::vector<Match> matches{{{}, {peer}}, {{.options = {.heap = 1 << 30}}, {peer}}};
  double runs = 0;
  const Group results =
      run_rounds(matches, 2, "", [&](const Launch&) { return Sample{.seconds = ++runs}; });
  EXPECT_EQ(runs, 6);
  for (const CaseResult& result : results)
    EXPECT_EQ(spread_of(result.series[1], &Sample::seconds).value().text(0), "3 (2-4)");
}

TEST(CompareLaunches, TesseraGetsNoOptionsAtItsDefaults) {
  EXPECT_THAT(tessera_launch({}).command_line, ::testing::Each(Not(HasSubstr("--options"))));
  EXPECT_THAT(tessera_launch(Case().in_small_pages()).command_line.back(),
              HasSubstr("huge-pages=off"));
}

TEST(CompareLaunches, OnlyBoehmOfTheNativePeersIsGivenTheHeap) {
  for (const std::string& name : native_peer_names()) {
    const Contender peer = native_contender(name);
    EXPECT_EQ(peer.launch({.options = {.heap = 1 << 30}}) != peer.launch({}), name == "boehm")
        << name;
  }
}

TEST(CompareLaunches, GlibcIsToldToUseHugePages) {
  for (const char* name : {"glibc", "shared_ptr"}) {
    const Contender peer = native_contender(name);
    EXPECT_THAT(peer.launch({}).environment.at("GLIBC_TUNABLES"), HasSubstr("malloc.hugetlb=1"));
    EXPECT_FALSE(peer.launch(Case().in_small_pages()).environment.contains("GLIBC_TUNABLES"));
  }
}

TEST(CompareTables, DoNotCallOptionsDefaults) {
  CaseResult result = timed({1}, {1});
  EXPECT_THAT(tables_of({result}), HasSubstr("own defaults"));
  result.work.options.workers = 1;
  EXPECT_THAT(tables_of({result}), Not(HasSubstr("own defaults")));
}

TEST(CompareTables, FitIn120Columns) {
  std::vector<Contender> peers;
  for (const std::string& name : native_peer_names()) peers.push_back(named(name));
  peers.push_back(named("jdk-shenandoah"));
  Group group;
  double size = 0;
  const auto run = [&](const Launch& launch) {
    const bool is_ours = launch.command_line.size() > 1;
    size += 0.01;
    return Sample{.seconds = size + (is_ours ? 50 : 0),
                  .cpu_seconds = 100 * size,
                  .step_max_ms = 1000 * size,
                  .footprint = Footprint{1000 * size, is_ours ? 1.0 : 0.0, true}};
  };
  for (std::size_t i = 0; i < bench::workloads.size(); ++i) {
    const Match match{{{.workload = i}, "tight", {.heap = 1 << 30}}, peers};
    group.push_back(run_rounds({&match, 1}, 3, "", run).front());
  }
  for (const std::string& line : test::lines_of(tables_of(group)))
    EXPECT_LE(line.size(), 120U) << line;
}

TEST(ComparePlots, AMeanHasAGapWhereAnyWorkloadFailed) {
  std::vector<Group> groups{{timed({1}, {1}), timed({1}, {1})},
                            {timed({1}, {}), timed({1}, {1})},
                            {timed({1}, {1}), timed({1}, {1})}};
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (CaseResult& result : groups[i]) result.work.heap_multiple = 4 - i;
  }
  EXPECT_THAT(sweep_page(groups), AllOf(HasSubstr("[[2.0,1.0],[3.0,1.0],[4.0,1.0]]"),
                                        HasSubstr("[[2.0,1.0],[3.0,null],[4.0,1.0]]")));
  // Tessera's three points are joined, and the peer's two are not.
  EXPECT_THAT(sweep_picture(groups), AllOf(ContainsRegex("h24M[0-9. ]+L[0-9. ]+L[0-9. ]+'"),
                                           ContainsRegex("h24M[0-9. ]+M[0-9. ]+'")));
}

TEST(Compare, WrongUsageNamesTheCause) {
  expect_error(run_tessera({"compare", "--peers=lisp"}), 2, "lisp");
  expect_error(run_tessera({"compare", "--repeat=0"}), 2, "--repeat");
  expect_error(run_tessera({"compare", "--pause=soon"}), 2, "soon");
  expect_error(run_tessera({"compare", "--pages=tiny"}), 2, "tiny");
  expect_error(run_tessera({"compare", "--server", "--pages=small"}), 2, "--pages");
  expect_error(run_tessera({"compare", "--heap=auto"}, {{"TESSERA_OPTIONS", "heap=1G"}}), 2,
               "heap=");
  expect_error(run_tessera({"compare", "--heap=2x,0.5x"}), 2, "0.5x");
  expect_error(run_tessera({"compare", "--threads=1,2.5"}), 2, "2.5");
  expect_error(run_tessera({"compare", "--threads=1,0"}), 2, "--threads");
  expect_error(run_tessera({"compare", "--collector=parallel,serial"}), 2, "serial");
  expect_error(run_tessera({"compare", "--sweep", "--heap=tight"}), 2, "--sweep");
  expect_error(run_tessera({"compare", "--html=page.html"}), 2, "--sweep");
  expect_error(run_tessera({"compare", "--sweep", "--svg=/dev/null/a.svg"}), 1, "cannot write");
  expect_error(run_tessera({"compare", "--server", "--threads=1,2"}), 2, "one value");
}

/// A JAVA_HOME and GOROOT whose programs are scripts. Its name has what a shell would act on.
struct FakeToolchains : ::testing::Test {
  FakeToolchains() { fs::create_directories(home / "bin"); }
  ~FakeToolchains() override { fs::remove_all(home); }

  void install(const std::string& java) const {
    const std::string answer = R"([ "$2" = -version ] && exec [ ! -e "$JAVA_HOME/old" ]; )" + java;
    // `go build -o FILE` gives a program that does what `java` does.
    for (const auto& [name, body] : {std::pair{"javac", "true"},
                                     {"go", R"(cp "$GOROOT/bin/java" "$3")"},
                                     {"java", answer.c_str()}}) {
      std::ofstream(home / "bin" / name) << "#!/bin/sh\n" << body << '\n';
      fs::permissions(home / "bin" / name, fs::perms::owner_all);
    }
  }

  [[nodiscard]] cli::ProcessResult compare(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"compare", "trees", "--scale=0.0001", "--repeat=1"});
    return run_tessera(arguments, {{"JAVA_HOME", home}, {"GOROOT", home}});
  }

  [[nodiscard]] std::string file(const char* name) const {
    std::ostringstream text;
    text << std::ifstream(home / name).rdbuf();
    return text.str();
  }

  fs::path home = fs::path(::testing::TempDir()) / ("jdk $x;" + std::to_string(::getpid()));
};

TEST_F(FakeToolchains, AnAbsentPeerIsNamedAndSkipped) {
  const cli::ProcessResult result =
      compare({"--peers=jdk", "--collector=parallel", "--heap=auto", "--json"});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("skipping jdk-parallel: JAVA_HOME"));
  EXPECT_THAT(test::lines_of(result.out),
              ElementsAre(HasSubstr(R"("kind":"absent","contender":"jdk-parallel")"),
                          HasSubstr(R"("kind":"result","workload":"trees","heap":"auto")")));
}

TEST_F(FakeToolchains, AFailingPeerIsNamedAndTheRestGoOn) {
  install(R"(echo "$@" >&2; exit 1)");
  const cli::ProcessResult result = compare({"--peers=jdk-g1", "--pause=7ms", "--heap=both"});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out, ContainsRegex("trees, 192 MiB .*g1 +fails.*trees, 384 MiB .*g1 +fails"));
  EXPECT_THAT(result.err, AllOf(HasSubstr("jdk-g1 fails on trees, heap tight"),
                                HasSubstr("-XX:+UseTransparentHugePages -XX:MaxGCPauseMillis=7"),
                                HasSubstr("-Xms201326592 -Xmx201326592 -XX:+AlwaysPreTouch")));
}

TEST_F(FakeToolchains, PeersGetNoHeapOrGoalAtTheirDefaults) {
  install(R"(echo "$@" $TESSERA_PEER_PAGES >> "$GOROOT/runs"; exit 1)");
  EXPECT_THAT(compare({"--peers=jdk,go"}).out,
              ContainsRegex("own defaults.*compact headers.*Equal memory limits, heap tight"));
  EXPECT_THAT(test::lines_of(file("runs")),
              ElementsAre(HasSubstr(" -XX:+UseG1GC -XX:+UseCompactObjectHeaders "
                                    "-XX:+UseTransparentHugePages -Dlive=1 "),
                          "trees 0.0001 1 1 0 huge", HasSubstr("-XX:MaxGCPauseMillis=10 -Xms"),
                          "trees 0.0001 1 1 201326592 huge"));
}

TEST_F(FakeToolchains, SmallPagesAreForEveryoneAndAnOldJdkKeepsItsHeaders) {
  install(R"(echo "$@" $TESSERA_PEER_PAGES $(grep THP_enabled /proc/self/status) >&2; exit 1)");
  std::ofstream(home / "old").put('\n');
  const cli::ProcessResult result = compare({"--peers=jdk,go", "--pages=small", "--heap=auto"});
  EXPECT_THAT(result.out, AllOf(HasSubstr("full headers"), Not(HasSubstr("Equal memory"))));
  EXPECT_THAT(test::lines_of(result.err),
              ElementsAre(ContainsRegex("UseG1GC -Dlive=1 .* THP_enabled: 0"),
                          HasSubstr(" 0 small THP_enabled: 0")));
}

TEST_F(FakeToolchains, AWrongChecksumIsAFailure) {
  install(R"(echo '{"checksum":1,"seconds":1,"cpu_seconds":1,"step_p999_ms":1,"step_max_ms":1}')");
  expect_error(compare({"--peers=jdk", "--heap=auto"}), 1, "trees: checksums differ");
}

TEST_F(FakeToolchains, AnAbsentGoIsNamedOnce) {
  const cli::ProcessResult result =
      compare({"--peers=go", "--collector=parallel,regional", "--heap=auto"});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(test::lines_of(result.err), ElementsAre(HasSubstr("skipping go: GOROOT")));
}

TEST_F(FakeToolchains, EachCollectorHasItsJdkAndSharesTheOtherPeers) {
  const nlohmann::json checksum =
      test::json_of("bench", {"trees", "--scale=0.0001"}).at(0).at("checksum");
  install(R"(echo "$@" >> "$GOROOT/runs"; echo '{"checksum":)" + checksum.dump() +
          R"(,"seconds":1,"cpu_seconds":3,"mutator_cpu_seconds":1,"collector_cpu_seconds":2,)"
          R"("step_p999_ms":1,"step_max_ms":1}')");
  const cli::ProcessResult result =
      compare({"--peers=jdk,go", "--collector=parallel,concurrent", "--threads=1,2", "--heap=tight",
               "--options=pretouch=off", "--json"});
  ASSERT_EQ(result.status, 0) << result.err;
  std::string means;
  for (const std::string& line : test::lines_of(result.out)) {
    const auto record = nlohmann::json::parse(line);
    if (record.at("kind") != "geomean") continue;
    means += record.at("threads").dump() + ' ' + record.at("collector").get<std::string>() + ' ' +
             record.at("contender").get<std::string>() + ", ";
    EXPECT_EQ(record.at("worst_workload"), "trees");
  }
  EXPECT_EQ(means,
            "1 parallel jdk-parallel, 1 parallel go, 1 concurrent jdk-zgc, 1 concurrent go, "
            "2 parallel jdk-parallel, 2 parallel go, 2 concurrent jdk-zgc, 2 concurrent go, ");
  EXPECT_THAT(test::lines_of(file("runs")),
              ElementsAre(HasSubstr("ParallelGC"), "trees 0.0001 1 1 201326592", HasSubstr("ZGC"),
                          HasSubstr("ParallelGC"), "trees 0.0001 1 2 402653184", HasSubstr("ZGC")));
  EXPECT_THAT(compare({"--peers=go", "--options=heap=200M,pretouch=off"}).out,
              ContainsRegex("^== Equal memory limits, heap custom.*go +1.00 +3.00 +2.00 "));
}

TEST_F(FakeToolchains, ASweepSizesHeapsByTheLiveSetAndPlotsThem) {
  install(R"(echo "$5" >> "$GOROOT/heaps"; echo out of memory >&2; exit 1)");
  const cli::ProcessResult result =
      compare({"--peers=go", "--sweep", "--html", home / "page", "--svg", home / "picture"});
  ASSERT_EQ(result.status, 0) << result.err;
  const std::vector<std::string> heaps = test::lines_of(file("heaps"));
  ASSERT_EQ(heaps.size(), 5U);
  // 1024 trees of 2047 nodes, each of two references and a header.
  const double live = std::stod(heaps.back()) / 6;
  EXPECT_THAT(live / (1024 * 2047), AllOf(::testing::Ge(16), ::testing::Le(33)));
  EXPECT_NEAR(std::stod(heaps.front()), 1.5 * live, 2 << 20);
  EXPECT_THAT(file("page"), AllOf(HasSubstr("Worst step"), HasSubstr("[[1.5,null],[2.0,null]")));
  EXPECT_THAT(file("picture"), AllOf(HasSubstr("<circle"), HasSubstr(">go<")));
}

TEST_F(FakeToolchains, TesseraMayRunOutOfMemoryOnlyInASweep) {
  const cli::ProcessResult result = run_tessera(
      {"compare", "trees", "--scale=0.01", "--peers=go", "--collector=none", "--heap=1x"},
      {{"GOROOT", home}});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.err, ContainsRegex("tessera none fails on trees, heap 1x: .*out of memory"));
  EXPECT_EQ(compare({"--peers=go", "--collector=none", "--heap=32M"}).status, 1);
}

}  // namespace
}  // namespace tessera::compare
