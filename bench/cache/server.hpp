#pragma once

#include <memory>
#include <string>

#include "bench/cache/config.hpp"

namespace tessera::cache {

/// Serves from its construction to its destruction. One thread accepts connections, deals them out
/// to the others, and removes expired keys.
class Server {
 public:
  /// Throws OptionError or std::system_error.
  explicit Server(const Config& config);
  ~Server();

  [[nodiscard]] std::uint16_t port() const;
  /// Where it listens and how, in a line.
  [[nodiscard]] std::string description() const;

 private:
  class Threads;
  std::unique_ptr<Threads> threads_;
};

}  // namespace tessera::cache
