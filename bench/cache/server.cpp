#include "bench/cache/server.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <future>
#include <thread>

#include "bench/cache/loop.hpp"

namespace tessera::cache {
namespace {

constexpr std::chrono::milliseconds tidy_interval{100};
/// Between turns while there is much to tidy, which so takes about a quarter of a core.
constexpr std::chrono::milliseconds tidy_rest{3};

void turn_on(int socket, int level, int option) {
  const int on = 1;
  ::setsockopt(socket, level, option, &on, sizeof on);
}

/// Sets `config.port` to the one that it got.
Descriptor listen_on(Config& config) {
  const std::string what =
      "cannot listen on " + config.bind + " port " + std::to_string(config.port);
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (::getaddrinfo(config.bind.c_str(), std::to_string(config.port).c_str(), &hints, &found) !=
      0) {
    throw OptionError("--bind: '" + config.bind + "' is not an IPv4 or IPv6 address");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, ::freeaddrinfo);
  Descriptor socket(must(
      ::socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), what.c_str()));
  turn_on(socket.get(), SOL_SOCKET, SO_REUSEADDR);
  // Connections inherit these.
  turn_on(socket.get(), SOL_SOCKET, SO_KEEPALIVE);
  turn_on(socket.get(), IPPROTO_TCP, TCP_NODELAY);
  must(::bind(socket.get(), address->ai_addr, address->ai_addrlen), what.c_str());
  must(::listen(socket.get(), SOMAXCONN), what.c_str());

  sockaddr_in6 bound{};  // An IPv4 address has its port in the same place.
  socklen_t size = sizeof bound;
  must(::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size), what.c_str());
  config.port = ntohs(bound.sin6_port);
  return socket;
}

std::unique_ptr<Loop> make_loop(Worker& worker, int arrivals) {
  const Io io = worker.state.config.io;
  try {
    if (io != Io::epoll) return make_ring_loop(worker, arrivals);
  } catch (const std::system_error&) {
    if (io == Io::io_uring) throw;
  }
  worker.state.uses_epoll = true;
  return make_epoll_loop(worker, arrivals);
}

}  // namespace

/// A thread that runs a Loop.
class LoopThread {
 public:
  LoopThread(State& state, std::size_t index) {
    std::array<int, 2> ends{};
    must(::pipe2(ends.data(), O_CLOEXEC), "pipe");
    reader_ = Descriptor(ends[0]);
    writer_ = Descriptor(ends[1]);
    must(::fcntl(writer_.get(), F_SETFL, O_NONBLOCK), "pipe");

    std::future<void> started = started_.get_future();
    thread_ = std::jthread([this, &state, index] {
      ::pthread_setname_np(::pthread_self(), "cache loop");
      std::optional<Worker> worker;
      std::unique_ptr<Loop> loop;
      try {
        loop = make_loop(worker.emplace(state, index), reader_.get());
      } catch (...) {
        return started_.set_exception(std::current_exception());
      }
      started_.set_value();
      loop->run();
    });
    started.get();
  }

  /// Returns whether it has taken the socket.
  bool give(int socket) { return ::write(writer_.get(), &socket, sizeof socket) > 0; }

 private:
  Descriptor reader_;
  std::promise<void> started_;
  std::jthread thread_;
  Descriptor writer_;  ///< Last, since closing it ends the thread.
};

class Server::Threads {
 public:
  explicit Threads(const Config& config) : state(config), listener_(listen_on(state.config)) {
    if (state.heap.options().stacks != Stacks::scanned)
      throw OptionError("the cache server needs stacks=scanned");
    if (state.keyspace.max_memory > state.heap.options().heap) {
      throw OptionError("--maxmemory is more than the heap's " +
                        std::to_string(state.heap.options().heap) + " bytes; raise --heap");
    }
    for (std::size_t i = 0; i < config.threads; ++i) loops_.emplace_back(state, i);
    acceptor_ = std::jthread([this](const std::stop_token& stop) { accept_until(stop); });
  }

  State state;

 private:
  void accept_until(const std::stop_token& stop) {
    using Clock = std::chrono::steady_clock;
    ::pthread_setname_np(::pthread_self(), "cache accept");
    const std::stop_callback wake(stop, [this] { ::shutdown(listener_.get(), SHUT_RDWR); });
    for (auto due = state.start; !stop.stop_requested();) {
      pollfd waiting{listener_.get(), POLLIN, 0};
      const auto wait = std::chrono::ceil<std::chrono::milliseconds>(due - Clock::now());
      if (::poll(&waiting, 1, std::max(0, static_cast<int>(wait.count()))) > 0) accept_one();
      if (Clock::now() >= due) {
        Heap::Enter m(state.heap);
        const bool is_behind = state.keyspace.tidy(m);
        due = Clock::now() + (is_behind ? tidy_rest : tidy_interval);
      }
    }
  }

  void accept_one() {
    Descriptor socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (socket.get() < 0) {
      // With no descriptor for it, the connection stays in the queue and would be polled for ever.
      if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_for(tidy_interval / 10);
      return;
    }
    if (++state.clients <= state.config.max_clients &&
        loops_[state.accepted.get() % loops_.size()].give(socket.get())) {
      socket.release();
      return ++state.accepted;
    }
    --state.clients;
    ++state.rejected;
    constexpr std::string_view refusal = "-ERR max number of clients reached\r\n";
    ::send(socket.get(), refusal.data(), refusal.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  Descriptor listener_;
  std::deque<LoopThread> loops_;
  std::jthread acceptor_;
};

Server::Server(const Config& config) : threads_(std::make_unique<Threads>(config)) {}

Server::~Server() = default;

std::uint16_t Server::port() const { return threads_->state.config.port; }

std::string Server::description() const {
  const State& state = threads_->state;
  return "listening on " + state.config.bind + " port " + std::to_string(port()) + " with " +
         (state.uses_epoll ? "epoll" : "io_uring") + ", threads " +
         std::to_string(state.config.threads) + ", collector " +
         std::string(to_string(state.heap.options().collector)) + ", maxmemory " +
         std::to_string(state.keyspace.max_memory);
}

}  // namespace tessera::cache
