#pragma once

#include "runtime/collectors/regional/policy.hpp"
#include "runtime/collectors/regional/predictor.hpp"
#include "runtime/events/events.hpp"
#include "runtime/trace/evacuation/plan.hpp"
#include "runtime/trace/remembered/remembered_sets.hpp"

namespace tessera::runtime::regional {

/// The old regions that a cycle has chosen to evacuate, best first. Only in pauses, or for the
/// holder of the turn to read.
class Candidates {
 public:
  Candidates(const Space& space, RememberedSets& sets, const Predictor& predictor, Events& events)
      : space_(space), sets_(sets), predictor_(predictor), events_(events) {}

  /// At remark: chooses among the old regions, and starts their remembered sets.
  void choose(const CycleBalance& balance);
  /// At cleanup, when the sets say what each will really cost: orders them anew, and drops those
  /// that would take longer than `goal`, or all if no more than `tolerated` garbage is left.
  void settle(double goal, double tolerated);
  void drop_all();

  struct Budget {
    double seconds;
    double bytes;  ///< To copy into.
    bool at_least_one;
  };
  /// Moves the best candidates that fit into `plan`, and adds what they cost to `work`.
  void take(Budget budget, EvacuationPlan& plan, Work& work);

  [[nodiscard]] bool empty() const { return regions_.empty(); }
  [[nodiscard]] double seconds() const;
  /// The live bytes of the candidates that would be evacuated in `seconds`.
  [[nodiscard]] double live_within(double seconds) const;

 private:
  [[nodiscard]] double cost(double live, double slots) const {
    return predictor_.predict({.regions = 1, .slots = slots, .old_bytes_copied = live});
  }

  void report(const Candidate& candidate, SetVerdict verdict) const {
    events_.on_judged({verdict, index(candidate.region), static_cast<std::size_t>(candidate.live)});
  }

  const Space& space_;
  RememberedSets& sets_;
  const Predictor& predictor_;
  Events& events_;
  os::Vector<Candidate> regions_;
  double longest_ = 0;                  ///< A candidate that would take longer is dropped.
  Rate slots_per_live_byte_{1.0 / 48};  ///< At first, one for each small object.
};

}  // namespace tessera::runtime::regional
