// Debian's client libraries, as their users call them.
#include "tests/cache/support.hpp"
#include "tools/cli/process.hpp"

namespace tessera::test {
namespace {

void expect_served(Words command, const cli::Environment& environment = {}) {
  const cache::Server server(config_with(Options::parse("heap=16M")));
  command.push_back(std::to_string(server.port()));
  const cli::ProcessResult result = cli::run_process(command, environment);
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, testing::EndsWith(": ok\n"));
}

TEST(CacheClients, RedisPy) { expect_served({"/usr/bin/python3", TESSERA_CLIENTS "/redis_py.py"}); }

TEST(CacheClients, NodeRedis) {
  expect_served({"/usr/bin/env", "node", TESSERA_CLIENTS "/node_redis.js"},
                {{"NODE_PATH", "/usr/share/nodejs"}});
}

TEST(CacheClients, Hiredis) { expect_served({TESSERA_HIREDIS_CLIENT}); }

}  // namespace
}  // namespace tessera::test
