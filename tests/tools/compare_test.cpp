#include <unistd.h>
#include <fstream>

#include "tests/tools/run_tessera.hpp"
#include "tools/compare/results.hpp"

namespace tessera::compare {
namespace {

namespace fs = std::filesystem;
using test::expect_error;
using test::run_tessera;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

CaseResult timed(const std::vector<double>& ours, const std::vector<double>& theirs) {
  CaseResult result{{}, {{"tessera"}, {"peer"}}};
  for (const double seconds : ours) result.series[0].samples.emplace_back().seconds = seconds;
  for (const double seconds : theirs) result.series[1].samples.emplace_back().seconds = seconds;
  return result;
}

TEST(CompareResults, ARatioIsTheMedianOfEachRoundsRatio) {
  const CaseResult result = timed({1, 2, 9}, {4, 1, 3});
  EXPECT_EQ(median(result.series[0], &Sample::seconds), 2);
  EXPECT_EQ(ratio(result, 1, &Sample::seconds), 2);
  EXPECT_EQ(ratio(timed({1, 3}, {1, 1}), 1, &Sample::seconds), 2);
  EXPECT_EQ(ratio(result, 1, &Sample::cpu_seconds), std::nullopt);
}

TEST(CompareResults, TheMeanLeavesOutFailuresAndSaysSo) {
  const std::vector results{timed({2}, {1}), timed({1}, {}), timed({8}, {1})};
  const Mean mean = geometric_mean(results, 1, &Sample::seconds);
  EXPECT_DOUBLE_EQ(mean.value.value(), 4);
  EXPECT_EQ(mean.cases, 2U);
}

TEST(Compare, WrongUsageNamesTheCause) {
  expect_error(run_tessera({"compare", "--peers=lisp"}), 2, "lisp");
  expect_error(run_tessera({"compare", "--repeat=0"}), 2, "--repeat");
  expect_error(run_tessera({"compare", "--pause=soon"}), 2, "soon");
  expect_error(run_tessera({"compare", "--heap=auto"}), 2, "fixed size");
}

/// A JAVA_HOME whose programs are scripts. Its name has what a shell would act on.
struct FakeJdk : ::testing::Test {
  FakeJdk() { fs::create_directories(home / "bin"); }
  ~FakeJdk() override { fs::remove_all(home); }

  void install(const std::string& java) const {
    for (const auto& [name, body] : {std::pair{"javac", "true"}, {"java", java.c_str()}}) {
      std::ofstream(home / "bin" / name) << "#!/bin/sh\n" << body << '\n';
      fs::permissions(home / "bin" / name, fs::perms::owner_all);
    }
  }

  [[nodiscard]] cli::ProcessResult compare(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"compare", "trees", "--scale=0.0001", "--repeat=1"});
    return run_tessera(arguments, {{"JAVA_HOME", home}});
  }

  fs::path home = fs::path(::testing::TempDir()) / ("jdk $x;" + std::to_string(::getpid()));
};

TEST_F(FakeJdk, AnAbsentPeerIsNamedAndSkipped) {
  const cli::ProcessResult result = compare({"--peers=jdk", "--collector=parallel", "--json"});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("skipping jdk-parallel: JAVA_HOME"));
  EXPECT_THAT(test::lines_of(result.out),
              ::testing::ElementsAre(HasSubstr(R"("kind":"absent","contender":"jdk-parallel")"),
                                     HasSubstr(R"("kind":"result")")));
}

TEST_F(FakeJdk, AFailingPeerIsNamedAndTheRestGoOn) {
  install(R"(echo "$@" >&2; exit 1)");
  const cli::ProcessResult result = compare({"--peers=jdk-g1", "--pause=7ms", "--heap=both"});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out, ContainsRegex("trees +192 .* fails .*trees +384 .* fails "));
  EXPECT_THAT(result.err, AllOf(HasSubstr("jdk-g1 fails on trees, heap tight"),
                                HasSubstr("-XX:+AlwaysPreTouch -XX:+UseTransparentHugePages"),
                                HasSubstr("-XX:+UseG1GC -XX:MaxGCPauseMillis=7"),
                                HasSubstr("-Xms201326592 -Xmx201326592")));
}

TEST_F(FakeJdk, AWrongChecksumIsAFailure) {
  install(R"(echo '{"checksum":1,"seconds":1,"cpu_seconds":1,"step_p999_ms":1,"step_max_ms":1}')");
  expect_error(compare({"--peers=jdk"}), 1, "trees: checksums differ");
}

}  // namespace
}  // namespace tessera::compare
