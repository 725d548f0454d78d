#pragma once

#include "runtime/collectors/pacer.hpp"
#include "runtime/collectors/pausing_collector.hpp"
#include "runtime/collectors/regional/candidates.hpp"
#include "runtime/collectors/regional/cycle.hpp"
#include "runtime/collectors/regional/eden_gauge.hpp"
#include "runtime/collectors/regional/large_watch.hpp"
#include "runtime/collectors/regional/old_regions.hpp"
#include "runtime/collectors/regional/pause_spacing.hpp"
#include "runtime/trace/evacuation/evacuator.hpp"

namespace tessera::runtime {

class RegionalCollector final : public PausingCollector, private regional::Cycle::Owner {
 public:
  explicit RegionalCollector(const HeapParts& heap);

  [[nodiscard]] bool is_collecting(Generation generation) const override {
    return generation == Generation::old && cycle_.phase() != regional::Phase::idle;
  }
  std::size_t admit(MutatorThread& thread, RegionKind kind, std::size_t least,
                    std::size_t wanted) override;
  [[nodiscard]] Pretenurer* pretenurer() override {
    return pretenurer_.is_used() ? &pretenurer_ : nullptr;
  }
  void on_born_old(RegionIndex head) override { watch_.add(head); }
  void on_tracked_stores(std::size_t count) override;
  void keep_alive(std::span<Word> overwritten) override { cycle_.keep_alive(overwritten); }
  void stand_still(os::FunctionRef<void()> walk) override;
  [[nodiscard]] std::size_t standstill_allowance() const override;
  void on_pause() override;
  void help(MutatorThread& /*thread*/, GoOn go_on) override { cycle_.help(go_on); }
  void stop() override;

  // For tests.
  regional::Cycle& cycle() { return cycle_; }
  Evacuator& evacuator() { return evacuator_; }
  const FreeRuns& free_runs() const { return runs_; }
  Refinement& refinement() { return refinement_; }

 private:
  [[nodiscard]] std::size_t copy_reserve() const override { return copy_reserve_; }
  [[nodiscard]] double eden_spent() const override {
    const std::size_t eden = space_.geometry.bytes_of(std::max<std::size_t>(1, eden_regions_));
    return std::max(real(gauge_.bytes()) / real(eden), pretenurer_.spent());
  }
  void collect_in(Pause& pause, Effort effort, std::size_t wanted_regions) override;
  bool evacuate(Pause& pause);
  [[nodiscard]] FreeRuns* runs_to_fill() { return space_.topology.is_spread() ? nullptr : &runs_; }
  EvacuationPlan plan_young(regional::Work& work);
  bool evacuate_optional(Pause& pause);
  void consider_marking(Pause& pause);
  void collect_full(Pause& pause);
  std::size_t pace(MutatorThread& thread, std::size_t least, std::size_t wanted, double share);
  void size_eden(std::size_t wanted_regions);
  void set_headroom(std::size_t in_eden);
  void account_for(const Pause& pause);

  [[nodiscard]] os::Instant earliest_pause(regional::Phase phase) const override;
  void on_marked(std::size_t reclaimed, std::size_t refilled) override;
  void on_rebuilt() override;
  void after_cycle_pause(const Pause& pause) override;
  void before_mixed_phase() override;
  void collect_mixed(const Safepoints::Turn& turn) override {
    collect(turn, regional::Cycle::cause);
  }

  [[nodiscard]] double goal() const;
  [[nodiscard]] double target() const { return predictor_.target(goal()); }
  [[nodiscard]] double free_bytes() const;
  [[nodiscard]] double tolerated_garbage() const;
  [[nodiscard]] regional::Work fixed_work() const;
  [[nodiscard]] std::size_t workers_for(const regional::Work& work) const;

  Space& space_;
  Evacuator evacuator_;
  YoungPlanner planner_;
  regional::Predictor predictor_;
  regional::PauseSpacing spacing_;
  FreeRuns runs_;
  Pretenurer pretenurer_;
  regional::OldRegions old_;
  regional::LargeWatch watch_;
  regional::Candidates candidates_;

  // Running threads read these, which change only in pauses.
  double large_bytes_until_marking_ = 0;
  double promoted_share_ = 0;
  os::Instant cycle_start_;
  double cycle_seconds_ = 0;  ///< Expected.
  // What they have allocated in large objects since the last evacuation.
  std::atomic<std::size_t> large_young_bytes_{0};
  std::atomic<std::size_t> large_old_bytes_{0};
  std::atomic<std::size_t> wanted_old_bytes_{0};  ///< By the one that has asked for this pause.
  std::atomic<double> headroom_{0};               ///< What may yet become old.
  bool compacts_fully_ = false;  ///< The cycle is to free all that it can, however slowly.

  std::size_t copy_reserve_ = 0;
  std::size_t eden_regions_ = 0;
  std::size_t roots_ = 0;
  std::size_t weak_entries_ = 0;  ///< That the last evacuation left young.
  Rate cards_per_survivor_byte_;
  double fixed_seconds_ = 0;
  std::size_t young_at_cycle_start_ = 0;  ///< The bytes that survived that pause.
  bool put_off_candidates_ = false;
  os::Instant last_pause_end_ = os::Clock::now();
  os::Instant last_evacuation_ = last_pause_end_;
  os::Duration lost_before_{};    ///< To pacing, by the last evacuation.
  os::Duration helped_before_{};  ///< By the start of the cycle.

  Refinement refinement_;
  regional::EdenGauge gauge_;
  regional::Cycle cycle_;
  Pacer pacer_;
};

}  // namespace tessera::runtime
