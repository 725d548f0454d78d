// The same requests go to the cache and to a real Redis, and the replies must be the same.
#include <set>

#include "tests/cache/beside_redis.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(CacheBesideRedis);

/// Every expiry is in the past or far off.
const Generator::Choices choices{
    {"k", split("s1 s2 l1 l2 h1 h2 t1 t2 z1 z2")},
    {"s", split("s1 s2")},
    {"l", split("l1 l2")},
    {"h", split("h1 h2")},
    {"t", split("t1 t2")},
    {"z", split("z1 z2")},
    {"v",
     {"a", "b", "", "7", "-3", "007", "9223372036854775806", std::string("x\0y\r", 4),
      std::string(300, 'w'), std::string(1000, 'u') + "end"}},
    {"m", split("a b c d e f g h i j k l m n o p 1 2")},
    {"i",
     split("0 0 1 1 2 3 5 -1 -1 -2 -4 100 -100 9223372036854775807 -9223372036854775808 -0 +1 x")},
    {"c", split("0 1 2 5 -1 x")},
    {"e", split("100000000 200000000 0 -1 9223372036854775807 9223372036854775 x")},
    {"a",
     split("4000000000000 4000000000499 4000000000500 5000000000000 0 -1 9223372036854775807 x")},
    {"o", split("NX XX nx GET get KEEPTTL")},
    {"w", split("NX XX GT LT gt CH INCR")},
    {"f", split("0 1 2 2.5 -1.5 0.1 1e17 1e-7 inf -inf +inf nan 1e999 0x10 x")},
    {"g", split(R"(* s* ?1 [sl]? [^s]* [a-m]2 [z-m]* *1* \s1 s[ [ ** *?*? h[\12] s\)")},
    {"db", split("0 0 0 0 0 1 1 15 16 -1 4294967296 x")},
    {"at", split("0 1 5 7 8 9 63 64 100 1001 -1 x 9223372036854775807")},
    {"bit", split("0 0 1 1 1 2 x")},
    {"by", split("BIT BYTE bit x")},
    {"end", split("LEFT RIGHT LEFT right x")},
    {"side", split("BEFORE AFTER after x")},
    {"op", split("AND OR XOR NOT x")},
    {"type", split("u1 u4 u8 u13 u63 i1 i5 i8 i32 i64 u64 i0 x")},
    {"field", split("0 1 7 60 #0 #1 #3 -1 #x")},
    {"step", split("0 1 -1 3 -7 100 127 -128 255 256 4294967296 -4294967296 x")},
    {"over", split("WRAP SAT FAIL sat x")},
    {"rank", split("1 2 -1 -2 0 x")},
    {"many", split("0 1 2 5 100 -1 -3 -50 x -9223372036854775808")},
};

