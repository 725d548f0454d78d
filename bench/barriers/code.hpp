// The workloads, as one variant compiled them.
#pragma once

#include <array>
#include <cstdint>

#include "tessera/heap.hpp"

namespace tessera::trial {

/// Barriers do not change the layout of anything, so one variant's code can run the steps of a
/// workload that another's has built.
struct WorkloadCode {
  void* (*build)(Heap& heap);
  /// Returns the checksum so far.
  std::int64_t (*run)(void* workload, int first_step, int steps);
  void (*destroy)(void* workload);
};

/// In the order of bench::workloads.
using Code = std::array<WorkloadCode, 12>;

extern const Code none_code, card_code, satb_code, load_code, all_code, poll_page_code,
    poll_flag_code, counted_code, poll_counted_code;

}  // namespace tessera::trial
