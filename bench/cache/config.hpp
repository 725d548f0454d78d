#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tessera/options.hpp>

namespace tessera::cache {

enum class Io : std::uint8_t { automatic, io_uring, epoll };

/// docs/cache.md describes each.
struct Config {
  std::string bind = "127.0.0.1";
  std::uint16_t port = 6379;
  std::size_t threads = 1;
  Io io = Io::automatic;
  Options heap = {.collector = CollectorKind::concurrent};
  std::optional<std::size_t> max_memory;  ///< Zero for no limit. By default half the heap.
  bool evicts = true;
  std::size_t max_clients = 10'000;
  std::size_t client_buffer = std::size_t{64} << 20;
  std::size_t all_buffers = std::size_t{512} << 20;
  std::string heap_snapshot{};  ///< Empty if HEAPSNAPSHOT is refused.
};

}  // namespace tessera::cache
