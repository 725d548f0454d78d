#pragma once

#include <fmt/core.h>
#include <array>
#include <cstdio>
#include <string>

#include "bench/harness/measure.hpp"
#include "bench/native/graph.hpp"
#include "bench/native/handoff.hpp"
#include "bench/native/lru.hpp"
#include "bench/native/requests.hpp"
#include "bench/native/splay.hpp"
#include "bench/native/trees.hpp"
#include "bench/native/window.hpp"

namespace tessera::bench::native {

template <class W>
void run_copy(Copy& copy, std::uint32_t live) {
  W workload(live);
  copy.run(workload, [](const auto& wait) { wait(); });
}

/// The main function of a peer, which `tessera compare` starts. Prints one line of JSON.
/// Beyond what objects.hpp asks, Memory has `start(heap_bytes)` and `version()`.
template <class Memory>
int run_peer(int argc, char** argv) try {
  static constexpr std::array<void (*)(Copy&, std::uint32_t), workloads.size()> ports{
      run_copy<Trees<Memory>>,  run_copy<Window<Memory>>, run_copy<Lru<Memory>>,
      run_copy<Splay<Memory>>,  run_copy<Graph<Memory>>,  run_copy<Requests<Memory>>,
      run_copy<Handoff<Memory>>};

  const auto refuse = [] {
    std::fputs("expected WORKLOAD SCALE LIVE THREADS HEAP_BYTES, within bench's limits\n", stderr);
    return 2;
  };
  if (argc != 6) return refuse();
  const Plan plan{workload_index(argv[1]), std::stod(argv[2]), std::stoi(argv[3]),
                  std::stoi(argv[4])};
  if (!plan.within_limits()) return refuse();

  Memory::start(std::stoull(argv[5]));
  const Measurement result =
      measure(plan, {[&](Copy& copy) {
                [[maybe_unused]] const typename Memory::Thread attached{};
                ports[plan.workload](copy, static_cast<std::uint32_t>(plan.live));
              }});
  fmt::print(R"({{"workload":"{}","version":"{}","checksum":{},"seconds":{},"cpu_seconds":{},)"
             R"("step_p999_ms":{},"step_max_ms":{}}})"
             "\n",
             plan.spec().name, Memory::version(), result.checksum, result.wall.count(),
             result.cpu.count(), result.step_p999.count(), result.step_max.count());
  return 0;
} catch (const std::bad_alloc&) {
  std::fputs("out of memory\n", stderr);
  return 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

}  // namespace tessera::bench::native
