// `tessera compare --server`, at sizes whose timings mean nothing.
#include <filesystem>
#include <fstream>

#include "tests/cache/support.hpp"
#include "tests/tools/json_lines.hpp"
#include "tools/compare/server/load.hpp"
#include "tools/compare/server/server_process.hpp"

namespace tessera::test {
namespace {

using Records = std::vector<nlohmann::json>;

/// Those that have every key and value of `pattern`.
Records matching(Records records, const nlohmann::json& pattern) {
  std::erase_if(records, [&](const nlohmann::json& record) {
    nlohmann::json merged = record;
    merged.update(pattern);
    return merged != record;
  });
  return records;
}

double number(const Records& records, const nlohmann::json& pattern, const std::string& key) {
  return matching(records, pattern).at(0).at(key);
}

TEST(ServerComparison, GivesMediansSpreadsAndRatiosOfItsRounds) {
  const Records all =
      json_of("compare", {"--server", "--keys=2000", "--seconds=0.02", "--idle=0", "--repeat=3",
                          "--measures=mixed,writes,pipelined,deletion"});
  for (const char* mix : {"mixed", "writes"}) {
    const Records peaks = matching(all, {{"kind", "server_peak"}, {"measure", mix}});
    ASSERT_EQ(peaks.size(), 2U);
    EXPECT_DOUBLE_EQ(
        number(all, {{"kind", "server_rate"}, {"measure", mix}}, "fixed_rate"),
        std::min(double{peaks[0]["requests_per_second"]}, double{peaks[1]["requests_per_second"]}) /
            2);
  }
  const std::vector<std::pair<std::string, std::string>> figures{
      {"mixed", "p99_ms"},        {"writes", "p999_ms"},          {"writes", "max_ms"},
      {"deletion", "pss_mib"},    {"pipelined_mixed", "seconds"}, {"pipelined_writes", "seconds"},
      {"memory", "peak_pss_mib"}, {"memory", "peak_rss_mib"}};
  for (const auto& [measure, key] : figures) {
    SCOPED_TRACE(testing::Message() << measure << ' ' << key);
    const Records own = matching(all, {{"measure", measure}});
    std::vector<double> ours;
    std::vector<double> ratios;
    for (int round = 1; round <= 3; ++round) {
      ours.push_back(number(own, {{"contender", "tessera-cache"}, {"round", round}}, key));
      ratios.push_back(ours.back() /
                       number(own, {{"contender", "redis-server"}, {"round", round}}, key));
    }
    const auto expect_spread = [&, name = key](const char* kind, std::vector<double> values) {
      const nlohmann::json line{{"kind", kind}, {"contender", "tessera-cache"}};
      std::ranges::sort(values);
      EXPECT_GT(values[0], 0);
      EXPECT_DOUBLE_EQ(number(own, line, name + "_low"), values[0]);
      EXPECT_DOUBLE_EQ(number(own, line, name), values[1]);
      EXPECT_DOUBLE_EQ(number(own, line, name + "_high"), values[2]);
    };
    expect_spread("server", ours);
    expect_spread("server_ratio", ratios);
  }
  const Records writes = matching(all, {{"kind", "server"}, {"measure", "writes"}});
  EXPECT_TRUE(writes.at(0).contains("gc_pause_total_ms"));
  EXPECT_FALSE(writes.at(1).contains("gc_pause_total_ms"));
}

TEST(ServerComparison, ProbesOneServerAndPlotsItsLatency) {
  const std::string path = testing::TempDir() + "tessera-latency-" + std::to_string(::getpid());
  const auto result =
      run_tessera({"compare", "--server", "--only=tessera", "--measures=writes", "--keys=100",
                   "--rate=1000", "--seconds=0.02", "--repeat=1", "--share-cpus",
                   "--svg=" + path + ".svg", "--html=" + path + ".html"},
                  {{"PATH", ""}});
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, testing::AllOf(HasSubstr("all writes: p99.9 ms"), HasSubstr("1000 ms"),
                                         HasSubstr("gc_pauses"), HasSubstr("peak: PSS"),
                                         testing::Not(HasSubstr("10% writes"))));
  for (const char* suffix : {".svg", ".html"}) {
    std::ostringstream text;
    text << std::ifstream(path + suffix).rdbuf();
    EXPECT_THAT(text.str(), HasSubstr("tessera, all writes"));
    std::filesystem::remove(path + suffix);
  }
}

TEST(ServerComparison, SetsTheWorstStepBesideALoopThatAllocatesNothing) {
  const Records all =
      json_of("compare", {"--server", "--measures=steps", "trees", "--scale=0.001", "--repeat=1"});
  ASSERT_EQ(all.size(), 2U);
  for (const char* heap : {"roomy", "tight"}) {
    const nlohmann::json line{{"heap", heap}, {"workload", "trees"}, {"collector", "concurrent"}};
    EXPECT_GT(number(all, line, "baseline_ms"), 0);
    EXPECT_DOUBLE_EQ(number(all, line, "above_ms"),
                     number(all, line, "step_max_ms") - number(all, line, "baseline_ms"));
  }
}

TEST(ServerComparison, NamesWhatIsWrong) {
  const auto run = [](Words arguments) {
    arguments.insert(arguments.begin(), {"compare", "--server"});
    return run_tessera(arguments, {{"PATH", ""}});
  };
  expect_error(run_tessera({"compare", "--keys", "5"}), 2, "--server");
  expect_error(run({"--measures=writes", "trees"}), 2, "WORKLOAD");
  expect_error(run({"--measures=reads"}), 2, "reads");
  expect_error(run({"--measures=steps", "--svg=/dev/null"}), 2, "mixed or writes");
  expect_error(run({"--html=/dev/null/page"}), 1, "cannot write");
  expect_error(run({"--threads=0"}), 2, "--threads");
  expect_error(run({"--rate=10000000", "--seconds=3600"}), 2, "billion");
  expect_error(run({}), 1, "redis-tools");
}

TEST(ServerComparison, TheLoadChecksEveryReply) {
  const compare::ServerProcess server({TESSERA_CACHE, {"tessera-cache", "--heap", "64M"}});
  Client client(server.port());
  compare::Load load(server.port(), 100, compare::Load::Waiting::sleep);
  load.fill();
  const std::vector<std::uint32_t> kept = load.delete_all_but(10);
  EXPECT_EQ(client.call({"DBSIZE"}), integer(10));
  load.read(kept);

  const auto fails_at = [](const char* verb) {
    return testing::ThrowsMessage<std::runtime_error>(HasSubstr(verb));
  };
  EXPECT_THAT([&] { compare::Load(server.port(), 100).delete_all_but(0); }, fails_at("DEL"));
  load.fill();
  EXPECT_EQ(client.call({"RENAME", "key:000000000001", "key:000000000002"}), ok);
  EXPECT_THAT([&] { load.read(std::vector{2U}); }, fails_at("GET of key 2"));
}

}  // namespace
}  // namespace tessera::test
