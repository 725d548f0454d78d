// Logs that have been through a log store, a shell or rotation give the figures of the clean log.
#include <fmt/format.h>

#include <algorithm>

#include "tests/tools/report/fixture.hpp"

namespace tessera::test {
namespace {

using Text = std::vector<std::string>;

std::string joined(const Text& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

/// In `pattern`, {0} is the line, {1} the line as a JSON string, {2} its number, and {3} `who`.
Text wrapped(Text lines, const std::string& pattern, const std::string& who = "") {
  int number = 0;
  for (std::string& line : lines) {
    std::string quoted = nlohmann::json(line).dump();
    // As Go's encoder does, and so Docker's.
    if (const auto at = quoted.find('>'); at != std::string::npos) quoted.replace(at, 1, "\\u003e");
    line = fmt::format(fmt::runtime(pattern), line, quoted, ++number, who);
  }
  return lines;
}

/// Takes `burst` lines from each in turn.
Text interleaved(const Text& a, const Text& b, std::size_t burst = 1) {
  Text both;
  for (std::size_t start = 0; start < std::max(a.size(), b.size()); start += burst) {
    for (const Text* each : {&a, &b}) {
      for (std::size_t i = start; i < std::min(start + burst, each->size()); ++i) {
        both.push_back((*each)[i]);
      }
    }
  }
  return both;
}

Text reversed(Text lines) {
  std::ranges::reverse(lines);
  return lines;
}

class Arrival : public Report {
 protected:
  static Text lines(const std::string& name) { return lines_of(read(recorded(name))); }

  /// Without the names of files and processes, which go to `processes`.
  static std::vector<Json> logs_in(const std::string& path, Text* processes = nullptr) {
    const cli::ProcessResult result = run_tessera({"report", "--json", path});
    EXPECT_EQ(result.status, 0) << result.err;
    std::vector<Json> logs;
    for (const std::string& line : lines_of(result.out)) {
      Json& log = logs.emplace_back(Json::parse(line));
      if (processes != nullptr) processes->push_back(log["process"]);
      log.erase("files");
      log["process"] = nullptr;
    }
    return logs;
  }

  void expect_logs(const Text& text, const std::vector<Json>& expected) const {
    EXPECT_THAT(logs_in(write("stream", joined(text))),
                ::testing::UnorderedElementsAreArray(expected));
  }

  static void shell(const std::string& script, const std::string& argument) {
    const auto result = cli::run_process({"/bin/sh", "-ec", script, "sh", argument});
    ASSERT_EQ(result.status, 0) << result.err;
  }
};

TEST_F(Arrival, AnEnvelopeIsTakenOff) {
  const Text log = lines("jdk17-serial.log");
  const Json clean = of_text(joined(log));
  for (const char* pattern : {
           R"({{"__CURSOR":"s={2}","_PID":"812","MESSAGE":{1},"SYSLOG_RAW":{1}}})",
           R"({{"log":{1},"stream":"stdout","time":"2025-03-01T12:00:00.{2}Z"}})",
           R"({{"_source":{{"tags":["a"],"any key":{1}}}}})",
           R"([pod/a/app] {{"message": {1}}})",
           "  {{\n    \"MESSAGE\" : {1},\n    \"_PID\" : \"812\"\n  }},",
           "2025-03-01T12:00:00.{2}Z stdout F {0}",
           "Mar  1 12:00:{2} host java[812]: {0}",
           "gc.log:{2}:{0}",
           "\x1b[36mweb-1  |\x1b[0m \x1b[1m{0}\x1b[0m",
           "level=info msg={1} n={2}",
       }) {
    EXPECT_EQ(of_text(joined(wrapped(log, pattern))), clean) << pattern;
  }
  const char* const json = R"({{"log":{1}}})";
  EXPECT_EQ(of_text(joined(wrapped(wrapped(log, json), json))), clean);
  EXPECT_EQ(of_text("1,\"[1.0s][info][safepoint] Safepoint \"\"Op\"\", Reaching safepoint: 1 ns, "
                    "Total: 7000000 ns\",x\n")["safepoint_total_ms"],
            7);
}

TEST_F(Arrival, NewestFirstIsReadBackwards) {
  for (const char* name : {"jdk11-serial.log", "jdk25-zgc.log", "tessera-1/regional.log"}) {
    const std::string log = read(recorded(name));
    EXPECT_EQ(of_text(joined(reversed(lines_of(log)))), of_text(log)) << name;
    EXPECT_EQ(of_text(joined(reversed(lines_of(log + log)))), of_text(log + log)) << name;
  }
  const Text untimed{"GC(1) Pause Full (x) 9M->1M(9M) 1.0ms",
                     "GC(2) Pause Full (x) 9M->2M(9M) 1.0ms"};
  EXPECT_EQ(of_text(joined(reversed(untimed)))["live_last_mib"], 2);
}

TEST_F(Arrival, EachProcessInAStreamIsALog) {
  const Text g1 = lines("jdk25-g1.log");
  const Text serial = lines("jdk17-serial.log");
  const std::vector<Json> both{of_text(joined(g1)), of_text(joined(serial))};
  for (const char* pattern :
       {"[pod/web-{3}/app] {0}", "web-{3}  | 2025-03-01T12:00:00.{2}Z {0}",
        "Mar  1 12:00:{2} host java[{3}]: {0}", "[{3}]{0}", R"({{"_PID":"{3}","MESSAGE":{1}}})",
        R"({{"log":{1},"kubernetes":{{"pod_name":"web-{3}"}}}})"}) {
    SCOPED_TRACE(pattern);
    const Text first = wrapped(g1, pattern, "71");
    expect_logs(interleaved(first, wrapped(serial, pattern, "72"), 7), both);
    expect_logs(reversed(interleaved(first, wrapped(g1, pattern, "72"))), {both[0], both[0]});
  }
}

TEST_F(Arrival, OnePodAfterAnotherIsTwoLogsButANewPidIsARestart) {
  const Text log = lines("jdk17-serial.log");
  const auto twice = [&](const char* pattern) {
    return joined(wrapped(log, pattern, "71")) + joined(wrapped(log, pattern, "72"));
  };
  Text processes;
  EXPECT_THAT(logs_in(write("pods", twice("node-1 web-{3} {0}")), &processes),
              ::testing::Each(of_text(joined(log))));
  EXPECT_EQ(processes, (Text{"web-71", "web-72"}));
  EXPECT_EQ(of_text(twice("host java[{3}]: {0}")), of_text(twice("{0}")));
}

TEST_F(Arrival, ProcessesWithNoNameAreToldApartByWhenTheyStarted) {
  const Text regional = lines("tessera-1/regional.log");
  const Text parallel = lines("tessera-1/parallel.log");
  expect_logs(interleaved(regional, parallel, 20),
              {of_text(joined(regional)), of_text(joined(parallel))});
}

TEST_F(Arrival, ProcessesThatNothingTellsApartAreRefused) {
  const Text log = lines("jdk25-g1.log");
  for (const std::size_t burst : {1U, 25U}) {
    expect_error(run_tessera({"report", write("mixed", joined(interleaved(log, log, burst)))}), 1,
                 "mixed mixes the lines of several processes");
  }
}

TEST_F(Arrival, ARotatedSetMayHoldSeveralProcesses) {
  const Text log = lines("jdk25-g1.log");
  const Text early = wrapped({log.begin(), log.begin() + 60}, "a | {0}");
  const Text late = wrapped({log.begin() + 60, log.end()}, "a | {0}");
  std::ignore = write("all.log.1", joined(interleaved(wrapped(log, "b | {0}"), early)));
  std::ignore = write("all.log", joined(late));
  const Json clean = of_files({recorded("jdk25-g1.log")});
  EXPECT_THAT(logs_in(folder()), ::testing::ElementsAre(clean, clean));
}

TEST_F(Arrival, AFolderIsItsFiles) {
  Json clean = of_files({recorded("rotated")});
  EXPECT_EQ(clean["pauses"], 8);
  shell("cp " + recorded("rotated") + R"(/* "$1"; cd "$1"
        gzip -k gc.log.0; mv gc.log.1 gc.log-20250301; gzip gc.log-20250301
        gzip gc.log; : >gc.log; : >other; echo hello >README)",
        folder());
  Json found = of_files({folder()});
  EXPECT_THAT(found["notes"].dump(),
              ::testing::ContainsRegex("README is not a GC log.*gc.log is empty"));
  found["notes"] = clean["notes"];
  EXPECT_EQ(found, clean);
  expect_error(run_tessera({"report", folder() + "/gc.log"}), 1,
               "is empty; its rotated files are " + folder() + "/gc.log*");
  EXPECT_EQ(of_files({folder() + "/gc.log", recorded("jdk25-g1.log")})["pauses"], 18);
}

TEST_F(Arrival, GzipAndUtf16AreRead) {
  // Longer than one buffer, so that a pair of surrogates is split between two.
  std::string log;
  for (int i = 0; i < 30'000; ++i) log += "\U0001F600\n";
  log += read(recorded("jdk25-g1.log")) +
         "[9.000s][info][gc] GC(99) Pause Full (caf\u00e9) 9M->1M(20M) 1.000ms\n";
  const Json clean = of_text(log);
  shell(R"(cd "$1"; gzip <made.log >packed
           (printf '\377\376'; iconv -f UTF-8 -t UTF-16LE made.log) >little
           (printf '\376\377\330\000'; iconv -f UTF-8 -t UTF-16BE made.log) | gzip >big)",
        folder());
  for (const char* name : {"/packed", "/little", "/big"}) {
    EXPECT_EQ(of_files({folder() + name}), clean) << name;
  }
  const std::string packed = read(folder() + "/packed");
  EXPECT_THAT(of_text(packed.substr(0, packed.size() - 20))["notes"].dump(),
              ::testing::HasSubstr("cut off"));
}

TEST_F(Arrival, APipeIsRearrangedLikeAFile) {
  const std::string log = recorded("tessera-1/regional.log");
  const auto result = cli::run_process(
      {"/bin/sh", "-c", R"(tac "$1" | gzip | "$0" report --json)", TESSERA_COMMAND, log});
  Json piped = Json::parse(result.out);
  piped.erase("files");
  EXPECT_EQ(piped, of_files({log}));
}

}  // namespace
}  // namespace tessera::test
