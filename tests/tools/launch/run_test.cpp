#include <csignal>
#include <filesystem>
#include <fstream>

#include "tests/tools/run_tessera.hpp"
#include "tools/files/temporary_folder.hpp"
#include "tools/launch/summary.hpp"
#include "tools/report/logs.hpp"

namespace tessera::launch {
namespace {

namespace fs = std::filesystem;
using test::run_tessera;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

const std::string host = TESSERA_HOSTS "/shared";
const std::string rpath_host = TESSERA_HOSTS "/rpath";

void expect_on_tessera(const cli::ProcessResult& result, const fs::path& library = TESSERA_LIBGC) {
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.err, "");
  EXPECT_EQ(fs::weakly_canonical(result.out.substr(0, result.out.find('\n'))), canonical(library));
}

cli::ProcessResult run_script(const std::string& script) {
  return run_tessera({"run", "--", "sh", "-c", script, "sh", host, rpath_host});
}

TEST(Run, SelectsTheLibraryEvenOverAnRpath) {
  expect_on_tessera(run_tessera({"run", "--", host, "collect"}));
  expect_on_tessera(run_tessera({"run", rpath_host, "collect"}));
}

TEST(Run, SelectsTheLibraryThroughWrappers) {
  expect_on_tessera(run_script(R"(cd / && exec "$2")"));
  expect_on_tessera(run_script(R"("$2" & wait)"));
  expect_on_tessera(run_script(R"(LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu "$1")"));
  expect_on_tessera(run_script(R"(LD_PRELOAD= "$1")"));
}

TEST(Run, FindsTheLibraryBesideItselfOrSaysThatItIsMissing) {
  const files::TemporaryFolder folder;
  const fs::path prefix = folder.path() / "a prefix";
  create_directories(prefix / "bin");
  fs::copy_file(TESSERA_COMMAND, prefix / "bin/tessera");
  const std::vector<std::string> command_line{prefix / "bin/tessera", "run", host};
  test::expect_error(cli::run_process(command_line), 1, "libgc is missing");

  create_directories(prefix / "lib/tessera");
  fs::copy_file(TESSERA_LIBGC, prefix / "lib/tessera/libgc.so.1");
  expect_on_tessera(cli::run_process(command_line), prefix / "lib/tessera/libgc.so.1");
}

TEST(Run, NeedsNoTemporaryFolder) {
  expect_on_tessera(run_tessera({"run", host}, {{"TMPDIR", "/dev/null/nowhere"}}));
}

TEST(Run, PassesOnArgumentsWordForWord) {
  const std::vector<std::string> words{"",       "[a,b]", "--summary", "--",
                                       "--help", " x ",   "{}",        "run"};
  std::vector<std::string> arguments{"run", "printf", "%s\\n"};
  arguments.insert(arguments.end(), words.begin(), words.end());
  EXPECT_EQ(test::lines_of(run_tessera(arguments).out), words);
}

TEST(Run, KeepsTheUsersPreloadsAndInput) {
  const cli::ProcessResult result = cli::run_process(
      {"/bin/sh", "-c", R"(echo in | "$0" run sh -c 'cat; echo $LD_PRELOAD')", TESSERA_COMMAND},
      {{"LD_PRELOAD", "libm.so.6"}});
  EXPECT_THAT(test::lines_of(result.out), ElementsAre("in", HasSubstr("libgc.so.1:libm.so.6")));
}

TEST(Run, EndsAsTheProgramDid) {
  const cli::ProcessResult exited = run_script("exit 143");
  EXPECT_EQ(exited.status, 143);
  EXPECT_EQ(exited.signal, 0);
  EXPECT_EQ(run_script("kill -USR2 $$").signal, SIGUSR2);
  EXPECT_EQ(run_script("kill -KILL $$").signal, SIGKILL);
}

TEST(Run, PassesOnSignals) {
  for (const std::string name : {"TERM", "USR1", "ALRM", "WINCH"}) {
    const std::string script = "trap 'exit 7' $0; (kill -$0 $PPID); while :; do sleep 0.01; done";
    EXPECT_EQ(run_tessera({"run", "sh", "-c", script, name}).status, 7) << name;
  }
}

TEST(Run, TakesTheProgramWithItWhenKilled) {
  const cli::ProcessResult result = cli::run_process(
      {"/bin/sh", "-c", R"("$0" run "$1" kill-parent | cat)", TESSERA_COMMAND, host});
  EXPECT_THAT(test::lines_of(result.out), ElementsAre(HasSubstr("libgc.so.1")));
}

TEST(Run, LeavesTheProgramsSignalsAsTheyWere) {
  const auto state = [](std::vector<std::string> through) {
    through.insert(through.begin(),
                   {"/usr/bin/env", "--ignore-signal=HUP,CHLD", "--block-signal=USR1"});
    through.insert(through.end(), {"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"});
    return cli::run_process(through).out;
  };
  EXPECT_THAT(state({}), HasSubstr("SigIgn"));
  EXPECT_EQ(state({TESSERA_COMMAND, "run"}), state({}));
}

TEST(Run, SaysWhenTheProgramDoesNotUseLibgc) {
  test::expect_error(run_script("exit 3"), 3, "sh did not use libgc.so.1");
  const cli::ProcessResult result = run_tessera({"run", "--summary", TESSERA_HOSTS "/static"});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(test::lines_of(result.err), ElementsAre(HasSubstr("statically linked")));
}

TEST(Run, NamesWhatCannotRun) {
  test::expect_error(run_tessera({"run"}), 2, "name a program");
  test::expect_error(run_tessera({"run", "--sumary", "true"}), 2, "--sumary");
  test::expect_error(run_tessera({"run", TESSERA_HOSTS "/none"}), 127, "No such file");
  test::expect_error(run_tessera({"run", "/dev/null"}), 126, "cannot run /dev/null");
  test::expect_error(run_tessera({"run", host}, {{"TESSERA_OPTIONS", "heap=2GX"}}), 2, "2GX");
}

struct Summary : ::testing::Test {
  /// In `folder`, which is also its temporary folder.
  cli::ProcessResult run(const std::string& options, const std::string& script) {
    cli::ProcessResult result =
        cli::run_process({"/usr/bin/env", "-C", folder.path(), TESSERA_COMMAND, "run", "--summary",
                          "sh", "-c", script, host},
                         {{"TESSERA_OPTIONS", options}, {"TMPDIR", folder.path()}});
    EXPECT_EQ(result.status, 0) << result.err;
    return result;
  }