// Each BITFIELD that may fail also flips a bit, since Redis otherwise adds the key and breaks no
// watch.
const Words shapes = listed(R"(
    GET s, SET s v, SET s v o, SET s v o o, SET s v PXAT a o, SET s v o EXAT a,
    SET s v EXAT a EXAT a, SET s v EX e PX e, SET s v EX, SETNX s v, GETSET s v, GETDEL s,
    MGET k s k, MSET s v s v, MSETNX s v s v, APPEND s v, STRLEN s, GETRANGE s i i, INCR s,
    DECR s, INCRBY s i, DECRBY s i, DEL k, UNLINK k s, EXISTS k k k, TYPE k, RENAME s s,
    RENAME l l, KEYS g, DBSIZE, PEXPIREAT k a, PEXPIREAT k a w, EXPIREAT k a w w, EXPIRETIME k,
    PEXPIRETIME k, PERSIST k, LPUSH l m m m, RPUSH l m v m m, LPUSHX l m, RPUSHX l m m, LPOP l,
    RPOP l, LPOP l c, RPOP l c, LLEN l, LRANGE l i i, LRANGE l 0 -1, LINDEX l i, LSET l i v,
    LTRIM l i i, LREM l i m, HSET h m v m v, HMSET h m v, HSETNX h m v, HGET h m, HMGET h m m,
    HDEL h m m m m, HLEN h, HEXISTS h m, HGETALL h, HKEYS h, HVALS h, HINCRBY h m i,
    SADD t m m m m, SREM t m m m, SISMEMBER t m, SMISMEMBER t m m, SCARD t, SMEMBERS t,
    SINTER t t, SUNION t t, SDIFF t t, SDIFF t x x x x x x x x x x x x x x x x t, SPOP t 0,
    SPOP t -1, SPOP t 100, ZADD z f m f m, ZADD z 3 m 1 m 2 m, ZADD z w f m, ZADD z w w f m,
    ZADD z w f m f m, ZPOPMIN z, ZPOPMIN z c, ZCARD z, ZSCORE z m, ZREM z m m, PING, PING v,
    ECHO v, NOSUCH v v v, GETEX s, GETEX s PERSIST, GETEX s PXAT a, GETEX s EXAT a PERSIST,
    SETRANGE s at v, SUBSTR s i i, INCRBYFLOAT s f, SET s f, LCS s s, LCS s s LEN, LCS s s IDX,
    LCS s s IDX MINMATCHLEN c WITHMATCHLEN, LCS s s LEN IDX, SETBIT s at bit, GETBIT s at,
    BITCOUNT s, BITCOUNT s i i, BITCOUNT s i i by, BITPOS s bit, BITPOS s bit i,
    BITPOS s bit i i by, BITOP op s s, BITOP op s s s s,
    BITFIELD s GET type field SET type field step,
    BITFIELD s OVERFLOW over INCRBY type field step OVERFLOW WRAP INCRBY u1 0 1,
    BITFIELD s OVERFLOW over SET type field step OVERFLOW WRAP INCRBY u1 0 1,
    BITFIELD_RO s GET type field, BITFIELD_RO s SET u8 0 1, RENAMENX s s, RENAMENX h h, COPY s s,
    COPY l l REPLACE, COPY h h REPLACE DB db, COPY t t DB db, COPY z z REPLACE, MOVE k db,
    SELECT db, SWAPDB db db, TOUCH k k, RANDOMKEY, SCAN 0 MATCH g COUNT 1000,
    SCAN 0 COUNT 1000 TYPE list, LINSERT l side m m, LMOVE l l end end, RPOPLPUSH l l, LPOS l m,
    LPOS l m RANK rank COUNT c, LPOS l m MAXLEN c RANK rank, LMPOP c l l end,
    LMPOP 2 l l end COUNT c, HSTRLEN h m, HINCRBYFLOAT h m f, HRANDFIELD h, HRANDFIELD h many,
    HRANDFIELD h many WITHVALUES, HSCAN h 0 COUNT 1000, HSCAN h 0 COUNT 1000 MATCH [a-g],
    SMOVE t t m, SRANDMEMBER t, SRANDMEMBER t many, SINTERCARD c t t, SINTERCARD 2 t t LIMIT c,
    SINTERSTORE t t t, SUNIONSTORE t t t, SDIFFSTORE t t t, SSCAN t 0 COUNT 1000,
    CLIENT SETNAME m, CLIENT GETNAME, CLIENT x, TIME)");

/// What starts and ends transactions, in and out of order.
const Words steering = listed(R"(
    WATCH k k, WATCH k, WATCH k, WATCH k, MULTI, MULTI, MULTI, MULTI, EXEC, EXEC, DISCARD, UNWATCH)");

std::vector<Words> batch_from(Generator& generator, const std::string& protocol) {
  std::vector<Words> requests;
  const auto add = [&](const std::string& shape) { requests.push_back(generator.request(shape)); };
  for (std::size_t left = 1 + generator.below(12); left != 0; --left) {
    add(generator.pick(generator.one_in(8) ? steering : shapes));
    if (generator.one_in(12)) add("EXEC");
  }
  if (generator.one_in(20)) add("DEL k k k");
  if (generator.one_in(300)) add(generator.one_in(2) ? "FLUSHDB" : "FLUSHALL");
  if (generator.one_in(100)) requests.insert(requests.end(), {{"RESET"}, {"HELLO", protocol}});
  return requests;
}

// Two clients take turns, one in each protocol.
TEST_P(CacheBesideRedis, RandomRequestsGetTheSameReplies) {
  const Servers servers(
      options("heap=4M,verify=stress,stress-interval=" + std::string(sanitized ? "601" : "499")));
  std::array pairs{Pair(servers), Pair(servers)};
  ASSERT_TRUE(pairs[1].agree({"HELLO", "3"}));
  Generator generator(choices);
  for (std::size_t i = 0; i < (sanitized ? 500 : 2000); ++i) {
    ASSERT_TRUE(pairs[i % 2].agree_on_all(batch_from(generator, std::to_string(2 + i % 2))))
        << "batch " << i;
  }
  Client client(servers.cache.port());
  EXPECT_GT(figure(client, "gc_full_collections"), 5U);
  Words all = choices.at("k");
  all.insert(all.begin(), {"DEL", "extra"});
  for (const char* const database : {"0", "1", "15"}) {
    client.call({"SELECT", database});
    client.call(all);
  }
  EXPECT_EQ(figure(client, "used_memory"), 0U);
}

