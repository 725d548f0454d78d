#pragma once

#include <sched.h>

#include "os/thread.hpp"
#include "runtime/threads/safepoints/safepoints.hpp"
#include "tessera/options.hpp"

namespace tessera::runtime {

/// The scheduler lets a collector's thread keep a core that a mutator wants until its next timer
/// tick, which may be 4 ms away. So when there is no core to spare, that thread gives way between
/// short pieces of work. The program then does more of the work itself, in the pacer's slices.
class YieldPolicy {
 public:
  YieldPolicy(const Options& options, const Safepoints& safepoints)
      : safepoints_(safepoints),
        cpus_(options.gc_cpus.empty() ? os::CpuSet::of_this_thread().size() : SIZE_MAX) {}

  [[nodiscard]] bool is_due() const { return safepoints_.attached() >= cpus_; }
  static void give_way() { ::sched_yield(); }

 private:
  const Safepoints& safepoints_;
  std::size_t cpus_;
};

}  // namespace tessera::runtime
