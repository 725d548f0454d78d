// The same requests go to the cache and to a real Redis, and the replies must be the same.
#include <map>
#include <random>
#include <sstream>

#include "tests/cache/support.hpp"
#include "tools/compare/server/server_process.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(CacheBesideRedis);

Words split(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

compare::ServerCommand redis_command() {
  const auto found = compare::find_redis();
  if (!found) throw std::runtime_error("these tests need Redis 7.0, as in Debian's redis-tools");
  return *found;
}

/// An array of short strings in groups of `group`, sorted.
Words sorted(const std::string& reply, std::size_t group) {
  Words items;
  std::istringstream lines(reply);
  std::size_t number = 2 * group - 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (items.empty() || number % (2 * group) == 0) items.emplace_back();
    items.back() += line;
  }
  std::ranges::sort(items);
  return items;
}

struct Pair {
  explicit Pair(const Options& heap) : server(config_with(heap)) {}

  void send(const std::string& requests) {
    ours.send(requests);
    theirs.send(requests);
  }

  testing::AssertionResult agree(const Words& words) {
    send(encode(words));
    return agree_on_reply_to(words);
  }

  testing::AssertionResult agree_on_reply_to(const Words& words) {
    const std::string mine = ours.receive();
    const std::string its = theirs.receive();
    static const Words unordered =
        split("KEYS HGETALL HKEYS HVALS SMEMBERS SINTER SUNION SDIFF SPOP CONFIG");
    const std::size_t group = words[0] == "HGETALL" || words[0] == "CONFIG" ? 2 : 1;
    if (mine == its || (std::ranges::count(unordered, words[0]) != 0 &&
                        sorted(mine, group) == sorted(its, group))) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << testing::PrintToString(words) << " gives " << testing::PrintToString(mine) << ", not "
           << testing::PrintToString(its);
  }

  compare::ServerProcess redis{redis_command()};
  cache::Server server;
  Client theirs{redis.port()};
  Client ours{server.port()};
};

/// A lower-case letter stands for one of its words. Every expiry is in the past or far off.
const std::map<char, Words> choices{
    {'k', split("s1 s2 l1 l2 h1 h2 t1 t2 z1 z2")},
    {'s', split("s1 s2")},
    {'l', split("l1 l2")},
    {'h', split("h1 h2")},
    {'t', split("t1 t2")},
    {'z', split("z1 z2")},
    {'v',
     {"a", "b", "", "7", "-3", "007", "9223372036854775806", std::string("x\0y\r", 4),
      std::string(300, 'w'), std::string(1000, 'u') + "end"}},
    {'m', split("a b c d e f g h i j k l m n o p 1 2")},
    {'i',
     split("0 0 1 1 2 3 5 -1 -1 -2 -4 100 -100 9223372036854775807 -9223372036854775808 -0 +1 x")},
    {'c', split("0 1 2 5 -1 x")},
    {'e', split("100000000 200000000 0 -1 9223372036854775807 9223372036854775 x")},
    {'a',
     split("4000000000000 4000000000499 4000000000500 5000000000000 0 -1 9223372036854775807 x")},
    {'o', split("NX XX nx GET get KEEPTTL")},
    {'w', split("NX XX GT LT gt CH INCR")},
    {'f', split("0 1 2 2.5 -1.5 0.1 1e17 1e-7 inf -inf +inf nan 1e999 0x10 x")},
    {'g', split(R"(* s* ?1 [sl]? [^s]* [a-m]2 [z-m]* *1* \s1 s[ [ ** *?*? h[\12] s\)")},
};