TEST(CacheCommands, EachCommandBreaksAWatchWhenRedisDoes) {
  const Servers servers(Options::parse("heap=16M"));
  Pair watcher(servers);
  Pair writer(servers);
  Generator generator(choices);
  Words watch = choices.at("k");
  watch.insert(watch.begin(), "WATCH");
  for (int i = 0; i < (sanitized ? 300 : 3000); ++i) {
    const Words words =
        generator.request(generator.one_in(200) ? "FLUSHDB" : generator.pick(shapes));
    ASSERT_TRUE(watcher.agree(i % 2 == 0 ? watch : Words{"WATCH", generator.pick(watch)}));
    ASSERT_TRUE(writer.agree_on_all({words, {"SELECT", "0"}}));
    ASSERT_TRUE(watcher.agree_on_all({{"MULTI"}, {"EXEC"}})) << testing::PrintToString(words);
  }
}

TEST_P(CacheBesideRedis, LargeCollectionsGrowAndShrink) {
  const Servers servers(options("heap=8M,young=256K"));
  Pair pair(servers);
  Generator::Choices numbers{{"end", {"LEFT", "RIGHT"}}, {"n", {}}};
  for (int i = 0; i < 3000; ++i) numbers["n"].push_back(std::to_string(i));
  Generator generator(numbers);
  const Words growing = listed(R"(
      LPUSH L n n n, RPUSH L n n, LINSERT L BEFORE n n, LMOVE L L end end, LINDEX L n,
      HSET H n n n n, SADD T n n, SADD U n, ZADD Z n n n n)");
  const Words shrinking = listed(R"(
      LPOP L 3, RPOP L 2, LREM L 0 n, LMOVE L L end end, HDEL H n n n n n n n n n n n n,
      SREM T n n n n n n n n n n n n, SMOVE U T n, ZPOPMIN Z 2, ZREM Z n)");
  for (int round = 0; round < 8; ++round) {
    std::vector<Words> requests;
    while (requests.size() < (round < 4 ? 1000 : 1200)) {
      requests.push_back(generator.request(generator.pick(round < 4 ? growing : shrinking)));
    }
    for (const std::string& line :
         listed("LRANGE L 0 -1, HGETALL H, SUNION T U, SDIFF T U, SDIFF U T, SINTER T U")) {
      requests.push_back(split(line));
    }
    ASSERT_TRUE(pair.agree_on_all(requests)) << "round " << round;
  }
}

TEST(CacheCommands, SortsAsRedisDoes) {
  const Servers servers(Options::parse("heap=16M"));
  Pair pair(servers);
  const Generator::Choices words{{"n", split("1 2 3 4 5 6")},
                                 {"key", split("L T Z none w1")},
                                 {"text", split("w1 w2 w3 w4")},
                                 {"hash", split("h1 h2 h3")},
                                 {"way", split("ASC DESC")},
                                 {"limit", split("0 1 2 5 100 -1")},
                                 {"pattern", split("w* h*->f # h*-> w none*")}};
  const Words sorts = listed(R"(
      RPUSH L n, LPOP L, SADD T n, SREM T n, ZADD Z n n, SET text n, HSET hash f n, SORT key way,
      SORT_RO key ALPHA way LIMIT limit limit, SORT key BY w* way GET pattern GET pattern,
      SORT key BY h*->f LIMIT limit limit, SORT L BY none way LIMIT limit limit,
      SORT Z BY none way, SORT key GET pattern STORE D, SORT T BY none STORE D, SORT_RO L STORE D,
      LRANGE D 0 -1)");
  Generator generator(words);
  for (int i = 0; i < 1000; ++i) {
    Words request = generator.request(generator.pick(sorts));
    std::erase(request, "extra");  // Redis orders letters by its locale.
    ASSERT_TRUE(pair.agree(request));
  }
  EXPECT_TRUE(pair.agree_on_all({split("RPUSH L x"), split("SORT L")}));
}

