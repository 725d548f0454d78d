#pragma once

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <string>

#include "bench/harness/measure.hpp"
#include "bench/harness/resident.hpp"
#include "bench/native/ast.hpp"
#include "bench/native/bytecode.hpp"
#include "bench/native/document.hpp"
#include "bench/native/graph.hpp"
#include "bench/native/handoff.hpp"
#include "bench/native/lru.hpp"
#include "bench/native/maps.hpp"
#include "bench/native/pages.hpp"
#include "bench/native/requests.hpp"
#include "bench/native/service.hpp"
#include "bench/native/splay.hpp"
#include "bench/native/trees.hpp"
#include "bench/native/window.hpp"

namespace tessera::bench::native {

/// What collections have cost.
struct Collecting {
  /// Of the threads that set them off.
  Seconds cpu{};
  Milliseconds paused{};
};

inline void* or_throw(void* address) {
  return address != nullptr ? address : throw std::bad_alloc();
}

/// Destroys the workload only if it fails, so that no peer spends time on freeing its live set.
template <class W>
void run_copy(Copy& copy, std::uint32_t live) {
  alignas(W) std::array<std::byte, sizeof(W)> storage;
  W* const workload = new (storage.data()) W(live);
  try {
    copy.run(*workload, [](const auto& wait) { wait(); });
  } catch (...) {
    std::destroy_at(workload);
    throw;
  }
}

/// The main function of a peer, which `tessera compare` starts. Prints one line of JSON.
/// Beyond what objects.hpp asks, Memory has `version()`. A collector also has `collecting()`, and
/// `start(heap_bytes)`, where zero leaves the heap's size to it.
template <class Memory>
int run_peer(int argc, char** argv) try {
  static constexpr std::array<void (*)(Copy&, std::uint32_t), workloads.size()> ports{
      run_copy<Trees<Memory>>,   run_copy<Window<Memory>>,   run_copy<Lru<Memory>>,
      run_copy<Splay<Memory>>,   run_copy<Graph<Memory>>,    run_copy<Requests<Memory>>,
      run_copy<Handoff<Memory>>, run_copy<Bytecode<Memory>>, run_copy<Ast<Memory>>,
      run_copy<Maps<Memory>>,    run_copy<Document<Memory>>, run_copy<Service<Memory>>};

  const auto refuse = [] {
    std::fputs("expected WORKLOAD SCALE LIVE THREADS HEAP_BYTES, within bench's limits\n", stderr);
    return 2;
  };
  if (argc != 6) return refuse();
  const Plan plan{workload_index(argv[1]), std::stod(argv[2]), std::stoi(argv[3]),
                  std::stoi(argv[4])};
  if (!plan.within_limits()) return refuse();

  [[maybe_unused]] const std::size_t heap_bytes = std::stoull(argv[5]);
  Port port{[&](Copy& copy) {
    [[maybe_unused]] const typename Memory::Thread attached{};
    ports[plan.workload](copy, static_cast<std::uint32_t>(plan.live));
  }};
  Collecting before;
  Collecting after;
  // In a process with one thread, glibc's malloc and std::shared_ptr use no atomic instructions.
  port.uses_calling_thread = !collected<Memory>;
  if constexpr (collected<Memory>) {
    Memory::start(heap_bytes);
    port.timing_starts = [&] { before = Memory::collecting(); };
    port.timing_ends = [&] { after = Memory::collecting(); };
  }
  const Measurement result = measure(plan, port);

  const Seconds mutator = std::max(Seconds(), result.workload_cpu - (after.cpu - before.cpu));
  const auto if_collected = [](auto time) {
    return collected<Memory> ? fmt::format("{}", time.count()) : "null";
  };
  fmt::print(R"({{"workload":"{}","version":"{}","checksum":{},"seconds":{},"cpu_seconds":{},)"
             R"("mutator_cpu_seconds":{},"collector_cpu_seconds":{},"pause_total_ms":{},)"
             R"("step_p999_ms":{},"step_max_ms":{},"peak_rss_mib":{}}})"
             "\n",
             plan.spec().name, Memory::version(), result.checksum, result.wall.count(),
             result.cpu.count(), if_collected(mutator), if_collected(result.cpu - mutator),
             if_collected(after.paused - before.paused), result.step_p999.count(),
             result.step_max.count(), peak_resident_bytes() >> 20);
  return 0;
} catch (const std::bad_alloc&) {
  std::fputs("out of memory\n", stderr);
  return 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

}  // namespace tessera::bench::native