const std::vector<std::string> shapes{
    "GET s",
    "SET s v",
    "SET s v o",
    "SET s v o o",
    "SET s v PXAT a o",
    "SET s v o EXAT a",
    "SET s v EXAT a EXAT a",
    "SET s v EX e PX e",
    "SET s v EX",
    "SETNX s v",
    "GETSET s v",
    "GETDEL s",
    "MGET k s k",
    "MSET s v s v",
    "MSETNX s v s v",
    "APPEND s v",
    "STRLEN s",
    "GETRANGE s i i",
    "INCR s",
    "DECR s",
    "INCRBY s i",
    "DECRBY s i",
    "DEL k",
    "UNLINK k s",
    "EXISTS k k k",
    "TYPE k",
    "RENAME s s",
    "RENAME l l",
    "KEYS g",
    "DBSIZE",
    "PEXPIREAT k a",
    "PEXPIREAT k a w",
    "EXPIREAT k a w w",
    "EXPIRETIME k",
    "PEXPIRETIME k",
    "PERSIST k",
    "LPUSH l m m m",
    "RPUSH l m v m m",
    "LPUSHX l m",
    "RPUSHX l m m",
    "LPOP l",
    "RPOP l",
    "LPOP l c",
    "RPOP l c",
    "LLEN l",
    "LRANGE l i i",
    "LRANGE l 0 -1",
    "LINDEX l i",
    "LSET l i v",
    "LTRIM l i i",
    "LREM l i m",
    "HSET h m v m v",
    "HMSET h m v",
    "HSETNX h m v",
    "HGET h m",
    "HMGET h m m",
    "HDEL h m m m m",
    "HLEN h",
    "HEXISTS h m",
    "HGETALL h",
    "HKEYS h",
    "HVALS h",
    "HINCRBY h m i",
    "SADD t m m m m",
    "SREM t m m m",
    "SISMEMBER t m",
    "SMISMEMBER t m m",
    "SCARD t",
    "SMEMBERS t",
    "SINTER t t",
    "SUNION t t",
    "SDIFF t t",
    "SDIFF t x x x x x x x x x x x x x x x x t",
    "SPOP t 0",
    "SPOP t -1",
    "SPOP t 100",
    "ZADD z f m f m",
    "ZADD z 3 m 1 m 2 m",
    "ZADD z w f m",
    "ZADD z w w f m",
    "ZADD z w f m f m",
    "ZPOPMIN z",
    "ZPOPMIN z c",
    "ZCARD z",
    "ZSCORE z m",
    "ZREM z m m",
    "PING",
    "PING v",
    "ECHO v",
    "SELECT i",
    "NOSUCH v v v",
};

class Generator {
 public:
  /// Sometimes with a key of another type, or a word too few or too many.
  Words request(const std::string& shape) {
    Words words = split(shape);
    for (std::string& word : words) {
      if (word.size() != 1 || !choices.contains(word[0])) continue;
      const bool is_key = std::string_view("slhtz").find(word[0]) != std::string_view::npos;
      word = pick(choices.at(is_key && random_() % 30 == 0 ? 'k' : word[0]));
    }
    if (random_() % 25 == 0) words.emplace_back("extra");
    if (random_() % 25 == 0 && words.size() > 1 && words[0] != "SPOP") words.pop_back();
    return words;
  }
  const std::string& pick(const Words& from) { return from[random_() % from.size()]; }

 private:
  std::mt19937 random_{1};
};

TEST_P(CacheBesideRedis, RandomRequestsGetTheSameReplies) {
  Pair pair(
      options("heap=4M,verify=stress,stress-interval=" + std::string(sanitized ? "601" : "199")));
  Generator generator;
  for (int batch = 0; batch < (sanitized ? 20 : 60); ++batch) {
    std::vector<Words> requests{generator.request("DEL k k k")};
    while (requests.size() < 200) requests.push_back(generator.request(generator.pick(shapes)));
    std::string pipeline;
    for (const Words& words : requests) pipeline += encode(words);
    pair.send(pipeline);
    for (const Words& words : requests)
      ASSERT_TRUE(pair.agree_on_reply_to(words)) << "batch " << batch;
  }
  EXPECT_GT(figure(pair.ours, "gc_full_collections"), 10U);
  Words all = choices.at('k');
  all.insert(all.begin(), "DEL");
  pair.ours.call(all);
  pair.ours.call({"DEL", "extra"});
  EXPECT_EQ(pair.ours.call({"DBSIZE"}), integer(0));
  EXPECT_EQ(figure(pair.ours, "used_memory"), 0U);
}

