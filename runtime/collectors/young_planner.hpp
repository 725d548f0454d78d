#pragma once

#include "runtime/memory/space.hpp"
#include "runtime/policy/rates.hpp"
#include "runtime/policy/tenuring.hpp"
#include "runtime/trace/evacuation/plan.hpp"
#include "runtime/trace/pinning/pinning.hpp"

namespace tessera::runtime {

/// The regions to keep free for forecast copies.
inline std::size_t regions_to_copy(const Geometry& geometry, double young_bytes,
                                   double old_bytes = 0) {
  constexpr double margin = 1.2;  // Young survival may be this far over its forecast.
  return geometry.regions_for(static_cast<std::size_t>(margin * young_bytes + old_bytes)) + 2;
}

/// Decides, from what survived before, which young regions to copy and which to keep in place, and
/// when objects are promoted.
class YoungPlanner {
 public:
  YoungPlanner(const Space& space, unsigned max_tenuring);

  /// What an evacuation is expected to find alive.
  struct Forecast {
    double copied_bytes = 0;
    double kept_bytes = 0;
    double excess_bytes = 0;    ///< By which the copies may well exceed the forecast.
    double retained_bytes = 0;  ///< The copies, and the whole of the regions that are kept.

    Forecast& operator+=(const Forecast& other) {
      copied_bytes += other.copied_bytes;
      kept_bytes += other.kept_bytes;
      excess_bytes += other.excess_bytes;
      retained_bytes += other.retained_bytes;
      return *this;
    }
    [[nodiscard]] std::size_t traced_bytes() const {
      return static_cast<std::size_t>(copied_bytes + kept_bytes);
    }
  };

  /// For the eden region that has `recency` others after it, and for a whole eden.
  [[nodiscard]] Forecast forecast_region(std::size_t recency, std::size_t used) const;
  [[nodiscard]] Forecast forecast_eden(std::size_t regions) const;

  /// For the survivors of the last evacuation.
  [[nodiscard]] Forecast forecast_survivors(const Space& space) const;

  /// Dense regions are copied all the same if their objects are on average smaller than this.
  void copy_objects_under(double bytes) { copied_under_ = bytes; }

  /// Says what share of the allocation for the next collection has been pretenured. That would have
  /// survived, so such an eden tells nothing of a usual one, which may come again at any time.
  void expect_pretenured(double share) { pretenured_share_ = share; }

  /// Starts a plan with every young region. Survivors should fit in `survivor_bytes`.
  EvacuationPlan plan(const Space& space, const Pinning& pinning, std::size_t survivor_bytes,
                      Forecast& forecast) const;

  void learn(const EvacuationPlan& plan, const EvacuationResult& result);
  /// Whether most of what survives a collection also survives the next.
  [[nodiscard]] bool survivors_live_on() const;
  /// Has survivors promoted at once, until a sample of them shows that they die.
  void expect_long_lives() {
    tenuring_.longevity.expect_all();
    kept_.expect_all();
  }

 private:
  [[nodiscard]] Forecast forecast(double live_share) const;
  [[nodiscard]] double survivor_share(const Region& region) const;

  Geometry geometry_;
  bool keeps_dense_;  ///< Only copying can send the objects of one region to different nodes.
  double copied_under_ = 0;
  double pretenured_share_ = 0;
  Rate object_bytes_;  ///< Of a survivor.
  SurvivalCurve eden_;
  Tenuring tenuring_;
  /// Whole regions of survivors, such as the contents of a queue, often fare quite differently from
  /// the scattered ones that are copied.
  Longevity kept_;
  std::size_t collections_ = 0;
};

}  // namespace tessera::runtime
