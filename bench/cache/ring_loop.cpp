// Each connection keeps a receive in the ring, and a send while it has replies. One system call
// submits a round's operations and waits for the next.
#include <liburing.h>
#include <poll.h>
#include <sys/socket.h>

#include <climits>
#include <unordered_map>

#include "bench/cache/connection.hpp"
#include "bench/cache/loop.hpp"

namespace tessera::cache {
namespace {

class RingLoop final : public Loop {
 public:
  RingLoop(Worker& worker, int arrivals) : worker_(worker), arrivals_(arrivals) {
    // From Linux 6.1, completions can wait until this thread asks for them, and not interrupt it.
    is_modern_ = open(IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) == 0;
    int error = is_modern_ ? 0 : -open(0);
    // Before Linux 5.7, each waiting receive would take a kernel thread.
    if (error == 0 && (ring_.features & IORING_FEAT_FAST_POLL) == 0) {
      ::io_uring_queue_exit(&ring_);
      error = ENOTSUP;
    }
    if (error != 0) throw std::system_error(error, std::generic_category(), "io_uring");
  }
  ~RingLoop() override { ::io_uring_queue_exit(&ring_); }

  void run() override {
    await_arrivals();
    while (!is_stopping_ || !clients_.empty()) {
      enter();
      for (io_uring_cqe* next = nullptr; ::io_uring_cq_ready(&ring_) != 0;) {
        if (::io_uring_peek_cqe(&ring_, &next) != 0) break;
        const std::uint64_t tagged = next->user_data;
        const int result = next->res;
        ::io_uring_cqe_seen(&ring_, next);
        tagged == 0 ? on_arrivals() : on_transfer(tagged, result);
      }
    }
  }

 private:
  struct Client : Connection {
    using Connection::Connection;
    bool is_reading = false;
    bool is_writing = false;
  };

  static constexpr std::uint64_t write_tag = 1;

  int open(unsigned flags) {
    constexpr std::size_t entries = 1024;
    io_uring_params wanted{};
    wanted.flags = flags | IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP;
    // Older kernels refuse submissions while completions have overflowed.
    wanted.cq_entries = static_cast<unsigned>(entries + 2 * worker_.state.config.max_clients);
    return ::io_uring_queue_init_params(entries, &ring_, &wanted);
  }

  static void check(int result) {
    if (result < 0 && result != -EINTR && result != -EAGAIN && result != -EBUSY) {
      throw std::system_error(-result, std::generic_category(), "io_uring_enter");
    }
  }

  /// Submits, and waits for a completion unless the collector has work to fill the time with.
  void enter() {
    const bool had_replies = ::io_uring_sq_ready(&ring_) != 0;
    const bool helped = !had_replies && !has_only_to_wait(worker_.m, ring_.ring_fd);
    check(worker_.m.blocking([&] {
      return had_replies || helped ? ::io_uring_submit_and_get_events(&ring_)
                                   : ::io_uring_submit_and_wait(&ring_, 1);
    }));
  }

  io_uring_sqe* next_entry() {
    while (::io_uring_sq_space_left(&ring_) == 0) check(::io_uring_submit(&ring_));
    return ::io_uring_get_sqe(&ring_);
  }

  void await_arrivals() {
    io_uring_sqe* const entry = next_entry();
    ::io_uring_prep_poll_add(entry, arrivals_, POLLIN);
    entry->user_data = 0;
  }

  void on_arrivals() {
    const auto adopt = [&](int socket) {
      advance(clients_.try_emplace(socket, worker_, socket).first->second);
    };
    if (read_arrivals(arrivals_, adopt)) return await_arrivals();
    is_stopping_ = true;
    for (auto& [socket, client] : clients_) {
      client.abandon();
      ::shutdown(socket, SHUT_RDWR);
    }
  }

  void on_transfer(std::uint64_t tagged, int result) {
    Client& client = *reinterpret_cast<Client*>(tagged & ~write_tag);
    if ((tagged & write_tag) != 0) {
      client.is_writing = false;
      client.on_written(result);
    } else {
      client.is_reading = false;
      client.on_read(worker_, result);
    }
    advance(client);
  }

  /// Starts what the client can do next. One that is kept has an operation under way.
  void advance(Client& client) {
    if (client.is_finished()) {
      // The kernel has its buffers until the operations end, which this makes them do.
      if (client.is_reading || client.is_writing)
        return void(::shutdown(client.socket(), SHUT_RDWR));
      return void(clients_.erase(client.socket()));
    }
    const auto id = reinterpret_cast<std::uint64_t>(&client);
    if (const std::string_view out = client.is_writing ? "" : client.unwritten(); !out.empty()) {
      io_uring_sqe* const entry = next_entry();
      ::io_uring_prep_send(entry, client.socket(), out.data(),
                           std::min<std::size_t>(out.size(), INT_MAX), MSG_NOSIGNAL);
      entry->user_data = id | write_tag;
      client.is_writing = true;
    }
    if (const std::span<char> in = client.room(); !client.is_reading && !in.empty()) {
      io_uring_sqe* const entry = next_entry();
      ::io_uring_prep_recv(entry, client.socket(), in.data(), in.size(), 0);
      if (is_modern_)
        entry->ioprio = IORING_RECVSEND_POLL_FIRST;  // The last read most likely took all.
      entry->user_data = id;
      client.is_reading = true;
    }
  }

  Worker& worker_;
  int arrivals_;
  io_uring ring_{};
  bool is_modern_ = false;
  bool is_stopping_ = false;
  std::unordered_map<int, Client> clients_;
};

}  // namespace

std::unique_ptr<Loop> make_ring_loop(Worker& worker, int arrivals) {
  return std::make_unique<RingLoop>(worker, arrivals);
}

}  // namespace tessera::cache
