#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bench/cache/descriptor.hpp"

namespace tessera::compare {

using Words = std::vector<std::string>;

std::string encode(const Words& words);

/// A blocking connection to a Redis-protocol server on loopback. It throws std::system_error, also
/// when the server takes over a minute.
class Client {
 public:
  explicit Client(std::uint16_t port);

  [[nodiscard]] int socket() const { return socket_.get(); }

  /// Returns false if the server has closed the connection.
  bool send(std::string_view bytes);
  /// The next reply as it was sent, or nothing if the server has closed the connection.
  std::string receive();
  std::string call(const Words& words);

  /// The value of a line of INFO, or nothing.
  std::string info(std::string_view name);

 private:
  bool fill(std::size_t size);
  bool skip_reply(std::size_t& at);

  cache::Descriptor socket_;
  std::string input_;
};

}  // namespace tessera::compare