TEST(CacheCommands, EachServerRestoresWhatTheOtherDumps) {
  const Servers servers(Options::parse("heap=16M"));
  Pair pair(servers);
  const Words texts{"7",
                    "-100",
                    "3000",
                    "-30000",
                    "70000",
                    "-2000000000",
                    "9000000000",
                    "",
                    "a",
                    std::string(100, 'b'),
                    std::string(5000, 'c'),
                    std::string(20'000, 'd')};
  for (const std::string& text : texts) {
    ASSERT_TRUE(pair.agree_on_all({{"SET", "s", text},
                                   {"RPUSH", "l", text},
                                   {"SADD", "t", text},
                                   {"HSET", "h", text, text},
                                   {"ZADD", "z", std::to_string(text.size()) + ".5", text}}));
    for (const std::string& line :
         listed("GET c s, LRANGE c 0 -1 l, SMEMBERS c t, HGETALL c h, ZPOPMIN c 99 z")) {
      Words read = split(line);
      const Words dump{"DUMP", read.back()};
      read.pop_back();
      ASSERT_EQ(pair.ours.call({"RESTORE", "c", "0", pair.theirs.call(dump).text, "REPLACE"}).head,
                "+OK");
      ASSERT_EQ(pair.theirs.call({"RESTORE", "c", "0", pair.ours.call(dump).text, "REPLACE"}).head,
                "+OK");
      ASSERT_TRUE(pair.agree(read));
    }
  }
  const std::string dump = pair.ours.call({"DUMP", "s"}).text;
  EXPECT_TRUE(pair.agree_on_all({{"DUMP", "none"},
                                 {"RESTORE", "s", "0", dump},
                                 {"RESTORE", "c", "-1", dump},
                                 {"RESTORE", "c", "0", "short"},
                                 {"RESTORE", "c", "0", dump.substr(1)},
                                 {"RESTORE", "c", "0", dump, "FREQ", "1", "IDLETIME", "1"},
                                 {"RESTORE", "c", "4000000000000", dump, "ABSTTL"},
                                 {"PEXPIRETIME", "c"},
                                 {"RESTORE", "c", "1", dump, "ABSTTL", "REPLACE"},
                                 {"EXISTS", "c"}}));
}

std::string with_checksum(std::string bytes) {
  std::uint64_t sum = 0;
  for (const char byte : bytes) {
    sum ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) sum = sum >> 1 ^ (sum & 1) * 0x95AC'9329'AC4B'C9B5;
  }
  for (int i = 0; i < 8; ++i, sum >>= 8) bytes += static_cast<char>(sum);
  return bytes;
}

TEST(CacheCommands, ADamagedDumpIsRefusedOrMakesASoundValue) {
  const Servers servers(Options::parse("heap=16M"));
  Pair pair(servers);
  const std::string text(90, 'a');
  ASSERT_TRUE(pair.agree_on_all({{"SET", "s", text},
                                 {"RPUSH", "l", "1", "-300", text},
                                 {"SADD", "t", "1", "2"},
                                 {"HSET", "h", "a", "70000", "b", "c"},
                                 {"ZADD", "z", "1.5", "a", "2", "b"}}));
  Generator generator(choices);
  std::set<std::string> outcomes;
  for (int i = 0; i < 1000; ++i) {
    std::string dump = (i % 2 == 0 ? pair.ours : pair.theirs).call({"DUMP", {"slthz"[i % 5]}}).text;
    dump.resize(dump.size() - 8);
    dump[generator.below(dump.size() - 2)] = static_cast<char>(generator.below(256));
    outcomes.insert(pair.ours.call({"RESTORE", "c", "0", with_checksum(dump), "REPLACE"}).head);
    ASSERT_THAT(pair.ours.call({"DUMP", "c"}).head, StartsWith("$"));
  }
  EXPECT_THAT(outcomes, testing::IsSupersetOf({"+OK", "-ERR Bad data format"}));
  pair.ours.call(split("DEL c s l t h z"));
  Client client(servers.cache.port());
  EXPECT_EQ(figure(client, "used_memory"), 0U);
}

TEST(CacheCommands, ThoseThatDependOnTheClockOrOnChanceAnswerAsRedisDoes) {
  const Servers servers(Options::parse("heap=16M"));
  Pair pair(servers);
  Generator generator(choices);
  for (int i = 0; i < 60; ++i) {
    for (const char* shape : {"SETEX s e v", "PSETEX s e v", "SET s v EX e", "SET s v PX e",
                              "EXPIRE s e", "PEXPIRE s e", "GETEX s EX e"}) {
      ASSERT_TRUE(pair.agree(generator.request(shape)));
      const Words words = generator.request(i % 2 == 0 ? "TTL s" : "PTTL s");
      const std::string mine = pair.ours.call(words).head;
      const std::string its = pair.theirs.call(words).head;
      if (mine.size() < 6 || mine[0] != ':') {
        ASSERT_EQ(mine, its);
      } else {
        ASSERT_NEAR(std::stod(mine.substr(1)), std::stod(its.substr(1)), i % 2 == 0 ? 60 : 60'000);
      }
    }
  }
  const Words lines = listed(R"(
      FLUSHALL x, FLUSHDB async sync, FLUSHDB Async, SCAN 0, SADD t a, SCAN 0 COUNT 1000,
      SCAN 0 TYPE list, SCAN 0 MATCH t* TYPE SET, SCAN x, SCAN 0 COUNT 0, SCAN 0 COUNT x,
      SCAN 0 MATCH, SCAN 0 a b, SPOP t, SPOP t, SET s a EXAT 1, GET s, RENAME s t, CONFIG,
      CONFIG GET, CONFIG x, CONFIG GET save appendonly databases bind, CONFIG GET dataBASES,
      CONFIG GET x, INFO x, FLUSHALL, INFO keyspace, SET a b, INFO keyspace, HELLO, HELLO 1,
      HELLO x, HELLO 3 x, HELLO 3 AUTH a b, HELLO 3 AUTH default b SETNAME me, CLIENT GETNAME,
      INFO keyspace, CONFIG GET databases, SELECT 3, SET a b, INFO keyspace, RESET,
      CLIENT GETNAME, DBSIZE, AUTH a, AUTH a b, AUTH default b, AUTH a b c, CLIENT, CLIENT ID x,
      client|id, OBJECT, OBJECT x, OBJECT ENCODING none, OBJECT REFCOUNT a, MEMORY USAGE none,
      COMMAND INFO nosuch, COMMAND DOCS nosuch, COMMAND GETKEYS MSET a b c d,
      COMMAND GETKEYS LMPOP 2 a b LEFT, COMMAND GETKEYS SORT a STORE b,
      COMMAND GETKEYS OBJECT ENCODING a, COMMAND GETKEYS PING a, COMMAND GETKEYS GET a b,
      COMMAND GETKEYS x y, COMMAND LIST FILTERBY PATTERN hrand*, CONFIG SET x y,
      CONFIG SET maxmemory x, CONFIG SET maxmemory-policy noeviction maxmemory 1, MULTI, GET a,
      EXEC, SET a c, GET a, CONFIG SET maxmemory 0, QUIT, PING)");
  for (const std::string& line : lines) EXPECT_TRUE(pair.agree(split(line)));
}

TEST(CacheCommands, EachHasTheArityAndKeysThatRedisGivesIt) {
  const Servers servers(Options::parse("heap=16M"));
  Pair pair(servers);
  const Answer all = pair.ours.call({"COMMAND"});
  EXPECT_EQ(pair.ours.call({"COMMAND", "COUNT"}).head, ':' + std::to_string(all.items.size()));
  EXPECT_EQ(pair.ours.call({"COMMAND", "DOCS"}).items.size(), 2 * all.items.size());
  for (const Answer& mine : all.items) {
    const std::string& name = mine.items.at(0).text;
    if (name == "heapsnapshot") continue;
    const Answer its = pair.theirs.call({"COMMAND", "INFO", name}).items.at(0);
    ASSERT_EQ(mine.head, its.head) << name;
    for (const std::size_t i : {1U, 3U, 4U, 5U})
      EXPECT_EQ(mine.items[i].head, its.items[i].head) << name;
    for (const char* const flag : {"+write", "+denyoom"}) {
      EXPECT_EQ(std::ranges::count(mine.items[2].items, flag, &Answer::head),
                std::ranges::count(its.items[2].items, flag, &Answer::head))
          << name << flag;
    }
  }
}

TEST(CacheCommands, InlineAndMalformedRequestsAnswerAsRedisDoes) {
  const Servers servers(Options::parse("heap=16M"));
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
    Client ours(servers.cache.port());
    Client theirs(servers.redis.port());
    ours.send(input);
    theirs.send(input);
    EXPECT_EQ(ours.receive(), theirs.receive()) << input.substr(0, 40);
    EXPECT_EQ(ours.call({"PING"}), theirs.call({"PING"})) << input.substr(0, 40);
  }
}

}  // namespace
}  // namespace tessera::test
