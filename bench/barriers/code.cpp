// Compiled once for each variant, with TESSERA_CODE as the name of that variant's table.
#include "bench/barriers/code.hpp"

#include <tessera/allocator.hpp>

// The workloads' classes are local to their sources.
#include "bench/workloads/ast.cpp"
#include "bench/workloads/bytecode.cpp"
#include "bench/workloads/document.cpp"
#include "bench/workloads/graph.cpp"
#include "bench/workloads/handoff.cpp"
#include "bench/workloads/lru.cpp"
#include "bench/workloads/maps.cpp"
#include "bench/workloads/requests.cpp"
#include "bench/workloads/service.cpp"
#include "bench/workloads/splay.cpp"
#include "bench/workloads/trees.cpp"
#include "bench/workloads/window.cpp"

namespace tessera::trial {
namespace {

/// A workload holds plain Refs, so off a stack it needs scanned memory.
/// `Tested` are the types that it tells apart with `as`.
template <class W, class... Tested>
struct Built : Scanned {
  explicit Built(Heap& heap) : workload({.heap = heap, .live = 1, .on_one_thread = true}) {}

  /// Each variant has types of its own, so it must take on those of the one that built the objects.
  void adopt_types() const {
    const std::array<barriers::TypeKey*, sizeof...(Tested)> own{&detail::type_key<Tested>...};
    for (std::size_t i = 0; i != own.size(); ++i) {
      own[i]->header = tested[i]->header;
      own[i]->bytes = tested[i]->bytes.load();
    }
  }

  W workload;
  std::array<const barriers::TypeKey*, sizeof...(Tested)> tested{
      &detail::registered_key<Tested>()...};
};

template <class W, class... Tested>
constexpr WorkloadCode code_of{
    [](Heap& heap) -> void* { return new Built<W, Tested...>(heap); },
    [](void* built, int first_step, int steps) {
      auto& whole = *static_cast<Built<W, Tested...>*>(built);
      whole.adopt_types();
      W& workload = whole.workload;
      for (int step = first_step; step < first_step + steps; ++step) workload.step(step);
      return workload.checksum();
    },
    [](void* built) { delete static_cast<Built<W, Tested...>*>(built); }};

}  // namespace

static_assert(Code().size() == bench::workloads.size());

const Code TESSERA_CODE{code_of<bench::Trees>,
                        code_of<bench::Window>,
                        code_of<bench::Lru>,
                        code_of<bench::Splay>,
                        code_of<bench::Graph>,
                        code_of<bench::Requests>,
                        code_of<bench::Handoff>,
                        code_of<bench::Bytecode>,
                        code_of<bench::Ast, bench::Pair, bench::Closure>,
                        code_of<bench::Maps>,
                        code_of<bench::Document>,
                        code_of<bench::Service>};

}  // namespace tessera::trial
