// Short requests that ask for much, and collections that change size.
#include <set>

#include "bench/cache/database.hpp"
#include "tests/cache/beside_redis.hpp"

namespace tessera::test {
namespace {

struct CacheProportion : testing::Test {
  /// Sends `start`, and then each number in a range `times` times over.
  void with_numbers(Words start, int from, int to, std::size_t times = 1) {
    for (int i = from; i < to; ++i) start.insert(start.end(), times, std::to_string(i));
    ASSERT_THAT(client.call(start), testing::Not(StartsWith("-")));
  }

  const cache::Server server{config_with(Options::parse("heap=32M"))};
  Client client{server.port()};
};

TEST_F(CacheProportion, HugeCountsAndOffsetsAreRefusedOrCostNothing) {
  for (const std::string& line : listed("SADD t a, HSET h a b, RPUSH l a, SET s a"))
    client.call(split(line));
  const std::size_t before = figure(client, "gc_allocated_bytes");
  for (const std::string& line : listed(R"(
      SRANDMEMBER t -9223372036854775807, HRANDFIELD h -4000000000 WITHVALUES, SETBIT s 4294967295 1,
      SETRANGE s 9223372036854775807 a, BITFIELD s SET i64 #9223372036854775807 1,
      LMPOP 9223372036854775807 l LEFT, SINTERCARD 9223372036854775807 t)")) {
    EXPECT_THAT(client.call(split(line)), StartsWith("-ERR")) << line;
  }
  for (const std::string& line : listed("SETRANGE s 30000000 a, SETBIT x 240000000 1")) {
    EXPECT_THAT(client.call(split(line)), StartsWith("-OOM command not allowed")) << line;
  }
  for (const std::string& line : listed(R"(
      SRANDMEMBER t 9223372036854775807, HRANDFIELD h 9223372036854775807,
      SORT l ALPHA LIMIT 0 9223372036854775807, LPOP l 9223372036854775807)")) {
    EXPECT_EQ(client.call(split(line)), encode({"a"})) << line;
  }
  EXPECT_LT(figure(client, "gc_allocated_bytes") - before, mib);
}

TEST_F(CacheProportion, WorkThatIsAProductOfTwoSizesIsRefused) {
  const std::string text(100'000, 'a');
  client.call({"SET", text, text});
  EXPECT_THAT(client.call({"KEYS", '*' + text.substr(50'000) + 'b'}),
              HasSubstr("too long to match"));
  EXPECT_EQ(client.call({"KEYS", repeated("a*", 1000) + 'b'}), "*0\r\n");
  EXPECT_THAT(client.call({"LCS", text, text}), HasSubstr("Insufficient memory"));

  with_numbers({"RPUSH", "l"}, 0, 5000);
  EXPECT_THAT(client.call({"SORT", "l", "BY", text + '*'}), HasSubstr("too many patterns"));
}

// Done for each mention, any of these would outlast the client's patience.
TEST_F(CacheProportion, AKeyThatIsNamedManyTimesIsReadOnce) {
  with_numbers({"SADD", "0"}, 0, 30'000);
  with_numbers({"SUNIONSTORE", "u"}, 0, 1, 200'000);
  with_numbers({"SINTERSTORE", "i"}, 0, 1, 200'000);
  EXPECT_EQ(client.call({"SINTERCARD", "2", "u", "i"}), integer(30'000));
  client.call({"SETBIT", "1", "32000000", "1"});
  with_numbers({"BITOP", "XOR", "x"}, 1, 2, 400'001);
  EXPECT_EQ(client.call({"BITPOS", "x", "1"}), integer(32'000'000));
}

TEST_F(CacheProportion, AScanMeetsEveryLastingMemberWhileTheSetGrowsAndShrinks) {
  constexpr int lasting = 300;
  with_numbers({"SADD", "t"}, 0, lasting);
  Peer peer(server.port());
  std::set<int> met;
  std::string cursor = "0";
  std::size_t turn = 0;
  do {
    const Answer answer = peer.call({"SSCAN", "t", cursor, "COUNT", "20"});
    cursor = answer.items.at(0).text;
    EXPECT_LT(answer.items.at(1).items.size(), 60U);
    for (const Answer& member : answer.items.at(1).items)
      met.insert(std::min(std::stoi(member.text), lasting));
    with_numbers({turn++ % 2 == 0 ? "SADD" : "SREM", "t"}, lasting, 3000);
  } while (cursor != "0");
  met.erase(lasting);
  EXPECT_EQ(met.size(), std::size_t{lasting});
}

TEST_F(CacheProportion, SamplesAreOfDifferentMembersAndReachThemAll) {
  with_numbers({"SADD", "t"}, 0, 40);
  Peer peer(server.port());
  for (const std::size_t count : {5U, 30U}) {
    std::set<std::string> all;
    for (int i = 0; i < 400; ++i) {
      std::set<std::string> sample;
      for (const Answer& member : peer.call({"SRANDMEMBER", "t", std::to_string(count)}).items) {
        sample.insert(member.text);
      }
      ASSERT_EQ(sample.size(), count);
      all.merge(sample);
    }
    EXPECT_EQ(all.size(), 40U);
  }
}

TEST_F(CacheProportion, ALoweredLimitIsReachedUnasked) {
  with_numbers({"MSET"}, 0, 5000, 2);
  ASSERT_EQ(client.call({"CONFIG", "SET", "maxmemory", "64k"}), ok);
  EXPECT_EQ(client.call({"SET", "a", "b"}), ok);
  EXPECT_TRUE(eventually([&] { return figure(client, "used_memory") <= 65'000; }));
}

TEST(CacheDatabase, ALargeShardIsSweptInSlicesAndThenShrinks) {
  Heap heap(Options::parse("heap=16M"));
  Mutator m(heap);
  cache::Totals totals;
  cache::Database database(m, totals);
  for (int i = 0; database.keys() < 1000; ++i) {
    const std::string key = std::to_string(i);
    if (cache::shard_of(key) != 0) continue;
    database.replace(m, key, String::make(m, "v"), {}, database.keys() < 10 ? 9000 : 5);
  }
  cache::Database::Sweep sweep;
  EXPECT_TRUE(database.sweep_slice(m, sweep, 10));
  EXPECT_GT(database.keys(), 500U);
  while (sweep.position != 0 || database.needs_sweep(0, 10)) database.sweep_slice(m, sweep, 10);
  EXPECT_EQ(database.keys(), 10U);
  EXPECT_LE(database.shard(0)->map.positions(), 32U);
  EXPECT_TRUE(database.needs_sweep(0, 9001));
}

}  // namespace
}  // namespace tessera::test
