#include "runtime/trace/evacuation/free_runs.hpp"

namespace tessera::runtime {
namespace {

constexpr std::size_t link_offset = 2 * word_bytes;
/// A chain that has grown this long is handed in, so that each worker can have some.
constexpr std::size_t full_chain_bytes = 2 * most_run_bytes;
/// A gap this long packs objects of any size well enough.
constexpr std::size_t roomy_bytes = 4 * kib;

constexpr std::size_t most_prefetched_bytes = 8 * os::cache_line_bytes;

constexpr std::uint64_t bit_of(RunKind kind) { return std::uint64_t{1} << index(kind); }

}  // namespace

FreeRuns::Cache::~Cache() {
  for (; held_ != 0; held_ &= held_ - 1) {
    const auto kind = static_cast<RunKind>(std::countr_zero(held_));
    runs_.put(kind, chains_[index(kind)]);
  }
}

void FreeRuns::Cache::release(Interval dead, std::size_t neighbour_bytes) {
  for (; dead.bytes() > most_run_bytes; dead.begin += most_run_bytes)
    keep({dead.begin, dead.begin + most_run_bytes}, kind_of_length(most_run_bytes));
  const std::size_t bytes = dead.bytes();
  if (bytes < least_run_bytes) return fill_old(space_, dead, space_.colours.old);
  const bool suits_neighbours = neighbour_bytes != 0 && bytes < roomy_bytes &&
                                neighbour_bytes <= std::min(bytes, most_small_bytes);
  keep(dead, suits_neighbours            ? small_kind(neighbour_bytes)
             : bytes <= most_small_bytes ? small_kind(bytes)
                                         : kind_of_length(bytes));
}

void FreeRuns::Cache::keep(Interval run, RunKind kind) {
  RunChain& chain = chains_[index(kind)];
  if (chain.bytes >= full_chain_bytes) runs_.put(kind, std::exchange(chain, {}));
  fill_old(space_, run, space_.colours.old);
  store_word(address_of(run.begin) + link_offset, chain.first.raw());
  chain = {run.begin, chain.bytes + run.bytes()};
  held_ |= bit_of(kind);
}

std::optional<Interval> FreeRuns::Cache::take(std::uint64_t kinds) {
  // Relaxed: the lock decides who gets a chain.
  while (const auto found = kinds & (held_ | runs_.stocked_.load(std::memory_order_relaxed))) {
    const auto kind = static_cast<RunKind>(std::countr_zero(found));
    RunChain& chain = chains_[index(kind)];
    if (chain.bytes == 0 && (chain = runs_.take(kind)).bytes == 0) continue;
    const Address first = address_of(chain.first);
    TESSERA_ASSERT("runs-are-fillers", Header::of(first).type() == array_filler);
    const Interval run{chain.first, chain.first + link_offset + load_word(first + word_bytes)};
    chain = {Offset(load_word(first + link_offset)), chain.bytes - run.bytes()};
    held_ = chain.bytes != 0 ? held_ | bit_of(kind) : held_ & ~bit_of(kind);
    // The next run of the chain is likely to be about as long.
    const std::size_t ahead = std::min(run.bytes() + os::cache_line_bytes, most_prefetched_bytes);
    for (std::size_t line = 0; line < ahead; line += os::cache_line_bytes)
      __builtin_prefetch(memory_at(address_of(chain.first) + line), 1);
    return run;
  }
  return std::nullopt;
}

void FreeRuns::put(RunKind kind, RunChain chain) {
  const std::scoped_lock lock(mutex_);
  chains_[index(kind)].push_back(chain);
  stocked_ |= bit_of(kind);
  bytes_ += chain.bytes;
}

RunChain FreeRuns::take(RunKind kind) {
  const std::scoped_lock lock(mutex_);
  os::Vector<RunChain>& chains = chains_[index(kind)];
  if (chains.empty()) return {};
  const RunChain chain = chains.back();
  chains.pop_back();
  if (chains.empty()) stocked_ &= ~bit_of(kind);
  bytes_ -= chain.bytes;
  return chain;
}

void FreeRuns::mark_filled(Interval objects) {
  const RegionIndex at = space_.geometry.region(objects.begin);
  if (objects.bytes() == 0 || objects.begin >= space_.geometry.start(at) + space_[at].mark_top)
    return;
  const std::size_t marked = space_.live_map.mark_rest(objects);
  if (marked != objects.bytes()) met_bytes_ += objects.bytes() - marked;
  // Relaxed: a later pause reads it.
  std::atomic_ref(marked_bytes_[index(at)])
      .fetch_add(static_cast<std::uint32_t>(marked), std::memory_order_relaxed);
}

std::size_t FreeRuns::add_counts() {
  std::size_t total = met_bytes_;
  for (std::size_t at = 0; at < marked_bytes_.size(); ++at) {
    space_[static_cast<RegionIndex>(at)].live += marked_bytes_[at];
    total += marked_bytes_[at];
  }
  return total;
}

void FreeRuns::clear() {
  chains_ = {};
  stocked_ = 0;
  bytes_ = 0;
}

}  // namespace tessera::runtime
