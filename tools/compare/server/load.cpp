#include "tools/compare/server/load.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <utility>

namespace tessera::compare {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::size_t key_digits = 12;
constexpr std::chrono::seconds break_interval{1};
/// A server that takes longer to answer what is under way is behind, and gets no break.
constexpr std::chrono::milliseconds break_patience{1};

/// A request or a reply, in which each run of # stands for a key's digits.
class Form {
 public:
  explicit Form(std::string text) : text_(std::move(text)) {
    for (std::size_t at = 0; (at = text_.find('#', at)) != std::string::npos; at += key_digits) {
      blanks_.push_back(at);
    }
  }

  /// Good until the next call.
  std::string_view of(std::uint32_t key) {
    for (const std::size_t blank : blanks_) {
      std::uint32_t rest = key;
      for (std::size_t i = key_digits; i-- > 0; rest /= 10) {
        text_[blank + i] = static_cast<char>('0' + rest % 10);
      }
    }
    return text_;
  }

 private:
  std::string text_;
  std::vector<std::size_t> blanks_;
};

struct Exchange {
  const char* name;
  Form request;
  Form reply;
};

/// In the order of Load::Verb.
std::array<Exchange, 3> make_exchanges() {
  const std::string digits(key_digits, '#');
  const std::string key = "key:" + digits;
  const std::string value = digits + std::string(Load::value_bytes - key_digits, 'v');
  const std::string bulk = '$' + std::to_string(value.size()) + "\r\n" + value + "\r\n";
  return {{{"GET", Form(encode({"GET", key})), Form(bulk)},
           {"SET", Form(encode({"SET", key, value})), Form("+OK\r\n")},
           {"DEL", Form(encode({"DEL", key})), Form(":1\r\n")}}};
}

Exchange& exchange_of(auto verb) {
  thread_local std::array exchanges = make_exchanges();
  return exchanges[static_cast<std::size_t>(verb)];
}

float milliseconds_of(Load::Clock::duration time) {
  return std::chrono::duration<float, std::milli>(time).count();
}

Latency summarise(std::vector<float> taken, std::vector<float> late) {
  std::ranges::sort(taken);
  std::ranges::sort(late);
  const auto all_but = [](const std::vector<float>& sorted, std::size_t one_in) {
    return sorted[sorted.size() - 1 - sorted.size() / one_in];
  };
  return {all_but(taken, 2),      all_but(taken, 10), all_but(taken, 100), all_but(taken, 1000),
          all_but(taken, 10'000), taken.back(),       all_but(late, 1000), late.back()};
}

}  // namespace

Load::Load(std::uint16_t port, std::size_t keys, Waiting waiting)
    : keys_(keys), waiting_(waiting), epoll_(cache::must(::epoll_create1(EPOLL_CLOEXEC), "epoll")) {
  lines_.reserve(connections);
  while (lines_.size() < connections) {
    Line& line = lines_.emplace_back(Line{Client(port)});
    epoll_event event{EPOLLIN, {&line}};
    cache::must(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, line.client.socket(), &event), "epoll");
  }
}

Load::Request Load::random_request() {
  return {is_write_(random_) ? Verb::set : Verb::get,
          static_cast<std::uint32_t>(random_() % keys_)};
}

void Load::queue(Line& line, const Request& request) {
  line.unsent += exchange_of(request.verb).request.of(request.key);
  line.unanswered.push_back(request);
  if (unanswered_++ == 0) last_progress_ = Clock::now();
}

/// What the socket has no room for waits for the next reply.
void Load::flush(Line& line) {
  if (line.unsent.empty()) return;
  const ssize_t sent = ::send(line.client.socket(), line.unsent.data(), line.unsent.size(),
                              MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && errno == EAGAIN) return;
  line.unsent.erase(0, static_cast<std::size_t>(cache::must(sent, "writing to the server")));
}

/// Sleeps until a reply comes, but not past `limit` nor for long.
void Load::wait(Clock::time_point limit) const {
  const std::chrono::nanoseconds time =
      std::min<Clock::duration>(limit - Clock::now(), std::chrono::milliseconds(100));
  if (time.count() <= 0) return;
  const timespec timeout{0, time.count()};
  pollfd replies{epoll_.get(), POLLIN, 0};
  ::ppoll(&replies, 1, &timeout, nullptr);
}

/// Calls `on_reply(Line&, due, now)` for each reply that has come. Returns by `limit`.
template <class OnReply>
void Load::collect(Clock::time_point limit, OnReply on_reply) {
  std::array<epoll_event, connections> events;
  std::array<char, 16384> bytes;
  if (waiting_ == Waiting::sleep) wait(limit);
  const int ready = ::epoll_wait(epoll_.get(), events.data(), connections, 0);
  if (ready <= 0 && unanswered_ != 0 && Clock::now() - last_progress_ > std::chrono::minutes(1)) {
    throw std::runtime_error("the server has stopped answering");
  }
  for (int i = 0; i < ready; ++i) {
    Line& line = *static_cast<Line*>(events[static_cast<std::size_t>(i)].data.ptr);
    const ssize_t size = ::recv(line.client.socket(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (size <= 0) throw std::runtime_error("the server closed a connection");
    const Clock::time_point now = last_progress_ = Clock::now();
    for (std::string_view rest(bytes.data(), static_cast<std::size_t>(size)); !rest.empty();) {
      if (line.unanswered.empty()) throw std::runtime_error("the server answered no request");
      const Request request = line.unanswered.front();
      Exchange& exchange = exchange_of(request.verb);
      const std::string_view reply = exchange.reply.of(request.key);
      const std::string_view piece = reply.substr(line.partial, rest.size());
      if (!rest.starts_with(piece)) {
        throw std::runtime_error(std::string("the server answered ") + exchange.name + " of key " +
                                 std::to_string(request.key) + " with " +
                                 std::string(rest.substr(0, value_bytes)));
      }
      rest.remove_prefix(piece.size());
      if ((line.partial += piece.size()) < reply.size()) break;
      line.unanswered.pop_front();
      line.partial = 0;
      --unanswered_;
      on_reply(line, request.due, now);
    }
    flush(line);
  }
}

/// Goes on until `next(now)` gives no request, and returns how many it gave.
template <class Next>
std::size_t Load::saturate(std::size_t depth, Next next) {
  std::size_t sent = 0;
  const auto refill = [&](Line& line, Clock::time_point /*due*/, Clock::time_point now) {
    if (!line.unanswered.empty()) return;
    for (; line.unanswered.size() < depth; ++sent) {
      const std::optional<Request> request = next(now);
      if (!request) return;
      queue(line, *request);
    }
  };
  for (Line& line : lines_) {
    refill(line, {}, Clock::now());
    flush(line);
  }
  while (unanswered_ != 0) collect(Clock::time_point::max(), refill);
  return sent;
}

/// Sends `make(i)` for each i below `count`.
template <class Make>
void Load::pipeline(std::size_t count, Make make) {
  std::size_t next = 0;
  saturate(pipeline_depth, [&](Clock::time_point /*now*/) {
    return next < count ? std::optional<Request>(make(next++)) : std::nullopt;
  });
}

void Load::fill() {
  pipeline(keys_, [](std::size_t i) { return Request{Verb::set, static_cast<std::uint32_t>(i)}; });
}

double Load::peak_rate(Clock::duration time) {
  const Clock::time_point start = Clock::now();
  bool is_first = true;  // So that the rate is never zero.
  const std::size_t sent = saturate(1, [&](Clock::time_point now) {
    const bool goes_on = std::exchange(is_first, false) || now < start + time;
    return goes_on ? std::optional(random_request()) : std::nullopt;
  });
  return static_cast<double>(sent) / Seconds(Clock::now() - start).count();
}

double Load::pipelined(std::size_t requests) {
  const Clock::time_point start = Clock::now();
  pipeline(requests, [&](std::size_t /*i*/) { return random_request(); });
  return Seconds(Clock::now() - start).count();
}

Latency Load::at_rate(double rate, Clock::duration time, const std::function<void()>& on_break) {
  const std::size_t count = static_cast<std::size_t>(rate * Seconds(time).count()) + 1;
  // Filled now, so that the client takes no page faults for them later.
  std::vector<float> taken(count, 1);
  std::vector<float> late(count, 1);
  std::size_t sent = 0;
  std::size_t answered = 0;
  Clock::time_point start = Clock::now();
  const auto next_due = [&] {
    if (sent == count) return Clock::time_point::max();
    return start +
           std::chrono::duration_cast<Clock::duration>(Seconds(static_cast<double>(sent) / rate));
  };
  const auto record = [&](Line& /*line*/, Clock::time_point due, Clock::time_point now) {
    taken[answered++] = milliseconds_of(now - due);
  };
  const auto try_break = [&] {
    const Clock::time_point limit = next_due() + break_patience;
    while (unanswered_ != 0 && Clock::now() < limit) collect(limit, record);
    if (Clock::now() >= limit) return;
    on_break();
    start += std::max(Clock::now() - next_due(), Clock::duration());
  };

  ::prctl(PR_SET_TIMERSLACK, 1UL);  // By default a sleep overruns by 50 microseconds.
  Clock::time_point next_break = start + break_interval;
  while (sent < count || unanswered_ != 0) {
    const Clock::time_point now = Clock::now();
    if (on_break && now >= next_break && sent < count) {
      try_break();
      next_break = Clock::now() + break_interval;
      continue;
    }
    // Behind its schedule, it catches up with one write to each connection.
    const std::size_t first = sent;
    for (; next_due() <= now; ++sent) {
      Request request = random_request();
      request.due = next_due();
      late[sent] = milliseconds_of(now - request.due);
      queue(lines_[sent % connections], request);
    }
    for (std::size_t i = first; i < std::min(sent, first + connections); ++i)
      flush(lines_[i % connections]);
    collect(next_due(), record);
  }
  ::prctl(PR_SET_TIMERSLACK, 0UL);  // The default again, which the next server inherits.
  return summarise(std::move(taken), std::move(late));
}

std::vector<std::uint32_t> Load::delete_all_but(std::size_t kept) {
  std::vector<std::uint32_t> keys(keys_);
  std::iota(keys.begin(), keys.end(), 0U);
  // A generator of its own, so that every server loses the same keys.
  std::shuffle(keys.begin(), keys.end(), std::mt19937_64(1));
  pipeline(keys_ - kept, [&](std::size_t i) { return Request{Verb::del, keys[kept + i]}; });
  keys.resize(kept);
  return keys;
}

void Load::read(std::span<const std::uint32_t> keys) {
  pipeline(keys.size(), [&](std::size_t i) { return Request{Verb::get, keys[i]}; });
}

}  // namespace tessera::compare
