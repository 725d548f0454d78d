#include "tools/stress/ballast.hpp"

namespace tessera::stress {
namespace {

/// Four regions. Each allocation that fails costs several full collections.
constexpr std::size_t chunks_at_a_time = 32;
constexpr std::size_t painted_bytes = 64;

/// The end of a chunk, which only a whole copy brings along.
std::span<std::byte> tail(Ref<Bytes> chunk) { return std::span(*chunk).last(painted_bytes); }

}  // namespace

std::unique_lock<std::mutex> Ballast::lock(Mutator& mutator) {
  return mutator.blocking([&] { return std::unique_lock(mutex_); });
}

void Ballast::fill(Mutator& mutator, std::size_t most_bytes) {
  const auto held = lock(mutator);
  while (chunks_.size() < most_bytes / chunk_bytes_) {
    const Ref<Bytes> chunk = mutator.try_make_array<std::byte>(chunk_bytes_);
    if (!chunk) break;
    paint(tail(chunk), static_cast<Stamp>(chunks_.size()));
    chunks_.emplace_back(mutator, chunk);
  }
}

void Ballast::clear(Mutator& mutator) {
  const auto held = lock(mutator);
  shed(chunks_.size());
}

bool Ballast::make_room(Mutator& mutator, std::uint64_t seen) {
  const auto held = lock(mutator);
  if (sheddings_ != seen) return true;
  if (chunks_.empty()) return false;
  shed(chunks_at_a_time);
  return true;
}

void Ballast::shed(std::size_t chunks) {
  for (; chunks > 0 && !chunks_.empty(); --chunks, chunks_.pop_back()) {
    if (!is_painted(tail(chunks_.back()), static_cast<Stamp>(chunks_.size() - 1))) {
      throw Mismatch("an array made when memory was running out has changed");
    }
  }
  ++sheddings_;
}

}  // namespace tessera::stress
