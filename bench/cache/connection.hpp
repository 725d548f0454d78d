#pragma once

#include "bench/cache/descriptor.hpp"
#include "bench/cache/session.hpp"

namespace tessera::cache {

/// A client, apart from how its bytes come and go. A read and a write may be under way at once.
class Connection {
 public:
  /// Takes over a socket that is counted in `state.clients`.
  Connection(Worker& worker, int socket);
  ~Connection() { --state_.clients; }

  [[nodiscard]] int socket() const noexcept { return socket_.get(); }

  /// Where the next read goes. Empty if there is to be none.
  [[nodiscard]] std::span<char> room() const noexcept { return room_; }
  /// Takes a read's result, which is an errno if negative, and answers the requests it completes.
  void on_read(Worker& worker, long result);

  /// What to write next. It stays where it is until `on_written`.
  std::string_view unwritten() noexcept;
  void on_written(long result) noexcept;

  /// Drops whatever is unwritten.
  void abandon() noexcept;
  [[nodiscard]] bool is_finished() const noexcept {
    return abandoned_ || (room_.empty() && replies_.size() + writing_.size() == 0);
  }

 private:
  bool answer(Worker& worker);

  State& state_;
  Descriptor socket_;
  Session session_;
  Parser parser_;
  Buffer requests_;
  Buffer replies_;
  Buffer writing_;  ///< Earlier replies, which the kernel may be reading.
  std::span<char> room_;
  std::size_t written_ = 0;
  bool abandoned_ = false;
};

}  // namespace tessera::cache
