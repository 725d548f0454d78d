#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <random>
#include <span>

#include "tools/compare/server/client.hpp"

namespace tessera::compare {

/// Milliseconds.
struct Latency {
  double p50 = 0;
  double p90 = 0;
  double p99 = 0;
  double p999 = 0;
  double p9999 = 0;
  double max = 0;
  /// How long after they were due the client came to send requests. The figures above include it.
  double late_p999 = 0;
  double late_max = 0;
};

/// Reads and writes keys, chosen evenly at random, from one thread. Each value names its key. It
/// checks every reply, and throws std::runtime_error at one that is wrong or a minute late.
class Load {
 public:
  using Clock = std::chrono::steady_clock;

  /// A client that spins is never woken late, but needs a CPU to itself.
  enum class Waiting : std::uint8_t { spin, sleep };

  static constexpr std::size_t connections = 50;
  static constexpr std::size_t value_bytes = 100;
  static constexpr std::size_t pipeline_depth = 16;

  Load(std::uint16_t port, std::size_t keys, Waiting waiting = Waiting::spin);

  /// Sets each key once.
  void fill();

  /// The share of requests that are SET from now on; at first, all. The rest are GET.
  void set_write_share(double share) { is_write_ = std::bernoulli_distribution(share); }

  /// Requests a second, when each connection sends one as soon as its last is answered.
  double peak_rate(Clock::duration time);

  /// The seconds that `requests` take, `pipeline_depth` at a time on each connection.
  double pipelined(std::size_t requests);

  /// Sends `rate` requests a second, answered or not, and times each from when it was due. So a
  /// stall counts against every request that it delays. Once a second, unless the server is
  /// behind, it stops the schedule and calls `on_break` while no request is under way.
  Latency at_rate(double rate, Clock::duration time, const std::function<void()>& on_break = {});

  /// Deletes all but `kept` keys, chosen at random, and returns those.
  std::vector<std::uint32_t> delete_all_but(std::size_t kept);

  /// Gets each of `keys`.
  void read(std::span<const std::uint32_t> keys);

 private:
  enum class Verb : std::uint8_t { get, set, del };

  struct Request {
    Verb verb;
    std::uint32_t key;
    Clock::time_point due{};
  };

  struct Line {
    Client client;
    std::string unsent{};
    std::deque<Request> unanswered{};
    std::size_t partial = 0;  ///< Bytes of the next reply that have come.
  };

  Request random_request();
  void queue(Line& line, const Request& request);
  static void flush(Line& line);
  void wait(Clock::time_point limit) const;
  template <class OnReply>
  void collect(Clock::time_point limit, OnReply on_reply);
  template <class Next>
  std::size_t saturate(std::size_t depth, Next next);
  template <class Make>
  void pipeline(std::size_t count, Make make);

  std::size_t keys_;
  Waiting waiting_;
  std::vector<Line> lines_;
  cache::Descriptor epoll_;
  std::size_t unanswered_ = 0;
  Clock::time_point last_progress_;
  std::mt19937_64 random_{1};
  std::bernoulli_distribution is_write_{1};
};

}  // namespace tessera::compare
