// Threads, limits and badly behaved clients.
#include <sys/socket.h>

#include <set>
#include <thread>

#include "tests/cache/support.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Cache);

using CacheIo = testing::TestWithParam<cache::Io>;
INSTANTIATE_TEST_SUITE_P(Either, CacheIo, testing::Values(cache::Io::automatic, cache::Io::epoll),
                         [](const auto& each) { return each.index == 0 ? "automatic" : "epoll"; });

cache::Config small_buffers(cache::Io io) {
  cache::Config config = config_with(Options::parse("heap=16M,collector=concurrent"));
  config.threads = 1;
  config.io = io;
  config.client_buffer = mib;
  config.all_buffers = 4 * mib;
  return config;
}

TEST_P(Cache, ThreadsShareOneKeyspaceAndCommandsAreAtomic) {
  cache::Config config = config_with(options("heap=4M,young=256K"));
  config.threads = 3;
  const cache::Server server(config);
  constexpr int each = 600;
  std::vector<std::jthread> clients(3);
  for (std::size_t id = 0; id < clients.size(); ++id) {
    clients[id] = std::jthread([&, id] {
      Client client(server.port());
      for (int i = 0; i < each; ++i) {
        const std::string value = std::to_string(id) + std::string(500, 'v') + std::to_string(i);
        client.send(encode({"MSET", "a", value, "b", value}) + encode({"INCR", "n"}) +
                    encode({"HSET", "h", std::to_string(i % 50), value}) +
                    encode({"RPUSH", "l", std::to_string(i)}) + encode({"MGET", "b", "a"}));
        ASSERT_EQ(client.receive(), ok);
        for (int j = 0; j < 3; ++j) ASSERT_THAT(client.receive(), StartsWith(":"));
        const std::string both = client.receive().substr(4);
        ASSERT_EQ(both.substr(0, both.size() / 2), both.substr(both.size() / 2));
      }
    });
  }
  clients.clear();
  Client client(server.port());
  EXPECT_EQ(client.call({"GET", "n"}), bulk(std::to_string(3 * each)));
  EXPECT_EQ(client.call({"LLEN", "l"}), integer(3 * each));
  EXPECT_EQ(client.info("gc_collector"), GetParam());
  EXPECT_TRUE(eventually([&] { return figure(client, "gc_young_collections") > 0; }));
}

TEST_P(Cache, TheLeastRecentlyUsedKeysAreEvictedAtTheLimit) {
  cache::Config config = config_with(options("heap=8M"));
  config.max_memory = 2 * mib;
  const cache::Server server(config);
  Client client(server.port());
  const std::string value(4000, 'v');
  for (int i = 0; i < 3000; ++i) {
    ASSERT_EQ(client.call({"SET", std::to_string(i), value}), ok);
    if (i % 10 == 0) {
      ASSERT_EQ(client.call({"STRLEN", "0"}), integer(value.size()));
    }
  }
  EXPECT_EQ(client.call({"EXISTS", "1", "2", "3"}), integer(0));
  EXPECT_EQ(client.call({"DBSIZE"}), integer(3000 - figure(client, "evicted_keys")));
  EXPECT_NEAR(static_cast<double>(figure(client, "used_memory")), 2 * mib, 8 * kib);

  EXPECT_THAT(client.call({"SET", "huge", std::string(3 * mib, 'v')}),
              StartsWith("-OOM command not allowed"));
  EXPECT_EQ(client.call({"EXISTS", "0"}), integer(1));
}

TEST_P(Cache, AppendingDoesNotCopyALongValueEachTime) {
  const cache::Server server(config_with(options("heap=8M")));
  Client client(server.port());
  std::string all;
  for (int i = 0; i < 400; ++i) {
    const std::string piece(500, static_cast<char>('a' + i % 26));
    ASSERT_EQ(client.call({"APPEND", "log", piece}), integer((all += piece).size()));
  }
  EXPECT_EQ(client.call({"GET", "log"}), bulk(all));
  EXPECT_LT(figure(client, "gc_allocated_bytes"), 10 * all.size());
  EXPECT_GE(figure(client, "used_memory"), all.size());
  EXPECT_EQ(client.call({"DEL", "log"}), integer(1));
  EXPECT_EQ(figure(client, "used_memory"), 0U);
}

TEST_P(Cache, AFullHeapOrLimitRefusesWritesAndAllElseGoesOn) {
  for (const std::size_t limit : {std::size_t{0}, mib}) {
    cache::Config config = config_with(options("heap=2M"));
    config.max_memory = limit;
    config.evicts = false;
    const cache::Server server(config);
    Client writer(server.port());
    Client other(server.port());
    const std::string value(5000, 'v');
    int pushed = 0;
    std::string reply;
    while ((reply = writer.call({"RPUSH", "list", value})) == integer(pushed + 1)) ++pushed;
    EXPECT_THAT(reply,
                StartsWith(limit == 0 ? "-OOM the heap is full" : "-OOM command not allowed"));
    EXPECT_THAT(writer.call({"HSET", "hash", "field", std::string(mib / 2, 'v')}),
                StartsWith("-OOM"));

    EXPECT_EQ(other.call({"EXISTS", "hash"}), integer(0));
    EXPECT_EQ(other.call({"LLEN", "list"}), integer(pushed));
    EXPECT_EQ(other.call({"LPOP", "list"}), bulk(value));
    EXPECT_EQ(other.call({"DEL", "list"}), integer(1));
    EXPECT_EQ(figure(other, "used_memory"), 0U);
    EXPECT_EQ(writer.call({"RPUSH", "list", value}), integer(1));
  }
}

