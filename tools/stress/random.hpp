#pragma once

#include <cstddef>
#include <cstdint>
#include <random>

namespace tessera::stress {

/// The standard fixes its engines but not its distributions, so a seed replays anywhere only if
/// the numbers are drawn like this.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t next() { return engine_(); }
  std::size_t below(std::size_t bound) { return next() % bound; }
  std::size_t between(std::size_t least, std::size_t most) {
    return least + below(most - least + 1);
  }
  bool one_in(std::size_t chances) { return below(chances) == 0; }
  auto& among(auto& items) { return items[below(items.size())]; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tessera::stress
