// The same log, however it arrives, gives the same figures.
#include <algorithm>
#include <regex>

#include "tests/tools/report/fixture.hpp"

namespace tessera::test {
namespace {

using ::testing::HasSubstr;

std::string replaced(const std::string& text, const char* pattern, const char* with) {
  return std::regex_replace(text, std::regex(pattern), with);
}

TEST_F(Report, ReadsLogsAsTheyAreFoundInTheWild) {
  for (const char* name : {"jdk11-zgc.log", "jdk17-serial.log", "jdk25-g1.log"}) {
    SCOPED_TRACE(name);
    const std::string log = read(recorded(name));
    const Json clean = of_text(log);
    EXPECT_EQ(of_text("\xEF\xBB\xBF" + replaced(log, "\n", "\r\n")), clean);
    EXPECT_EQ(of_text(replaced(log, R"((\d)\.(\d+)(s\]|ms| sec))", "$1,$2$3")), clean);
    EXPECT_EQ(of_text(replaced(log, "\n", "\n[main] [99.0s] Using G1\nGC(1) Pause Full 9.0ms\n")),
              clean);
    EXPECT_EQ(of_text(replaced(log, "\n\\[", "\nstdout F 50% [===> [")), clean);
    EXPECT_EQ(of_text(replaced(log, "\n", "\r")), clean);
    EXPECT_EQ(of_text(replaced(log, " ", "\u00a0")), clean);
    EXPECT_EQ(of_text(std::string(3 << 20, 'x') + "\n" + log), clean);
  }
}

TEST_F(Report, ReadsAnyDecorators) {
  const std::string log = read(recorded("all-decorators.log"));
  const Json all = of_text(log);
  ASSERT_EQ(all["pauses"], 8);
  // Each of the eleven alone: seven clocks, then pid, tid, level and tags. Then none.
  for (int kept = 0; kept <= 11; ++kept) {
    SCOPED_TRACE(kept);
    std::string text;
    for (const std::string& line : lines_of(log)) {
      std::istringstream fields(line);
      std::string field;
      for (int i = 0; i < 11 && std::getline(fields, field, ']'); ++i) {
        if (i == kept) text += "[host-1]" + field + ']';
      }
      std::getline(fields, field);
      text += field + '\n';
    }
    const Json one = of_text(text);
    EXPECT_EQ(one["pause_kinds"], all["pause_kinds"]);
    if (kept < 7) {
      EXPECT_NEAR(one["elapsed_s"], all["elapsed_s"], 0.0021);
    } else {
      EXPECT_TRUE(one["throughput_percent"].is_null());
      EXPECT_THAT(one["notes"].dump(), HasSubstr("no time stamps"));
    }
  }
}

TEST_F(Report, AChangeOfZoneIsNoJumpInTime) {
  EXPECT_EQ(of_text("[2025-03-30T01:59:59.000+0100] Using Serial\n"
                    "[2025-03-30T03:00:01.000+0200] GC(0) Pause Young (x) 9M->1M(20M) 1.000ms\n")
                ["elapsed_s"],
            2);
}

TEST_F(Report, ReadsARotatedSetInAnyOrderUnderAnyNames) {
  std::vector<std::string> set;
  std::vector<std::string> renamed;
  std::string whole;
  for (const char* name : {"gc.log.0", "gc.log.1", "gc.log"}) {
    set.push_back(recorded(std::string("rotated/") + name));
    renamed.push_back(write(std::to_string(9 - set.size()) + "-part", read(set.back())));
    whole += read(set.back());
  }
  const Json expected = of_text(whole);
  EXPECT_EQ(expected["pauses"], 8);
  for (auto files : {set, renamed}) {
    std::ranges::sort(files);
    do {
      EXPECT_EQ(of_files(files), expected);
    } while (std::next_permutation(files.begin(), files.end()));
  }
  EXPECT_EQ(of_files({set[0], set[1], set[2], set[1]}), expected);

  const Json holed = of_files({set[0], set[2]});
  EXPECT_THAT(holed["notes"].dump(), HasSubstr("are missing before"));
  EXPECT_LT(holed["elapsed_s"], expected["elapsed_s"]);
  EXPECT_EQ(of_files({set[1]})["collector"], "G1");
}

TEST_F(Report, AnEmptyFileOfASetIsOnlyNoted) {
  const Json json =
      of_files({write("gc.log", ""), write("gc.log.0", read(recorded("jdk25-g1.log")))});
  EXPECT_EQ(json["pauses"], 18);
  EXPECT_THAT(json["notes"].dump(), HasSubstr("gc.log is empty"));
}

TEST_F(Report, RestartsAreLaidEndToEnd) {
  const std::string log = read(recorded("jdk25-parallel.log"));
  const Json once = of_text(log);
  const Json twice = of_text(log + log);
  EXPECT_EQ(twice["pauses"], 12);
  EXPECT_NEAR(twice["throughput_percent"], once["throughput_percent"], 0.002);
  EXPECT_NEAR(twice["allocation_mib_per_s"], once["allocation_mib_per_s"], 0.002);
}

TEST_F(Report, TesserasHeaderInEveryFileIsNoRestart) {
  const auto file = [](const std::string& second) {
    const std::string stamp = "[" + second + ".000s][info]";
    return stamp + "[gc] Using G1\n" + stamp + "[gc,init] Tessera 1.2.3, collector regional\n" +
           stamp + "[gc] GC(" + second + ") Pause Young (Normal) (x) 9M->1M(20M) 0.000ms\n";
  };
  const Json json = of_files({write("b", file("1")), write("a", file("0"))});
  EXPECT_EQ(json["runtime"], "Tessera");
  EXPECT_EQ(json["version"], "1.2.3");
  EXPECT_EQ(json["collector"], "regional");
  EXPECT_EQ(json["elapsed_s"], 1);
}

TEST_F(Report, SeparateLogsAreCompared) {
  const std::string zgc = recorded("jdk25-zgc.log");
  const std::string g1 = recorded("jdk17-g1.log");
  EXPECT_THAT(lines_of(run_tessera({"report", "--json", zgc, g1}).out),
              ::testing::ElementsAre(HasSubstr("\"pauses\":66,"), HasSubstr("\"pauses\":32,")));
  EXPECT_THAT(run_tessera({"report", zgc, g1}).out,
              ::testing::ContainsRegex("Comparison\n.*Generational ZGC +66 .*G1 +32 "));
}

TEST_F(Report, ReadsStandardInput) {
  for (const char* script : {R"(cat "$1" | "$0" report --json -)", R"("$0" report --json <"$1")"}) {
    const auto result =
        cli::run_process({"/bin/sh", "-c", script, TESSERA_COMMAND, recorded("jdk25-g1.log")});
    EXPECT_EQ(Json::parse(result.out)["pauses"], 18);
  }
}

TEST_F(Report, ACutOffPauseIsNeverMisread) {
  const std::string line =
      "[1.000s][info][gc] GC(0) Pause Full (System.gc()) 9M->1M(20M) 123.456ms";
  for (std::size_t size = 1; size <= line.size(); ++size) {
    const Json json = of_text("[0.001s][info][gc] Using G1\n" + line.substr(0, size));
    EXPECT_EQ(json["pause_total_ms"], size == line.size() ? 123.456 : 0) << size;
    EXPECT_THAT(json["notes"].dump(), HasSubstr("cut off"));
  }
}

TEST_F(Report, SaysWhatAnUnreadableFileIs) {
  const auto expect = [this](const std::string& text, const std::string& cause) {
    expect_error(run_tessera({"report", recorded("jdk25-g1.log"), write("bad", text)}), 1,
                 "bad " + cause);
  };
  expect(
      "Total time for which application threads were stopped: 0.1 seconds, Stopping threads took: "
      "0.1 seconds\n"
      "0.512: [GC (Allocation Failure) [PSYoungGen: 900K->90K(999K)] 900K->95K(9999K), 0.002 "
      "secs]\nHeap\n",
      "is a GC log of JDK 8");
  expect("[2025-01-01T10:00:00.000+0000][info][web] started\nHeap\nVersion: 2\n",
         "is not a GC log");
  expect("<?xml version=\"1.0\" ?>\n<verbosegc>\n", "is a GC log of OpenJ9");
  expect("gc 1 @0.01s 2%: 0.02+1.2+0.01 ms clock, 4->4->1 MB\n", "is a GC trace of Go");
  const std::string log = read(recorded("jdk17-serial.log"));
  expect("\x28\xb5\x2f\xfd" + log, "is compressed by zstd");
  expect("PK\x03\x04" + log, "is a zip archive");
  expect(std::string(257, '\0') + "ustar" + log, "is a tar archive");
  expect("\x1f\x8b\x07" + log, "is a damaged gzip file");
  expect(R"([{"message": "[0.1s][info][gc] Using G1"}, {"message": "[0.2s][info][gc] Heap"}])",
         "has several log lines in one line of JSON");
  expect_error(run_tessera({"report", write("nothing", "")}), 1, "nothing is empty");
  expect_error(run_tessera({"report", recorded("absent")}), 1, "No such file");
}

TEST_F(Report, TextFromALogStaysText) {
  const std::string log = write("<b>.log",
                                "[1.000s][info][gc] GC(0) Pause Full (</script><img "
                                "src=\"x\">&\x1b[2J\xff) 9M->1M(20M) 5.000ms\n");
  const std::string path = write("page.html", "");
  const cli::ProcessResult result = run_tessera({"report", log, "--html", path});
  EXPECT_THAT(result.out, HasSubstr("& [2J"));
  const std::string page = read(path);
  EXPECT_THAT(page, HasSubstr("&lt;/script&gt;&lt;img src=&quot;x&quot;&gt;&amp;"));
  for (const char* markup : {"<img", "<b>", "<link", " src=\""}) {
    EXPECT_EQ(page.find(markup), std::string::npos) << markup;
  }
  for (const char* part :
       {"Chart.js v", "\"Heap\" data-chart", "\"Pauses\" data-chart", "utilisation\" data-chart"}) {
    EXPECT_NE(page.find(part), std::string::npos) << part;
  }
  EXPECT_EQ(of_files({log})["pauses"], 1);
}

TEST_F(Report, APageThatCannotBeWrittenIsAnError) {
  const std::string log = write("gc.log", "Using G1\n");
  expect_error(run_tessera({"report", log, "--html", log}), 2, "would overwrite");
  expect_error(run_tessera({"report", folder(), "--html", log}), 2, "would overwrite");
  expect_error(run_tessera({"report", log, "--html", log + "/page"}), 1, "cannot write");
  EXPECT_EQ(read(log), "Using G1\n");
}

}  // namespace
}  // namespace tessera::test
