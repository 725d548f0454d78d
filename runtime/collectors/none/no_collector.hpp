#pragma once

#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/pause.hpp"
#include "runtime/objects/object.hpp"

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
  [[nodiscard]] std::size_t standstill_allowance() const override { return SIZE_MAX; }

  /// No object dies, so only the types that have had none here can go.
  void survey_types(MutatorThread& thread, Effort /*effort*/) override {
    observe(thread, types_cause, [&](Pause& pause) {
      pause.name_as("census");
      heap_.begin_type_survey();
      heap_.space.for_each_region([&](RegionIndex at, const Region& region) {
        const Address from = heap_.space.address_of(heap_.space.geometry.start(at));
        for_each_object(from, from + region.used,
                        [](const Object& object) { keep_type(*object.type); });
      });
      heap_.types.end();
    });
  }
};

}  // namespace tessera::runtime