  files::TemporaryFolder folder;
};

TEST_F(Summary, GivesCollectionsPausesAndMemoryAndLeavesNoFile) {
  EXPECT_THAT(
      test::lines_of(run("", R"("$0" collect collect collect)").err),
      ElementsAre(StartsWith("tessera: 3 collections in "),
                  ContainsRegex("pauses, .* ms in all, longest .* ms"), HasSubstr("peak memory")));
  const std::string filled = run("", R"("$0" fill)").err;
  const std::string label = "peak memory ";
  EXPECT_GE(std::stod(filled.substr(filled.find(label) + label.size())), 64);
  EXPECT_TRUE(is_empty(folder.path()));
}

TEST_F(Summary, CoversAProgramThatNeverCollects) {
  EXPECT_THAT(run("", R"("$0")").err, StartsWith("tessera: 0 collections"));
}

TEST_F(Summary, CountsEveryProcessOnce) {
  for (const char* options : {"", "'log=gc-%p-%t.log'", "log=[100%%]-%p.log"}) {
    EXPECT_THAT(run(options, R"("$0" collect fork collect collect; cd /; "$0" collect)").err,
                StartsWith("tessera: 4 collections"))
        << options;
  }
}

TEST_F(Summary, LeavesTheUsersLogAndSkipsEarlierRuns) {
  EXPECT_THAT(run("log=gc.log", R"("$0" collect; "$0" collect collect)").err,
              StartsWith("tessera: 3 collections"));
  EXPECT_THAT(run("log=gc.log", R"("$0" collect collect)").err,
              StartsWith("tessera: 2 collections"));
  EXPECT_EQ(report::read_logs(std::vector<std::string>{folder.path() / "gc.log"}).at(0).collections,
            2);
}

TEST_F(Summary, CopiesTheLogToTheUsersStream) {
  for (const char* options : {"log=stdout", "log=link"}) {
    std::ofstream(folder.path() / "out").close();
    fs::remove(folder.path() / "link");
    create_symlink(folder.path() / "out", folder.path() / "link");
    const cli::ProcessResult result = run(options, R"("$0" collect collect >/dev/null)");
    EXPECT_THAT(result.err, StartsWith("tessera: 2 collections")) << options;
    std::ofstream(folder.path() / "out", std::ios::app) << result.out;
    EXPECT_EQ(report::read_logs(std::vector<std::string>{folder.path() / "out"}).at(0).collections,
              2);
  }
}

TEST_F(Summary, AddsUpTheLogsAndSaysIfOneIsCutShort) {
  std::vector<report::Figures> logs(2);
  logs[0].collections = 1;
  logs[0].pauses = {2, 3, 2};
  logs[1].collections = 2;
  logs[1].pauses = {3, 2.5, 1};
  logs[1].stalls = {1, 6, 6};
  EXPECT_THAT(summary_of(logs, {SIGTERM, 1.5, 3 << 20}),
              ElementsAre("3 collections in 1.50 s", "5 pauses, 5.5 ms in all, longest 2.00 ms",
                          "1 allocation stall, 6.0 ms in all, longest 6.00 ms",
                          "peak memory 3.0 MiB", HasSubstr("cut short")));
}

}  // namespace
}  // namespace tessera::launch
