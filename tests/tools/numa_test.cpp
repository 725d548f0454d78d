#include <sched.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/tools/json_lines.hpp"
#include "tools/numa/sweep.hpp"

namespace tessera::scaling {
namespace {

using nlohmann::json;
using test::expect_error;
using test::run_tessera;
using ::testing::HasSubstr;

TEST(NumaCommand, GivesEachPointWithItsSamplesAndTheMachine) {
  const auto records = test::json_of(
      "numa", {"trees", "--scale=0.005", "--threads=2,1", "--workers=2", "--modes=copies",
               "--policies=follow", "--collector=parallel", "--options=pretouch=off,young=4M"});
  ASSERT_EQ(records.size(), 2U);
  const json& two = records[1];
  EXPECT_EQ(two.at("workload"), "trees");
  EXPECT_EQ(two.at("threads"), 2);
  EXPECT_EQ(two.at("workers"), 2);
  EXPECT_EQ(two.at("policy"), "follow");
  EXPECT_EQ(two.at("collector"), "parallel");
  EXPECT_EQ(two.at("nodes"), two.at("machine").at("nodes").size());
  EXPECT_THAT(two.at("options"), HasSubstr("numa=follow"));
  EXPECT_GT(two.at("pauses"), 0);
  EXPECT_TRUE(two.at("local_fraction").is_null() || two.at("local_fraction") >= 0.9);
  const double rate = two.at("steps_per_second");
  EXPECT_NEAR(rate * two.at("samples").at(0).at("seconds").get<double>(), 2 * 600, 1e-6);
  EXPECT_DOUBLE_EQ(two.at("efficiency"),
                   rate / records[0].at("steps_per_second").get<double>() / 2);
}

TEST(NumaCommand, SweepsAProgramAndTakesItsOwnFigures) {
  const std::string script = R"(case $TESSERA_OPTIONS in *,numa=off,workers=3) ;; *) exit 1; esac
      echo noise; echo "{\"steps_per_second\": $1$TESSERA_THREADS, \"local_fraction\": 0.$(nproc)}")";
  const auto records =
      test::json_of("numa", {"--exec=sh", "--threads=1,4", "--workers=3", "--policies=off",
                             "--repeat=3", "--cpus=" + std::to_string(::sched_getcpu()), "--", "-c",
                             script, "sh", "{threads}"});
  ASSERT_EQ(records.size(), 2U);
  EXPECT_EQ(records[1].at("steps_per_second"), 44);
  EXPECT_EQ(records[1].at("speed_up"), 4);
  EXPECT_EQ(records[1].at("local_fraction"), 0.1);
  EXPECT_EQ(records[1].at("samples").size(), 3U);
  EXPECT_TRUE(records[1].at("pauses").is_null());
}

TEST(NumaCommand, ReadsAProgramsPausesFromItsLog) {
  const json record =
      test::json_of("numa", {"--exec", TESSERA_COMMAND, "--threads=1", "--policies=local",
                             "--collector=parallel", "--options=pretouch=off,young=4M", "--",
                             "bench", "trees", "--scale=0.001"})
          .at(0);
  EXPECT_EQ(record.at("collector"), "parallel");
  EXPECT_GT(record.at("pauses"), 3);
}

TEST(NumaCommand, PrintsTheTopologyAndPlotsWithArgumentsAsText) {
  const std::string page =
      ::testing::TempDir() + "tessera-numa-" + std::to_string(::getpid()) + ".html";
  const auto result = run_tessera({"numa", "--exec=true", "--html", page, "<b>bold"});
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out,
              HasSubstr(Host::discover({}).nodes.size() == 1 ? "has one NUMA node" : "NUMA nodes"));
  EXPECT_THAT(result.out, HasSubstr("speed-up  efficiency"));
  const std::string html(std::istreambuf_iterator<char>(std::ifstream(page).rdbuf()), {});
  std::filesystem::remove(page);
  EXPECT_THAT(html, HasSubstr("<canvas"));
  EXPECT_THAT(html, HasSubstr("&lt;b&gt;bold"));
}

TEST(NumaCommand, NamesWhatIsWrong) {
  expect_error(run_tessera({"numa", "tree"}), 2, "unknown workload tree");
  expect_error(run_tessera({"numa", "--threads=0"}), 2, "--threads: '0'");
  expect_error(run_tessera({"numa", "--workers=1.5"}), 2, "--workers: '1.5'");
  expect_error(run_tessera({"numa", "--policies=near"}), 2, "near");
  expect_error(run_tessera({"numa", "--cpus=8191"}), 2, "may not use CPU 8191");
  expect_error(run_tessera({"numa", "--cpus=3-1"}), 2, "--cpus");
  expect_error(run_tessera({"numa", "--options=workers=1"}), 2, "use --workers");
  expect_error(run_tessera({"numa"}, {{"TESSERA_OPTIONS", "numa=local"}}), 2, "use --policies");
  expect_error(run_tessera({"numa", "--exec=/no/such"}), 2, "'/no/such' is not a program");
  expect_error(run_tessera({"numa", "--exec=sh", "--", "-c", "echo why >&2; exit 3"}), 1,
               "status 3: why");
}

TEST(NumaSweep, SharedWorkIsTheSameInAllAtEveryPoint) {
  for (const std::size_t threads : doubling_up_to(12)) {
    const bench::Plan plan = plan_for(0, 0.5, {Mode::shared, "local", threads, 0}, 12);
    EXPECT_NEAR(plan.timed_steps() * plan.threads, 12 * 60'000, 12);
    EXPECT_EQ(plan.live * plan.threads, threads == 8 ? 8 : 12);
  }
}

TEST(NumaSweep, HeapsFitTheNodesThatTheirThreadsAreOn) {
  constexpr std::size_t mib = 1 << 20;
  const Host host{{{0, {0}, 0, 1000 * mib, {}}, {1, {1}, 0, 9000 * mib, {}}},
                  2,
                  {{0, 0}, {1, 1}},
                  10'000 * mib,
                  {}};
  const bench::WorkloadSpec big{"", 1, 640};
  EXPECT_EQ(copies_that_fit(host, big), 12U);
  EXPECT_EQ(heap_for_each(host, big, 2), 800 * mib);
  EXPECT_EQ(heap_for_each(host, {"", 1, 192}, 2), 384 * mib);
}

}  // namespace
}  // namespace tessera::scaling
