#pragma once

#include "runtime/memory/space.hpp"
#include "runtime/objects/unloading.hpp"
#include "runtime/threads/roots/root_table.hpp"
#include "runtime/threads/safepoints/safepoints.hpp"
#include "runtime/trace/pinning/pinning.hpp"
#include "runtime/trace/references/references.hpp"
#include "runtime/trace/remembered/remembered_sets.hpp"
#include "runtime/workers/gang.hpp"

namespace tessera::runtime {

/// What it takes to trace a heap in a pause.
struct TracedHeap {
  Space& space;
  Gang& gang;
  Safepoints& safepoints;
  RootTable& roots;
  Pinning& pinning;
  References& references;
  RememberedSets& remembered;
  TypeSurveys& types;

  /// In the pause that starts a trace of the whole heap.
  void begin_type_survey() const {
    types.begin();
    for (const MutatorThread* thread : safepoints.threads()) {
      if (thread->type_in_use != nullptr) keep_type(*thread->type_in_use);
    }
  }
};

}  // namespace tessera::runtime
