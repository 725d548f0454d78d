// The programs, as a user runs them.
#include <seccomp.h>

#include <csignal>
#include <filesystem>

#include "tests/cache/support.hpp"
#include "tests/tools/run_tessera.hpp"
#include "tools/compare/server/load.hpp"
#include "tools/compare/server/server_process.hpp"

namespace tessera::test {
namespace {

compare::ServerCommand cache_program() {
  return {TESSERA_CACHE, {"tessera-cache", "--threads", "2", "--heap", "64M"}};
}

cli::ProcessResult run_redis_tool(const std::string& tool, std::uint16_t port, Words arguments) {
  arguments.insert(arguments.begin(),
                   {"/usr/bin/env", tool, "-h", "127.0.0.1", "-p", std::to_string(port)});
  return cli::run_process(arguments);
}

TEST(CacheProgram, ServesRedisOwnToolsAndEndsOnASignal) {
  compare::ServerProcess server(cache_program());
  EXPECT_EQ(run_redis_tool("redis-cli", server.port(), {"set", "greeting", "hello"}).out, "OK\n");
  EXPECT_EQ(run_redis_tool("redis-cli", server.port(), {"--scan"}).out, "greeting\n");
  EXPECT_EQ(run_redis_tool("redis-cli", server.port(), {"config", "get", "bind"}).out,
            "bind\n127.0.0.1\n");

  const auto all = run_redis_tool("redis-benchmark", server.port(),
                                  {"-n", "1000", "-r", "500", "-P", "4", "--csv"});
  EXPECT_EQ(all.status, 0);
  EXPECT_EQ(all.err, "");
  EXPECT_EQ(lines_of(all.out).size(), 21U) << all.out;

  const Client lingering(server.port());
  EXPECT_EQ(server.stop(), 0);
}

TEST(CacheProgram, WritesAHeapSnapshotOnlyWhereItsOperatorHasSaid) {
  const compare::ServerProcess without(cache_program());
  EXPECT_THAT(Client(without.port()).call({"HEAPSNAPSHOT"}), HasSubstr("--heap-snapshot FILE"));

  const std::string folder = testing::TempDir() + "tessera-cache-" + std::to_string(::getpid());
  const compare::ServerProcess server(
      {TESSERA_CACHE, {"tessera-cache", "--heap", "64M", "--heap-snapshot", folder + "/heap"}});
  Client client(server.port());
  const auto take = [&] {
    EXPECT_EQ(client.call({"HEAPSNAPSHOT"}), "+Background heap snapshot started\r\n");
    EXPECT_TRUE(eventually([&] { return figure(client, "heap_snapshot_in_progress") == 0; }));
    return client.info("heap_snapshot_last_status");
  };
  EXPECT_EQ(take(), "No such file or directory");
  std::filesystem::create_directory(folder);
  EXPECT_THAT(client.call({"HEAPSNAPSHOT", folder + "/other"}), StartsWith("-ERR wrong number"));
  Words push{"RPUSH", "jobs"};
  push.resize(5002, std::string(100, 'j'));
  EXPECT_EQ(client.call(push), integer(5000));
  EXPECT_EQ(take(), "ok");
  EXPECT_EQ(figure(client, "heap_snapshots_written"), 1U);
  EXPECT_THAT(lines_of(run_tessera({"heap", folder + "/heap"}).out).at(0),
              testing::AllOf(HasSubstr("cache::List at"), HasSubstr("holds 20 x")));  // Its blocks.
  EXPECT_EQ(std::filesystem::remove_all(folder), 2U);
}

TEST(CacheProgram, UsesEpollWhereIoUringIsRefused) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  in_new_process([] {
    scmp_filter_ctx rules = ::seccomp_init(SCMP_ACT_ALLOW);
    ASSERT_EQ(::seccomp_rule_add(rules, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(io_uring_setup), 0), 0);
    ASSERT_EQ(::seccomp_load(rules), 0);
    const compare::ServerProcess server(cache_program());
    EXPECT_EQ(Client(server.port()).info("multiplexing_api"), "epoll");
    expect_error(cli::run_process({TESSERA_CACHE, "--port", "0", "--io", "io_uring"}), 1,
                 "io_uring: Operation not permitted");
  });
}

TEST(CacheProgram, NamesWhatIsWrong) {
  const auto run = [](Words arguments) {
    arguments.insert(arguments.begin(), {TESSERA_CACHE, "--port", "0"});
    return cli::run_process(arguments);
  };
  expect_error(run({"--maxmemory", "1X"}), 2, "--maxmemory: '1X'");
  expect_error(run({"--heap", "8MiB", "--maxmemory", "8.5 mb", "--io", "EPOLL"}), 2,
               "more than the heap");
  expect_error(run({"--options", "colour=red"}), 2, "colour");
  expect_error(run({"--options", "stacks=precise"}), 2, "stacks=scanned");
  expect_error(run({"--bind", "here"}), 2, "--bind: 'here'");
  const compare::ServerProcess server(cache_program());
  expect_error(cli::run_process({TESSERA_CACHE, "--port", std::to_string(server.port())}), 1,
               "Address already in use");
}

// A generator that waited for each reply would see one slow request on each connection.
TEST(CacheProgram, TheLoadCountsLatencyFromWhenARequestWasDue) {
  const compare::ServerProcess server(cache_program());
  compare::Load load(server.port(), 100);
  const pid_t process = std::stoi(Client(server.port()).info("process_id"));
  ::kill(process, SIGSTOP);
  const std::jthread resume([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    ::kill(process, SIGCONT);
  });
  const auto start = std::chrono::steady_clock::now();
  const compare::Latency latency = load.at_rate(10'000, std::chrono::milliseconds(100));
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  EXPECT_GT(latency.p50, taken.count() / 4);
}

}  // namespace
}  // namespace tessera::test
