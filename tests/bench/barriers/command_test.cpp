// `tessera barriers`, as a user runs it. Only counts are checked here, and never speed.
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <thread>

#include "os/write_tracker.hpp"
#include "tests/runtime/api/barriers/refuse.hpp"
#include "tests/tools/run_tessera.hpp"

namespace tessera::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

std::vector<Json> run_barriers(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"barriers", "--json", "--seconds=0"});
  const cli::ProcessResult result = run_tessera(arguments);
  EXPECT_EQ(result.status, 0) << result.err;
  std::vector<Json> rows;
  for (const std::string& line : lines_of(result.out)) rows.push_back(Json::parse(line));
  return rows;
}

class ByVariant {
 public:
  explicit ByVariant(const std::vector<std::string>& arguments) {
    for (const Json& row : run_barriers(arguments)) rows[row.at("variant")] = row;
  }
  double operator()(const std::string& variant, const char* key) const {
    return rows.at(variant).at(key);
  }

  std::map<std::string, Json> rows;
};

bool has_kernel_barrier() try {
  const os::WriteTracker probe;
  return true;
} catch (const std::system_error&) {
  return false;
}

TEST(BarriersCommand, EachVariantTakesThePathsOfItsOwnBarriers) {
  const ByVariant of({"handoff", "--options=young=2M"});
  ASSERT_EQ(of.rows.size(), has_kernel_barrier() ? 10 : 9);
  for (const auto& [variant, row] : of.rows) {
    EXPECT_EQ(row.at("workload"), "handoff");
    EXPECT_GT(row.at("ns"), 0);
    EXPECT_EQ(row.at("ci_percent") > 0, variant != "none");
    EXPECT_TRUE(row.at("cycles").is_null() || row.at("cycles") > 0);
    const bool is_slow = variant == "satb-marking" || variant == "load-flip" || variant == "kernel";
    EXPECT_EQ(row.at("slow_paths") > 0, is_slow) << variant;
  }
  EXPECT_EQ(of("none", "overhead_percent"), 0);
  EXPECT_EQ(of("none", "fast_paths"), 0);
  // A step keeps 32 of its 512 messages in a table, and uses two slots of a ring. Those are old,
  // except where they are pinned.
  EXPECT_GT(of("card", "card_marks"), 0);
  EXPECT_LE(of("card", "card_marks"), 33);
  EXPECT_EQ(of("satb-marking", "slow_paths"),
            of("satb", "fast_paths") + of("satb", "medium_paths"));
  EXPECT_EQ(of("all", "fast_paths"), of("load", "fast_paths") + of("card", "fast_paths"));
  EXPECT_GT(of("load", "fast_paths"), 1024);
  EXPECT_GT(of("poll-page", "fast_paths"), 1024);
}

TEST(BarriersCommand, CodeThatMarksNoCardLeavesItsHeapSound) {
  EXPECT_EQ(
      run_barriers({"window", "--variants=satb-marking,load-flip", "--options=young=1M,verify=on"})
          .size(),
      3);
}

TEST(BarriersCommand, CallgrindSeesExactlyWhatAPollAdds) {
  const ByVariant of(
      {"trees", "--variants=load,poll-page,poll-flag", "--instructions", "--options=young=8M"});
  const auto added = [&](const char* variant) {
    return of(variant, "callgrind_instructions") - of("none", "callgrind_instructions");
  };
  const double polls = of("poll-page", "fast_paths");
  EXPECT_NEAR(added("poll-page"), polls, polls / 10);
  EXPECT_NEAR(added("poll-flag"), 2 * added("poll-page"), polls / 100);
  EXPECT_GT(added("load"), of("load", "fast_paths"));
}

TEST(BarriersCommand, ComparesTheVariantsOfAProgram) {
  const ByVariant of({"--exec", TESSERA_MEASURED, "--events=context-switches", "--", "5000"});
  ASSERT_EQ(of.rows.size(), has_kernel_barrier() ? 10 : 9);
  EXPECT_EQ(of.rows.at("all").at("workload"), "measured_program");
  EXPECT_GE(of("all", "context_switches"), 0);
  EXPECT_EQ(of("card", "card_marks"), 5000);
  EXPECT_EQ(of("load", "fast_paths"), 1);
  EXPECT_EQ(of("load-flip", "slow_paths"), 1);
  EXPECT_EQ(of("satb", "slow_paths"), 0);
  EXPECT_EQ(of("satb-marking", "slow_paths"), 5000);
  EXPECT_GT(of("poll-flag", "fast_paths"), 4990);
}

