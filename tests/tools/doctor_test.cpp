#include <seccomp.h>
#include <sys/prctl.h>

#include <map>
#include <nlohmann/json.hpp>

#include "tests/runtime/telemetry/files.hpp"
#include "tests/tools/run_tessera.hpp"
#include "tools/doctor/checks.hpp"

namespace tessera::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

class Doctor : public testing::Test {
 protected:
  Doctor() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static std::map<std::string, Json> examine(int status = 0) {
    const cli::ProcessResult result = run_tessera({"doctor", "--json"});
    EXPECT_EQ(result.status, status) << result.err;
    std::map<std::string, Json> checks;
    for (const std::string& line : lines_of(result.out)) {
      const Json check = Json::parse(line);
      checks[check["check"]] = check;
    }
    return checks;
  }

  static void filter(std::uint32_t action, std::initializer_list<int> calls) {
    scmp_filter_ctx rules = ::seccomp_init(SCMP_ACT_ALLOW);
    for (const int call : calls) EXPECT_EQ(::seccomp_rule_add(rules, action, call, 0), 0);
    EXPECT_EQ(::seccomp_load(rules), 0);
    ::seccomp_release(rules);
  }

  static doctor::Result result_below(const Folder& root, std::string_view id) {
    const auto results = doctor::run_checks(root / "");
    return *std::ranges::find(results, id, &doctor::Result::id);
  }

  static void make_container(const Folder& root) {
    std::filesystem::create_directories(root / "proc/self");
    std::filesystem::create_directories(root / "cg/pod/app");
    std::ofstream(root / "proc/self/cgroup") << "0::/pod/app\n";
    std::ofstream(root / "proc/self/mountinfo") << "30 24 0:26 / /cg rw - cgroup2 cgroup2 rw\n";
    std::ofstream(root / "cg/pod/memory.max") << 256 * mib << '\n';
    std::ofstream(root / "cg/pod/app/cpu.max") << "50000 100000\n";
  }
};

TEST_F(Doctor, ReportsEveryCheck) {
  auto checks = examine();
  const std::string table = run_tessera({"doctor"}).out;
  EXPECT_EQ(checks.size(), 8U);
  for (const char* id : {"multi-mapping", "huge-pages", "io_uring", "numa", "counters",
                         "userfaultfd", "cgroup", "mapping-count"}) {
    for (const char* key : {"found", "cost", "remedy"}) EXPECT_NE(checks.at(id).at(key), "");
    EXPECT_THAT(table, testing::ContainsRegex(std::string("\n") + id + " +(ok|missing) +[^ ]"));
  }
  EXPECT_EQ(checks["multi-mapping"]["ok"], true);
}

TEST_F(Doctor, NamesWhatAContainerRefusesAndHowToGetIt) {
  in_new_process([] {
    filter(SCMP_ACT_ERRNO(EPERM),
           {SCMP_SYS(io_uring_setup), SCMP_SYS(mbind), SCMP_SYS(get_mempolicy),
            SCMP_SYS(perf_event_open), SCMP_SYS(userfaultfd)});
    EXPECT_EQ(::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), 0);
    auto checks = examine();
    const std::string table = run_tessera({"doctor"}).out;
    for (const char* id : {"io_uring", "numa", "counters", "userfaultfd"}) {
      EXPECT_EQ(checks[id]["ok"], false) << id;
      EXPECT_THAT(checks[id]["found"], HasSubstr("not permitted"));
      EXPECT_THAT(table, HasSubstr(checks[id]["remedy"]));
    }
    EXPECT_EQ(checks["huge-pages"]["ok"], false);
  });
}

TEST_F(Doctor, UsesARingAndDoesNotOnlyMakeOne) {
  in_new_process([] {
    filter(SCMP_ACT_ERRNO(EPERM), {SCMP_SYS(io_uring_enter)});
    EXPECT_EQ(examine()["io_uring"]["ok"], false);
  });
}

TEST_F(Doctor, SurvivesAFilterThatKills) {
  in_new_process([] {
    filter(SCMP_ACT_KILL_PROCESS, {SCMP_SYS(userfaultfd)});
    auto checks = examine();
    EXPECT_EQ(checks.size(), 8U);
    EXPECT_THAT(checks["userfaultfd"]["found"], HasSubstr("seccomp filter kills"));
  });
}

TEST_F(Doctor, FailsWhenNoHeapCouldStart) {
  in_new_process([] {
    filter(SCMP_ACT_ERRNO(EPERM), {SCMP_SYS(ftruncate)});
    EXPECT_THAT(examine(1)["multi-mapping"]["found"], HasSubstr("sizing the heap's memfd"));
  });
}

TEST_F(Doctor, ReadsCgroupsAndSaysWhatTheHeapWillChoose) {
  const Folder root;
  EXPECT_FALSE(result_below(root, "cgroup").ok);
  make_container(root);
  const doctor::Result result = result_below(root, "cgroup");
  EXPECT_TRUE(result.ok);
  EXPECT_EQ(result.found, "memory limit 256 MiB, CPU limit 0.5; heap=128M, workers=1");
  EXPECT_EQ(result_below(root, "mapping-count").found,
            "made 320 of the 320 that heap=128M may take");
}

TEST_F(Doctor, ChecksTheOptionsInTheEnvironmentAgainstTheLimits) {
  expect_error(run_tessera({"doctor"}, {{"TESSERA_OPTIONS", "heap=big"}}), 2, "option heap");
  in_new_process([] {
    const Folder root;
    make_container(root);
    ::setenv("TESSERA_OPTIONS", "heap=4G,region=64K", 1);  // NOLINT(concurrency-mt-unsafe)
    EXPECT_THAT(result_below(root, "cgroup").found, HasSubstr("leaves no room"));
    std::size_t limit = 0;
    std::ifstream("/proc/sys/vm/max_map_count") >> limit;
    EXPECT_EQ(result_below(root, "mapping-count").ok, limit > 5 * 65'536);
  });
}

}  // namespace
}  // namespace tessera::test
