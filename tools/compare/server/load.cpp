#include "tools/compare/server/load.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <optional>

namespace tessera::compare {
namespace {

constexpr std::size_t key_digits = 12;
constexpr std::string_view expected_reply = "+OK\r\n";

}  // namespace

Load::Load(std::uint16_t port, std::size_t keys)
    : keys_(keys),
      epoll_(cache::must(::epoll_create1(EPOLL_CLOEXEC), "epoll")),
      request_(
          encode({"SET", "key:" + std::string(key_digits, '0'), std::string(value_bytes, 'v')})),
      key_end_(request_.find(':') + 1 + key_digits) {
  lines_.reserve(connections);
  while (lines_.size() < connections) {
    Line& line = lines_.emplace_back(Line{Client(port)});
    epoll_event event{EPOLLIN, {&line}};
    cache::must(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, line.client.socket(), &event), "epoll");
  }
}

void Load::queue(Line& line, std::size_t key, Clock::time_point due) {
  for (std::size_t i = 1; i <= key_digits; ++i, key /= 10) {
    request_[key_end_ - i] = static_cast<char>('0' + key % 10);
  }
  line.unsent += request_;
  line.due.push_back(due);
  if (unanswered_++ == 0) last_progress_ = due;
}

/// What the socket has no room for waits for the next reply.
void Load::flush(Line& line) {
  if (line.unsent.empty()) return;
  const ssize_t sent = ::send(line.client.socket(), line.unsent.data(), line.unsent.size(),
                              MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && errno == EAGAIN) return;
  line.unsent.erase(0, static_cast<std::size_t>(cache::must(sent, "writing to the server")));
}

/// Calls `on_reply(Line&, due, now)` for each reply that has come.
template <class OnReply>
void Load::collect(OnReply on_reply) {
  std::array<epoll_event, connections> events;
  std::array<char, 4096> bytes;
  const int ready = ::epoll_wait(epoll_.get(), events.data(), connections, 0);
  if (ready <= 0 && unanswered_ != 0 && Clock::now() - last_progress_ > std::chrono::minutes(1)) {
    throw std::runtime_error("the server has stopped answering");
  }
  for (int i = 0; i < ready; ++i) {
    Line& line = *static_cast<Line*>(events[static_cast<std::size_t>(i)].data.ptr);
    const ssize_t size = ::recv(line.client.socket(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (size <= 0) throw std::runtime_error("the server closed a connection");
    last_progress_ = Clock::now();
    const std::string_view replies(bytes.data(), static_cast<std::size_t>(size));
    for (std::size_t at = 0; at < replies.size(); ++at) {
      if (line.due.empty() || replies[at] != expected_reply[line.partial]) {
        throw std::runtime_error("the server answered SET with " +
                                 std::string(replies.substr(at, replies.find('\r', at) - at)));
      }
      if (++line.partial < expected_reply.size()) continue;
      const Clock::time_point due = line.due.front();
      line.due.pop_front();
      line.partial = 0;
      --unanswered_;
      on_reply(line, due, last_progress_);
    }
    flush(line);
  }
}

/// Goes on until `next_key(now)` gives none, and returns how many it gave.
template <class NextKey>
std::size_t Load::saturate(std::size_t depth, NextKey next_key) {
  std::size_t sent = 0;
  const auto refill = [&](Line& line, Clock::time_point /*due*/, Clock::time_point now) {
    if (!line.due.empty()) return;
    for (std::optional<std::size_t> key; line.due.size() < depth && (key = next_key(now)); ++sent) {
      queue(line, *key, now);
    }
  };
  for (Line& line : lines_) {
    refill(line, {}, Clock::now());
    flush(line);
  }
  while (unanswered_ != 0) collect(refill);
  return sent;
}

void Load::fill() {
  std::size_t next = 0;
  saturate(16, [&](Clock::time_point /*now*/) {
    return next < keys_ ? std::optional(next++) : std::nullopt;
  });
}

double Load::peak_rate(std::size_t depth, Clock::duration time) {
  const Clock::time_point start = Clock::now();
  const std::size_t sent = saturate(depth, [&](Clock::time_point now) {
    return now < start + time ? std::optional(random_() % keys_) : std::nullopt;
  });
  return static_cast<double>(sent) / std::chrono::duration<double>(Clock::now() - start).count();
}

Latency Load::at_rate(double rate, Clock::duration time) {
  using Seconds = std::chrono::duration<double>;
  std::vector<float> taken(static_cast<std::size_t>(rate * Seconds(time).count()) + 1);
  const Clock::time_point start = Clock::now();
  const auto due_at = [&](std::size_t index) {
    return start +
           std::chrono::duration_cast<Clock::duration>(Seconds(static_cast<double>(index) / rate));
  };
  for (std::size_t sent = 0, answered = 0; answered < taken.size();) {
    // Behind its schedule, it catches up with one write to each connection.
    const std::size_t first = sent;
    for (const Clock::time_point now = Clock::now(); sent < taken.size() && due_at(sent) <= now;
         ++sent) {
      queue(lines_[sent % connections], random_() % keys_, due_at(sent));
    }
    for (std::size_t i = first; i < std::min(sent, first + connections); ++i)
      flush(lines_[i % connections]);
    collect([&](Line& /*line*/, Clock::time_point due, Clock::time_point now) {
      taken[answered++] = std::chrono::duration<float, std::milli>(now - due).count();
    });
  }
  std::ranges::sort(taken);
  const auto quantile = [&](std::size_t thousandths) {
    return taken[(taken.size() * thousandths + 999) / 1000 - 1];
  };
  return {quantile(500), quantile(990), quantile(999), taken.back()};
}

}  // namespace tessera::compare