TEST(BarriersCommand, CountsAProgramsInstructionsWithoutItsCollectors) {
  const auto count = [](const char* options) {
    const ByVariant of(
        {"--exec", TESSERA_MEASURED, "--variants=none", "--instructions", options, "--", "200000"});
    return of("none", "callgrind_instructions");
  };
  // The second has twenty times the collections.
  const double few = count("--options=young=8M");
  EXPECT_NEAR(count("--options=young=256K"), few, few / 10);
}

TEST(BarriersCommand, MeasuresCopyingAndStoppingAndPlotsThem) {
  const std::string path = testing::TempDir() + "barriers-" + std::to_string(::getpid()) + ".html";
  const std::vector<Json> rows = run_barriers({"--parts=copying,safepoints", "--html", path});
  ASSERT_EQ(rows.size(), 3 * 7 + 2 * 7);
  for (const Json& row : rows) {
    if (row.at("part") == "copying") {
      EXPECT_GT(row.at("ns_per_byte"), 0);
      EXPECT_DOUBLE_EQ(row.at("ns_per_byte").get<double>() * row.at("object_bytes").get<double>(),
                       row.at("ns_per_object"));
    } else {
      EXPECT_EQ(row.at("samples"), 5);
      EXPECT_GT(row.at("min_us"), 0);
      EXPECT_LE(row.at("p50_us"), row.at("max_us"));
    }
  }
  EXPECT_EQ(rows.back().at("threads"), 64);
  std::string page;
  std::getline(std::ifstream(path), page, '\0');
  std::filesystem::remove(path);
  EXPECT_THAT(page, HasSubstr("aria-label=\"Copying a byte\""));
  EXPECT_THAT(page, HasSubstr("poll-flag p99"));
}

TEST(BarriersCommand, SaysOnceWhatASandboxForbidsAndMeasuresTheRest) {
  // A filter binds only its own thread, and that thread's children.
  std::thread([] {
    refuse_call(SCMP_SYS(perf_event_open), EPERM);
    refuse_call(SCMP_SYS(userfaultfd), EPERM);
    const cli::ProcessResult result =
        run_tessera({"barriers", "trees", "--seconds=0", "--options=young=1M"});
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(lines_of(result.err),
                testing::ElementsAre(HasSubstr("seccomp forbids"), HasSubstr("needs userfaultfd")));
    EXPECT_THAT(result.out, testing::ContainsRegex("trees +poll-flag .* n/a\n"));
    expect_error(run_tessera({"barriers", "--variants=kernel"}), 1, "needs userfaultfd");
    expect_error(run_tessera({"barriers", "--exec", TESSERA_MEASURED, "1"}), 1,
                 "needs the event task-clock");
  }).join();
}

TEST(BarriersCommand, NamesWhatIsWrong) {
  expect_error(run_tessera({"barriers", "forest"}), 2, "'forest' is not a workload");
  expect_error(run_tessera({"barriers", "--variants=wall"}), 2, "wall");
  expect_error(run_tessera({"barriers", "--events=cycles,nothing"}), 2, "cannot encode 'nothing'");
  expect_error(run_tessera({"barriers", "--options=young=64K"}), 2, "at least 1M");
  expect_error(run_tessera({"barriers"}, {{"TESSERA_OPTIONS", "collector=none"}}), 2,
               "its own collector");
  expect_error(run_tessera({"barriers", "--instructions"}, {{"PATH", ""}}), 1, "needs valgrind");
  expect_error(run_tessera({"barriers", "--html=/dev/null/page"}), 1, "cannot write");
  expect_error(run_tessera({"barriers", "--exec", TESSERA_COMMAND}), 2, "tessera_add_variants");
  expect_error(run_tessera({"barriers", "--exec", TESSERA_MEASURED}), 1,
               "status 3: say how many stores");
}

}  // namespace
}  // namespace tessera::test