TEST_P(Cache, KeysExpireUnaskedAndAScanMeetsTheRestOnce) {
  const cache::Server server(config_with(options()));
  Client client(server.port());
  std::string requests;
  std::multiset<std::string> lasting;
  for (int i = 0; i < 3000; ++i) {
    const std::string key = "key" + std::to_string(i);
    requests += encode({"SET", key, "v", "PX", i % 10 == 0 ? "100000000" : "1"});
    if (i % 10 == 0) lasting.insert(key);
  }
  client.send(requests);
  for (int i = 0; i < 3000; ++i) ASSERT_EQ(client.receive(), ok);
  EXPECT_TRUE(eventually([&] { return client.info("db0") == "keys=300,expires=300,avg_ttl=0"; }));
  EXPECT_EQ(figure(client, "expired_keys"), 2700U);

  std::multiset<std::string> met;
  std::string cursor = "0";
  do {
    std::istringstream reply(client.call({"SCAN", cursor}));
    std::string word;
    reply >> word >> word >> cursor >> word;
    while (reply >> word >> word) met.insert(word);
  } while (cursor != "0");
  EXPECT_EQ(met, lasting);
}

TEST_P(CacheIo, RequestsMayComeInAnyPiecesAndAreAnsweredAfterTheLast) {
  const cache::Server server(small_buffers(GetParam()));
  Client client(server.port());
  const std::string value = repeated("0123456\r\n", 100'000);
  for (const char byte : encode({"SET", "a", "b"}) + "GET a\r\n") client.send({&byte, 1});
  client.send(encode({"SET", "big", value}) + repeated("INCR n\r\n", 5000) + "GET big\r\n");
  ::shutdown(client.socket(), SHUT_WR);

  EXPECT_EQ(client.receive(), ok);
  EXPECT_EQ(client.receive(), bulk("b"));
  EXPECT_EQ(client.receive(), ok);
  for (int i = 1; i <= 5000; ++i) ASSERT_EQ(client.receive(), integer(i));
  EXPECT_TRUE(client.receive() == bulk(value));
  EXPECT_EQ(client.receive(), "");
}

TEST_P(CacheIo, AnOversizedRequestClosesOnlyItsConnection) {
  const cache::Server server(small_buffers(GetParam()));
  Client other(server.port());
  const std::pair<std::string, std::string> cases[] = {
      {"*2\r\n$4\r\nECHO\r\n$1048577\r\n", "invalid bulk length"},
      {"*1048577\r\n", "invalid multibulk length"},
      {("*1000000\r\n" + repeated("$1\r\na\r\n", 200'000)).substr(0, mib), "too big request"}};
  for (const auto& [request, error] : cases) {
    Client client(server.port());
    client.send(request);
    EXPECT_EQ(client.receive(), "-ERR Protocol error: " + error + "\r\n");
    EXPECT_EQ(client.receive(), "");
    EXPECT_EQ(other.call({"PING"}), "+PONG\r\n");
  }
}

TEST_P(CacheIo, AClientThatNeverReadsIsClosed) {
  const cache::Server server(small_buffers(GetParam()));
  Client other(server.port());
  ASSERT_EQ(other.call({"SET", "a", std::string(100'000, 'v')}), ok);
  Client deaf(server.port());
  // One at a time, so that the kernel's buffers fill first and a write is left waiting.
  while (figure(other, "evicted_clients") == 0) {
    deaf.send("GET a\r\n");
    ASSERT_LE(figure(other, "mem_clients_normal"), 2 * mib);
  }
  EXPECT_TRUE(eventually([&] { return figure(other, "connected_clients") == 1; }));
  EXPECT_EQ(figure(other, "mem_clients_normal"), 0U);
}

TEST_P(CacheIo, ClientsAndTheirBuffersAreLimitedAllTogether) {
  cache::Config config = small_buffers(GetParam());
  config.max_clients = 9;
  const cache::Server server(config);
  Client other(server.port());
  std::vector<Client> hoarders;
  hoarders.reserve(8);
  for (int i = 0; i < 8; ++i) hoarders.emplace_back(server.port());
  EXPECT_EQ(Client(server.port()).receive(), "-ERR max number of clients reached\r\n");

  for (Client& client : hoarders) client.send("*1\r\n$1000000\r\n" + std::string(900'000, 'v'));
  EXPECT_TRUE(eventually([&] { return figure(other, "evicted_clients") >= 4; }));
  EXPECT_LE(figure(other, "mem_clients_normal"), 4 * mib);
  EXPECT_EQ(other.call({"SET", "a", "b"}), ok);
  hoarders.clear();
  EXPECT_TRUE(eventually([&] { return figure(other, "mem_clients_normal") == 0; }));
}

}  // namespace
}  // namespace tessera::test
