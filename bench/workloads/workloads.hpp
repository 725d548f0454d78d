// The workloads on Tessera, through the public API alone. bench/java/ defines the work.
#pragma once

#include <array>
#include <cstdint>
#include <tessera/tessera.hpp>

#include "bench/harness/measure.hpp"

namespace tessera::bench {

using Bytes = Array<std::uint8_t>;
template <class T>
using Refs = Array<Field<T>>;

struct Setting {
  Heap& heap;
  std::uint32_t live;
  bool on_one_thread = false;  ///< A workload that has a second thread does that work itself.
};

/// A workload with its thread's Mutator. It lives on that thread's stack, so its members can be
/// Refs.
class HeapWorkload : public Workload {
 protected:
  explicit HeapWorkload(Heap& heap) : m(heap) {}
  ~HeapWorkload() = default;

  Mutator m;

  template <class W>
  friend void run_workload(Copy& copy, const Setting& setting);
};

template <class W>
void run_workload(Copy& copy, const Setting& setting) {
  W workload(setting);
  copy.run(workload, [&](const auto& wait) { workload.m.blocking(wait); });
}

void run_trees(Copy& copy, const Setting& setting);
void run_window(Copy& copy, const Setting& setting);
void run_lru(Copy& copy, const Setting& setting);
void run_splay(Copy& copy, const Setting& setting);
void run_graph(Copy& copy, const Setting& setting);
void run_requests(Copy& copy, const Setting& setting);
void run_handoff(Copy& copy, const Setting& setting);
void run_bytecode(Copy& copy, const Setting& setting);
void run_ast(Copy& copy, const Setting& setting);
void run_maps(Copy& copy, const Setting& setting);
void run_document(Copy& copy, const Setting& setting);
void run_service(Copy& copy, const Setting& setting);

inline constexpr std::array<void (*)(Copy&, const Setting&), workloads.size()> heap_ports{
    run_trees,   run_window,   run_lru, run_splay, run_graph,    run_requests,
    run_handoff, run_bytecode, run_ast, run_maps,  run_document, run_service};

}  // namespace tessera::bench
