#pragma once

#include "runtime/collectors/collector.hpp"

namespace tessera::runtime {

/// Lets the program fill the heap: the baseline for measuring the others.
class NoCollector final : public Collector {
 public:
  explicit NoCollector(const HeapParts& heap) : Collector(heap) {
    heap.allocator.lift_budget();
    heap.space.service.expect(heap.space.geometry.frames);
  }

  bool make_room(MutatorThread& /*thread*/, std::size_t /*regions*/, os::FunctionRef<bool()> take,
                 Merging /*merging*/) override {
    return take();
  }
  void collect(MutatorThread& /*thread*/, Effort /*effort*/, std::string_view /*cause*/) override {}
  void start_collection(MutatorThread& /*thread*/, Generation /*generation*/,
                        std::string_view /*cause*/) override {}
};

}  // namespace tessera::runtime
