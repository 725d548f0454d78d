#pragma once

#include "runtime/collectors/parallel/card_finder.hpp"
#include "runtime/collectors/parallel/sizing.hpp"
#include "runtime/collectors/pausing_collector.hpp"
#include "runtime/collectors/young_planner.hpp"
#include "runtime/policy/capacity.hpp"
#include "runtime/trace/evacuation/evacuator.hpp"

namespace tessera::runtime {

class ParallelCollector final : public PausingCollector {
 public:
  explicit ParallelCollector(const HeapParts& heap);

  void on_pause() override;
  Word heal(MutatorThread& thread, Word* slot, Word value) override;

 private:
  [[nodiscard]] std::size_t copy_reserve() const override { return copy_reserve_; }
  [[nodiscard]] double eden_spent() const override;
  void collect_in(Pause& pause, Effort effort, std::size_t wanted_regions) override;
  bool collect_young(Pause& pause);
  void collect_full(Pause& pause, Effort effort);
  void size_generations(std::size_t wanted_regions);
  [[nodiscard]] parallel::Snapshot snapshot(std::size_t wanted_regions) const;

  Space& space_;
  Evacuator evacuator_;
  YoungPlanner planner_;
  Capacity capacity_;
  parallel::CardFinder card_finder_;

  /// So that no big collection is planned with nothing known of survival.
  std::size_t eden_limit_;
  Average promotion_;
  std::size_t cards_ = 0;
  std::size_t old_after_full_ = 0;
  std::size_t used_after_collection_ = 0;
  std::size_t allocated_since_full_ = 0;
  os::Instant last_end_ = os::Clock::now();
  std::size_t young_eden_ = 0;  ///< In regions, or zero if a full collection is due.
  std::size_t copy_reserve_ = 0;
};

}  // namespace tessera::runtime
