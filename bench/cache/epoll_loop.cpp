#include <sys/epoll.h>
#include <sys/socket.h>

#include <unordered_map>

#include "bench/cache/connection.hpp"
#include "bench/cache/loop.hpp"

namespace tessera::cache {
namespace {

class EpollLoop final : public Loop {
 public:
  EpollLoop(Worker& worker, int arrivals)
      : worker_(worker),
        arrivals_(arrivals),
        epoll_(must(::epoll_create1(EPOLL_CLOEXEC), "epoll")) {
    epoll_event event{EPOLLIN, {nullptr}};
    must(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, arrivals, &event), "epoll");
  }

  void run() override {
    std::array<epoll_event, 256> events{};
    for (bool was_idle = true;;) {
      const bool waits = was_idle && has_only_to_wait(worker_.m, epoll_.get());
      const int count = worker_.m.blocking(
          [&] { return ::epoll_wait(epoll_.get(), events.data(), events.size(), waits ? -1 : 0); });
      if (count < 0 && errno == EINTR) continue;
      was_idle = must(count, "epoll_wait") == 0;
      for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(count))) {
        if (event.data.ptr != nullptr) {
          serve(*static_cast<Client*>(event.data.ptr), event.events);
        } else if (!take_arrivals()) {
          return;
        }
      }
    }
  }

 private:
  struct Client : Connection {
    using Connection::Connection;
    std::uint32_t interest = 0;
  };

  static long result_of(ssize_t result) { return result < 0 ? -errno : result; }

  bool take_arrivals() {
    return read_arrivals(arrivals_, [&](int socket) {
      watch(clients_.try_emplace(socket, worker_, socket).first->second);
    });
  }

  void serve(Client& client, std::uint32_t events) {
    if (const std::span<char> in = client.room(); events != EPOLLOUT && !in.empty()) {
      client.on_read(worker_,
                     result_of(::recv(client.socket(), in.data(), in.size(), MSG_DONTWAIT)));
    }
    if (const std::string_view out = client.unwritten(); !out.empty()) {
      client.on_written(result_of(worker_.m.blocking([&] {
        return ::send(client.socket(), out.data(), out.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      })));
    }
    watch(client);
  }

  void watch(Client& client) {
    epoll_event event{
        (client.room().empty() ? 0U : EPOLLIN) | (client.unwritten().empty() ? 0U : EPOLLOUT),
        {&client}};
    const int change = client.interest == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
    if (!client.is_finished() &&
        (event.events == client.interest ||
         ::epoll_ctl(epoll_.get(), change, client.socket(), &event) == 0)) {
      client.interest = event.events;
      return;
    }
    // Closing it is not enough while a child between fork and exec shares it.
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, client.socket(), nullptr);
    clients_.erase(client.socket());
  }

  Worker& worker_;
  int arrivals_;
  Descriptor epoll_;
  std::unordered_map<int, Client> clients_;
};

}  // namespace

std::unique_ptr<Loop> make_epoll_loop(Worker& worker, int arrivals) {
  return std::make_unique<EpollLoop>(worker, arrivals);
}

}  // namespace tessera::cache
