// What a comparison with Redis cannot show: threads, time and limits.
#include <thread>

#include "tests/cache/support.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(CacheTransactions);

const std::string aborted = "*-1\r\n";

std::string transact(Client& client, const std::vector<Words>& requests) {
  std::string bytes = encode({"MULTI"});
  for (const Words& words : requests) bytes += encode(words);
  client.send(bytes + encode({"EXEC"}));
  for (std::size_t i = 0; i <= requests.size(); ++i) client.receive();
  return client.receive();
}

TEST_P(CacheTransactions, AreAtomicAcrossThreadsAndDatabases) {
  cache::Config config = config_with(options("heap=4M,young=256K"));
  config.threads = 3;
  const cache::Server server(config);
  constexpr int each = 150;
  std::vector<std::jthread> clients(3);
  for (std::jthread& thread : clients) {
    thread = std::jthread([&] {
      Client client(server.port());
      for (int done = 0; done < each;) {
        const std::string reply = transact(client, {{"INCR", "a"},
                                                    {"SELECT", "5"},
                                                    {"SET", "pad", std::string(2000, 'v')},
                                                    {"INCR", "b"},
                                                    {"SELECT", "0"}});
        const std::string a = reply.substr(4, reply.find('+') - 4);
        ASSERT_EQ(reply,
                  std::string("*5\r\n").append(a).append(ok).append(ok).append(a).append(ok));

        client.call({"WATCH", "log"});
        const std::string size = client.call({"STRLEN", "log"});
        const std::string offset = size.substr(1, size.size() - 3);
        if (transact(client, {{"SETRANGE", "log", offset, "x"}}) != aborted) ++done;
      }
    });
  }
  clients.clear();
  EXPECT_EQ(Client(server.port()).call({"STRLEN", "log"}), integer(3 * each));
}

TEST(CacheWatch, SeesAKeyExpireUnlessItHadAlready) {
  const cache::Server server(config_with(Options::parse("heap=16M")));
  Client client(server.port());
  client.call({"SET", "old", "v", "PXAT", "1"});
  client.call({"WATCH", "old"});
  EXPECT_EQ(transact(client, {{"EXISTS", "old"}}), "*1\r\n:0\r\n");

  // On a slow machine the key can expire before it is watched, and then a longer life is needed.
  for (int life = 20;; life *= 2) {
    client.call({"SET", "key", "v", "PX", std::to_string(life)});
    client.call({"WATCH", "key"});
    if (client.call({"EXISTS", "key"}) == integer(1)) break;
    client.call({"UNWATCH"});
  }
  ASSERT_TRUE(eventually([&] { return client.call({"KEYS", "*"}) == "*0\r\n"; }));
  EXPECT_EQ(transact(client, {{"SET", "other", "v"}}), aborted);
  EXPECT_EQ(client.call({"EXISTS", "other"}), integer(0));
}

TEST(CacheWatch, NoKeyExpiresInsideATransaction) {
  const cache::Server server(config_with(Options::parse("heap=16M")));
  Client client(server.port());
  client.call({"SET", "text", std::string(1500, 'v')});
  EXPECT_THAT(
      transact(client,
               {{"SET", "key", "v", "PX", "1"}, {"LCS", "text", "text", "LEN"}, {"PTTL", "key"}}),
      testing::EndsWith(":1500\r\n:1\r\n"));
}

TEST(CacheWatch, SeesAnEviction) {
  const cache::Server server(config_with(Options::parse("heap=16M")));
  Client client(server.port());
  Client other(server.port());
  client.call({"SELECT", "7"});
  client.call({"SET", "key", std::string(2000, 'v')});
  client.call({"WATCH", "key"});
  ASSERT_EQ(other.call({"CONFIG", "SET", "maxmemory", "3kb"}), ok);
  ASSERT_EQ(other.call({"SET", "new", std::string(2000, 'v')}), ok);
  EXPECT_EQ(figure(other, "evicted_keys"), 1U);
  EXPECT_EQ(transact(client, {{"PING"}}), aborted);
}

TEST(CacheTransactionLimits, OneThatDoesNotFitInMemoryDoesNothing) {
  cache::Config config = config_with(Options::parse("heap=16M"));
  config.max_memory = 10'000;
  config.evicts = false;
  const cache::Server server(config);
  Client client(server.port());
  const std::string value(6000, 'v');
  EXPECT_THAT(transact(client, {{"SET", "a", value}, {"SET", "b", value}}),
              StartsWith("-EXECABORT Transaction discarded because of: OOM"));
  EXPECT_EQ(client.call({"DBSIZE"}), integer(0));
}

TEST(CacheTransactionLimits, ClientsThatPassTheirBuffersAreClosedAndLeaveNoHalf) {
  cache::Config config = config_with(Options::parse("heap=16M"));
  config.client_buffer = 100'000;
  const cache::Server server(config);
  Client other(server.port());
  const std::string value(60'000, 'v');

  Client queuer(server.port());
  EXPECT_EQ(transact(queuer, {{"SET", "a", value}, {"SET", "b", value}}), "");
  EXPECT_EQ(other.call({"DBSIZE"}), integer(0));

  other.call({"SET", "a", value});
  Client reader(server.port());
  EXPECT_EQ(
      transact(reader,
               {{"INCR", "n"}, {"GET", "a"}, {"GET", "a"}, {"GETSET", "a", "b"}, {"INCR", "n"}}),
      "");
  EXPECT_EQ(other.call({"MGET", "a", "n"}), encode({"b", "2"}));

  Client watcher(server.port());
  EXPECT_EQ(watcher.call({"WATCH", value}), ok);
  EXPECT_EQ(watcher.call({"WATCH", value}), ok);
  EXPECT_EQ(watcher.call({"WATCH", value + 'w'}), "");
  EXPECT_TRUE(eventually([&] { return figure(other, "connected_clients") == 1; }));
  EXPECT_TRUE(eventually([&] { return figure(other, "mem_clients_normal") == 0; }));
  EXPECT_EQ(figure(other, "evicted_clients"), 3U);
}

}  // namespace
}  // namespace tessera::test
