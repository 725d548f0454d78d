#pragma once

#include <memory>
#include <tessera/tessera.hpp>

#include "bench/barriers/code.hpp"
#include "bench/barriers/variants.hpp"
#include "os/function_ref.hpp"

namespace tessera::trial {

/// A workload in a heap of its own, which stays correct whichever variant's code runs the steps.
/// A round is the steps between two collections. Rigs end in the reverse order of their making.
class Rig {
 public:
  /// Builds the live set and makes it old. `options.young` is what a round will allocate.
  Rig(std::size_t workload, State state, const Options& options);

  /// Runs a first round, and returns how many steps that took.
  int calibrate();

  /// Collects, and then calls `steps`. Throws if a collection has to interrupt that.
  void round(os::FunctionRef<void()> steps);

  /// Runs steps, in a round.
  void run(std::string_view build, int steps);

  /// In a round: gives the barriers the masks for an idle heap, or for one that is marking.
  void set_marking(bool is_marking);

  [[nodiscard]] std::int64_t checksum() const { return checksum_; }

 private:
  void collect(Mutator& m);
  void flip(Mutator& m);

  const std::size_t workload_;
  const State state_;
  const std::size_t round_bytes_;
  Heap heap_;
  std::unique_ptr<void, void (*)(void*)> built_;
  std::size_t live_bytes_ = 0;
  int next_step_ = 0;
  std::int64_t checksum_ = 0;
};

}  // namespace tessera::trial
