#pragma once

#include <chrono>
#include <deque>
#include <random>

#include "tools/compare/server/client.hpp"

namespace tessera::compare {

/// Milliseconds.
struct Latency {
  double p50 = 0;
  double p99 = 0;
  double p999 = 0;
  double max = 0;
};

/// Overwrites keys, chosen evenly at random, from one thread that never sleeps. It checks every
/// reply, and throws std::runtime_error at one that is wrong or a minute late.
class Load {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::size_t connections = 50;
  static constexpr std::size_t value_bytes = 100;

  Load(std::uint16_t port, std::size_t keys);

  /// Sets each key once.
  void fill();

  /// Requests a second, when each connection sends `depth` more once all its own are answered.
  double peak_rate(std::size_t depth, Clock::duration time);

  /// Sends `rate` requests a second, answered or not, and times each from when it was due. So a
  /// stall counts against every request that it delays.
  Latency at_rate(double rate, Clock::duration time);

 private:
  struct Line {
    Client client;
    std::string unsent{};
    std::deque<Clock::time_point> due{};  ///< Of each request that has no reply yet.
    std::size_t partial = 0;              ///< Bytes of the next reply that have come.
  };

  void queue(Line& line, std::size_t key, Clock::time_point due);
  static void flush(Line& line);
  template <class OnReply>
  void collect(OnReply on_reply);
  template <class NextKey>
  std::size_t saturate(std::size_t depth, NextKey next_key);

  std::size_t keys_;
  std::vector<Line> lines_;
  cache::Descriptor epoll_;
  std::string request_;
  std::size_t key_end_;  ///< In `request_`.
  std::size_t unanswered_ = 0;
  Clock::time_point last_progress_;
  std::mt19937_64 random_{1};
};

}  // namespace tessera::compare