TEST(CacheCommands, ThoseThatDependOnTheClockOrOnChanceAnswerAsRedisDoes) {
  Pair pair(Options::parse("heap=16M"));
  Generator generator;
  for (int i = 0; i < 60; ++i) {
    for (const char* shape : {"SETEX s e v", "PSETEX s e v", "SET s v EX e", "SET s v PX e",
                              "EXPIRE s e", "PEXPIRE s e"}) {
      ASSERT_TRUE(pair.agree(generator.request(shape)));
      const Words words = generator.request(i % 2 == 0 ? "TTL s" : "PTTL s");
      const std::string mine = pair.ours.call(words);
      const std::string its = pair.theirs.call(words);
      if (mine.size() < 8 || mine[0] != ':') {
        ASSERT_EQ(mine, its);
      } else {
        ASSERT_NEAR(std::stod(mine.substr(1)), std::stod(its.substr(1)), i % 2 == 0 ? 60 : 60'000);
      }
    }
  }
  for (const char* line : {"FLUSHALL x",
                           "FLUSHDB async sync",
                           "FLUSHDB Async",
                           "SCAN 0",
                           "SADD t a",
                           "SCAN 0 COUNT 1000",
                           "SCAN 0 TYPE list",
                           "SCAN 0 MATCH t* TYPE SET",
                           "SCAN x",
                           "SCAN 0 COUNT 0",
                           "SCAN 0 COUNT x",
                           "SCAN 0 MATCH",
                           "SCAN 0 a b",
                           "SPOP t",
                           "SPOP t",
                           "SET s a EXAT 1",
                           "GET s",
                           "RENAME s t",
                           "CONFIG",
                           "CONFIG GET",
                           "CONFIG x",
                           "CONFIG GET save appendonly databases bind",
                           "CONFIG GET dataBASES",
                           "CONFIG GET x",
                           "INFO x",
                           "FLUSHALL",
                           "INFO keyspace",
                           "SET a b",
                           "INFO keyspace",
                           "QUIT",
                           "PING"}) {
    EXPECT_TRUE(pair.agree(split(line)));
  }
}

TEST(CacheCommands, InlineAndMalformedRequestsAnswerAsRedisDoes) {
  Pair pair(Options::parse("heap=16M"));
  const std::string endless(70'000, '1');
  const Words inputs{"ECHO \"a\\x41\\n\\q\\x4\" \r\n",
                     "\r\n \n echo 'it\\'s \\n'\n",
                     "ECHO a\"b c\"\n",
                     "ECHO \"\"\n",
                     "*0\r\n*-1\r\nPING\n",
                     "ECHO \"a\n",
                     "ECHO 'a'b\n",
                     "*x\r\n",
                     "*01\r\n",
                     "*9999999999\r\n",
                     "*1\r\n:1\r\n",
                     "*1\r\n\r\n",
                     "*1\r\n$-1\r\n",
                     "*1\r\n$\r\n",
                     "*1\r\n$9999999999\r\n",
                     "*1\r\n$4\r\nPINGxx",
                     "*1\r\n$4\r\na\r\nb\r\n",
                     "POST / HTTP/1.1\r\n",
                     endless,
                     '*' + endless,
                     "*1\r\n$" + endless};
  for (const std::string& input : inputs) {
    Client ours(pair.server.port());
    Client theirs(pair.redis.port());
    ours.send(input);
    theirs.send(input);
    EXPECT_EQ(ours.receive(), theirs.receive()) << input.substr(0, 40);
    EXPECT_EQ(ours.call({"PING"}), theirs.call({"PING"})) << input.substr(0, 40);
  }
}

}  // namespace
}  // namespace tessera::test
