#pragma once

#include <chrono>
#include <deque>

#include "bench/cache/buffer.hpp"
#include "bench/cache/config.hpp"
#include "bench/cache/keyspace.hpp"
#include "bench/cache/parser.hpp"
#include "bench/cache/snapshots.hpp"

namespace tessera::cache {

/// Written by one thread, and read by any.
class Counter {
 public:
  void operator++() noexcept { value_.store(get() + 1, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const noexcept {
    return value_.load(std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint64_t> value_{0};
};

struct alignas(64) Counters {
  Counter commands;
  Counter hits;
  Counter misses;
  Counter overflows;
};

/// What the server's threads share.
struct State {
  explicit State(const Config& given)
      : config(given),
        heap(config.heap),
        keyspace([&] {
          Mutator m(heap);
          return Keyspace(m, config.max_memory.value_or(heap.options().heap / 2), config.evicts);
        }()),
        buffers{config.client_buffer, config.all_buffers},
        counters(config.threads) {}

  Config config;  ///< Once the server has started, with the port that it really has.
  Heap heap;
  Keyspace keyspace;
  BufferLimits buffers;
  std::deque<Counters> counters;  ///< For each thread.
  std::atomic<std::size_t> clients{0};
  std::atomic<std::uint64_t> last_client_id{0};
  std::atomic<bool> uses_epoll{false};
  Counter accepted;
  Counter rejected;
  const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  Snapshots snapshots{heap, config.heap_snapshot};
};

/// What a thread serves its connections with.
struct Worker {
  Worker(State& shared, std::size_t index)
      : state(shared), counters(shared.counters[index]), m(shared.heap) {}

  /// Gives up the room that a request of very many words took.
  void forget_long_request() {
    constexpr std::size_t most_kept = 4096;
    if (std::max(request.words.capacity(), keys.capacity()) <= most_kept) return;
    request = Request();
    keys = std::vector<HashedText>();
  }

  State& state;
  Counters& counters;
  Mutator m;
  Request request;
  std::vector<HashedText> keys;
  std::minstd_rand random{std::random_device()()};
};

}  // namespace tessera::cache
