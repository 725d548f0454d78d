#include <csignal>
#include <system_error>

#include "tests/tools/run_tessera.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/program.hpp"

namespace tessera::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Program, WrongUsageIsOneLineAndStatus2) {
  test::expect_error(test::run_tessera({}), 2, "name a command");
  test::expect_error(test::run_tessera({"frob\nnicate"}), 2, "frob nicate");
}

TEST(Program, HelpAndVersionSucceed) {
  for (const char* flag : {"--help", "--version"}) {
    const ProcessResult result = test::run_tessera({flag});
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.out, HasSubstr("tessera"));
  }
}

struct Arguments : ::testing::Test {
  ExitStatus run(std::vector<const char*> words) {
    const Command command{"try",
                          "",
                          {{"--json", &json, ""},
                           {"--seed", &seed, ""},
                           {"--scale", &scale, "", Range{0.5, 2}},
                           {.name = "--peers", .target = &peers, .help = "", .choices = {"a", "b"}},
                           {"--seconds", Seconds{&seconds}, "", Range{0.1, 600}},
                           {.name = "--heap", .target = &heap, .help = "", .words = {"tight"}},
                           {"FILE", &files, ""}},
                          body};
    words.insert(words.begin(), {"tessera", "try"});
    return run_program({&command, 1}, words);
  }

  bool json = false;
  std::optional<std::uint64_t> seed;
  double scale = 1;
  double seconds = 0;
  std::string heap;
  std::vector<std::string> peers;
  std::vector<std::string> files;
  std::function<ExitStatus()> body = [] { return ExitStatus::success; };
};

TEST_F(Arguments, FillTheirTargets) {
  EXPECT_EQ(run({"--json", "--seed", "18446744073709551615", "--peers", "a,b", "x,y", "z"}),
            ExitStatus::success);
  EXPECT_TRUE(json);
  EXPECT_EQ(seed, UINT64_MAX);
  EXPECT_EQ(scale, 1);
  EXPECT_THAT(peers, ElementsAre("a", "b"));
  EXPECT_THAT(files, ElementsAre("x,y", "z"));
}

TEST_F(Arguments, TakeTimesWithUnitsAndWordsInAnyCase) {
  for (const char* time : {"90", "90s", "1.5 MIN", "90000ms"}) {
    seconds = 0;
    EXPECT_EQ(run({"--seconds", time}), ExitStatus::success) << time;
    EXPECT_EQ(seconds, 90) << time;
  }
  EXPECT_EQ(run({"--peers", "A, b", "--heap", "Tight", "Tight"}), ExitStatus::success);
  EXPECT_THAT(peers, ElementsAre("a", "b"));
  EXPECT_EQ(heap, "tight");
  EXPECT_THAT(files, ElementsAre("Tight"));
}

TEST_F(Arguments, RefuseBadValues) {
  for (const char* word : {"--seed=-1", "--seed=18446744073709551616", "--scale=nan", "--scale=3",
                           "--peers=a,c", "--seconds=1h", "--seconds=2G", "--unknown"}) {
    EXPECT_EQ(run({word}), ExitStatus::usage) << word;
  }
}

TEST_F(Arguments, ExceptionsChooseTheStatus) {
  body = []() -> ExitStatus { throw UsageError("wrong"); };
  EXPECT_EQ(run({}), ExitStatus::usage);
  body = []() -> ExitStatus { throw std::runtime_error("broken"); };
  EXPECT_EQ(run({}), ExitStatus::failure);
}

TEST(Output, TablesAlignAndKeepTextHarmless) {
  Table table({{"name", Align::left}, {"µs"}});
  table.add_row({"a\x1b[m", "1000"});
  table.add_row({"longer"});
  EXPECT_EQ(table.render(), "name      µs\na [m    1000\nlonger\n");
}

TEST(Output, JsonKeepsOrderAndTypes) {
  EXPECT_EQ(to_json({{"z", "a\"b"}, {"n", -1}, {"x", 0.5}, {"none", nullptr}, {"ok", true}}),
            R"({"z":"a\"b","n":-1,"x":0.5,"none":null,"ok":true})");
}

TEST(Process, ReportsOutputStatusAndSignal) {
  const ProcessResult result =
      run_process({"/bin/sh", "-c", "echo $WORD; echo oops >&2; exit 3"}, {{"WORD", "hello"}});
  EXPECT_EQ(result.out, "hello\n");
  EXPECT_EQ(result.err, "oops\n");
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(run_process({"/bin/sh", "-c", "kill $$"}).signal, SIGTERM);
  EXPECT_THROW(run_process({"/no/such/program"}), std::system_error);
}

}  // namespace
}  // namespace tessera::cli
