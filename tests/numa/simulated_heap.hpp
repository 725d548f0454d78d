#pragma once

#include <memory>

#include "runtime/api/open_heaps.hpp"
#include "runtime/api/runtime.hpp"

namespace tessera::test {

/// Makes a heap, and builds its runtime again on `machine`.
inline std::unique_ptr<Heap> simulated_heap(const Options& options, const numa::Machine& machine) {
  auto heap = std::make_unique<Heap>(Options::parse("heap=1M,collector=none"));
  [&]() noexcept {
    runtime::Runtime* const runtime = &runtime::Runtime::of(*heap);
    runtime->watch.stop();
    close_to_threads(*runtime);
    std::destroy_at(runtime);
    open_to_threads(*std::construct_at(runtime, options, numa::Topology(machine)));
  }();
  return heap;
}

}  // namespace tessera::test
