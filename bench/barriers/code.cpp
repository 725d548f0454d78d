// Compiled once for each variant, with TESSERA_CODE as the name of that variant's table.
#include "bench/barriers/code.hpp"

#include <tessera/allocator.hpp>

// The workloads' classes are local to their sources.
#include "bench/workloads/graph.cpp"
#include "bench/workloads/handoff.cpp"
#include "bench/workloads/lru.cpp"
#include "bench/workloads/requests.cpp"
#include "bench/workloads/splay.cpp"
#include "bench/workloads/trees.cpp"
#include "bench/workloads/window.cpp"

namespace tessera::trial {
namespace {

/// A workload holds plain Refs, so off a stack it needs scanned memory.
template <class W>
struct Built : Scanned {
  explicit Built(Heap& heap) : workload({.heap = heap, .live = 1, .on_one_thread = true}) {}
  W workload;
};

template <class W>
constexpr WorkloadCode code_of{[](Heap& heap) -> void* { return new Built<W>(heap); },
                               [](void* built, int first_step, int steps) {
                                 W& workload = static_cast<Built<W>*>(built)->workload;
                                 for (int step = first_step; step < first_step + steps; ++step)
                                   workload.step(step);
                                 return workload.checksum();
                               },
                               [](void* built) { delete static_cast<Built<W>*>(built); }};

}  // namespace

static_assert(Code().size() == bench::workloads.size());

const Code TESSERA_CODE{code_of<bench::Trees>,  code_of<bench::Window>, code_of<bench::Lru>,
                        code_of<bench::Splay>,  code_of<bench::Graph>,  code_of<bench::Requests>,
                        code_of<bench::Handoff>};

}  // namespace tessera::trial
