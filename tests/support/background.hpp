#pragma once

#include <tessera/tessera.hpp>

#include "runtime/api/runtime.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {

/// Returns when the collector's own threads have begun any cycle that is due, and have ended it.
/// Until one of them gets a CPU, a program can allocate as much as the heap holds. So a test of
/// when cycles start, or of what they bound, allocates a little at a time and calls this between.
inline void await_collector(Heap& heap, Mutator& m) {
  runtime::Collector& collector = *runtime::Runtime::of(heap).collector;
  m.blocking([&] {
    if (heap.options().collector == CollectorKind::concurrent) {
      // The director is consulted after the first, and the second comes between cycles.
      for (int i = 0; i < 2; ++i) collector.stand_still([] {});
    }
    EXPECT_TRUE(eventually([&] { return !collector.is_collecting(runtime::Generation::old); }));
  });
}

}  // namespace tessera::test
