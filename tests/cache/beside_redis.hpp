// Sends the same requests to the cache and to a real Redis, and compares the replies.
#pragma once

#include <sys/socket.h>

#include <map>
#include <random>
#include <sstream>

#include "tests/cache/support.hpp"
#include "tools/compare/server/server_process.hpp"

namespace tessera::test {

inline Words split(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

/// A reply in either protocol.
struct Answer {
  [[nodiscard]] std::string flat() const {
    std::string all = head + ' ' + text;
    for (const Answer& item : items) all += '(' + item.flat() + ')';
    return all;
  }

  void sort(std::size_t group) {
    std::vector<std::vector<Answer>> groups;
    for (std::size_t i = 0; i < items.size(); ++i) {
      (i % group == 0 ? groups.emplace_back() : groups.back()).push_back(items[i]);
    }
    std::ranges::sort(groups, {}, [](const auto& each) { return each[0].text; });
    items.clear();
    for (const auto& each : groups) items.insert(items.end(), each.begin(), each.end());
  }

  void keep_only_shape() {
    if (head[0] == '$' && head != "$-1") *this = {"$", "", {}};
    for (Answer& item : items) item.keep_only_shape();
  }

  std::string head;  ///< Its first line, or nothing if the connection is closed.
  std::string text;
  std::vector<Answer> items;
};

/// A connection that takes replies apart.
class Peer {
 public:
  explicit Peer(std::uint16_t port) : client_(port) {}

  void send(const std::string& bytes) { client_.send(bytes); }

  Answer receive() {
    Answer answer;
    while (!answer.head.ends_with("\r\n")) {
      if (!take(1, answer.head)) return {};
    }
    answer.head.resize(answer.head.size() - 2);
    const char kind = answer.head[0];
    const long size = std::strtol(&answer.head[1], nullptr, 10);
    if ((kind == '$' || kind == '=') && size >= 0) {
      take(static_cast<std::size_t>(size) + 2, answer.text);
      answer.text.resize(static_cast<std::size_t>(size));
    }
    for (long left = kind == '%'                  ? 2 * size
                     : kind == '*' || kind == '~' ? size
                                                  : 0;
         left > 0; --left) {
      answer.items.push_back(receive());
    }
    return answer;
  }

  Answer call(const Words& words) {
    send(encode(words));
    return receive();
  }

 private:
  bool take(std::size_t count, std::string& to) {
    for (; count != 0; --count) {
      while (at_ == end_) {
        const ssize_t got = ::recv(client_.socket(), input_.data(), input_.size(), 0);
        if (got < 0 && errno == EINTR) continue;
        if (got <= 0) return false;
        at_ = 0;
        end_ = static_cast<std::size_t>(got);
      }
      to += input_[at_++];
    }
    return true;
  }

  Client client_;
  std::array<char, 4096> input_{};
  std::size_t at_ = 0;
  std::size_t end_ = 0;
};

struct Servers {
  explicit Servers(const Options& heap) : cache(config_with(heap)) {}

  static compare::ServerCommand redis_command() {
    auto found = compare::find_redis();
    if (!found) throw std::runtime_error("these tests need Redis 7.0, as in Debian's redis-tools");
    found->arguments.insert(found->arguments.end(), {"--databases", "16"});
    return *found;
  }

  compare::ServerProcess redis{redis_command()};
  cache::Server cache;
};

/// A connection to each.
class Pair {
 public:
  explicit Pair(const Servers& servers)
      : ours(servers.cache.port()), theirs(servers.redis.port()) {}

  /// Sends them as one pipeline.
  testing::AssertionResult agree_on_all(const std::vector<Words>& requests) {
    std::string pipeline;
    for (const Words& words : requests) pipeline += encode(words);
    ours.send(pipeline);
    theirs.send(pipeline);
    testing::AssertionResult result = testing::AssertionSuccess();
    for (const Words& words : requests) {
      Answer mine = ours.receive();
      Answer its = theirs.receive();
      drop_chance(words, mine);
      drop_chance(words, its);
      if (result && mine.flat() != its.flat()) {
        result = testing::AssertionFailure() << testing::PrintToString(words) << " gives "
                                             << testing::PrintToString(mine.flat()) << ", not "
                                             << testing::PrintToString(its.flat()) << ", with "
                                             << testing::PrintToString(queued_) << " queued";
      }
      if (its.head == "+QUEUED") queued_.push_back(words);
      if (words[0] == "MULTI" && its.head == "+OK") queued_.clear();
    }
    return result;
  }
  testing::AssertionResult agree(const Words& words) { return agree_on_all({words}); }

  Peer ours;
  Peer theirs;

 private:
  /// Takes out what the two may rightly differ in.
  void drop_chance(const Words& words, Answer& answer) const {
    const auto is = [&](const std::string& names) {
      return names.find(' ' + words[0] + ' ') != std::string::npos;
    };
    if (is(" SRANDMEMBER HRANDFIELD RANDOMKEY TIME ")) answer.keep_only_shape();
    if (answer.items.empty()) return;
    if (is(" KEYS HKEYS HVALS SMEMBERS SINTER SUNION SDIFF SPOP ")) answer.sort(1);
    if (is(" HGETALL CONFIG ")) answer.sort(2);
    if (is(" SCAN SSCAN HSCAN ")) answer.items.at(1).sort(is(" HSCAN ") ? 2 : 1);
    if (is(" HELLO ")) answer.items.at(3) = answer.items.at(7) = {};  // The version and the id.
    for (std::size_t i = 0; is(" EXEC ") && i < std::min(answer.items.size(), queued_.size());
         ++i) {
      drop_chance(queued_[i], answer.items[i]);
    }
  }

  std::vector<Words> queued_;
};

/// Makes requests from shapes, in which a word that names some choices stands for one of them.
class Generator {
 public:
  using Choices = std::map<std::string, Words>;

  /// The environment's TESSERA_CACHE_SEED gives other requests.
  explicit Generator(const Choices& choices) : choices_(choices) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment
    if (const char* const seed = std::getenv("TESSERA_CACHE_SEED")) random_.seed(std::stoul(seed));
  }

  /// Sometimes with a key of another type, or a word too few or too many.
  Words request(const std::string& shape) {
    Words words = split(shape);
    for (std::string& word : words) {
      if (!choices_.contains(word)) continue;
      const bool is_key =
          word.size() == 1 && std::string_view("slhtz").find(word) != std::string::npos;
      word = pick(choices_.at(is_key && one_in(30) ? "k" : word));
    }
    if (words[0] == "SPOP" || words[0] == "SCAN") return words;  // Chance would then decide.
    if (one_in(25)) words.emplace_back("extra");
    if (one_in(25) && words.size() > 1) words.pop_back();
    return words;
  }
  const std::string& pick(const Words& from) { return from[below(from.size())]; }
  std::size_t below(std::size_t bound) { return random_() % bound; }
  bool one_in(std::size_t count) { return below(count) == 0; }

 private:
  const Choices& choices_;
  std::mt19937 random_{1};
};

/// The pieces between commas.
inline Words listed(const std::string& text) {
  Words pieces;
  std::istringstream stream(text);
  for (std::string piece; std::getline(stream >> std::ws, piece, ',');) pieces.push_back(piece);
  return pieces;
}

}  // namespace tessera::test
