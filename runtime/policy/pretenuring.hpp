// Which types live so long that their objects had best be born old.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "os/metadata.hpp"

namespace tessera::runtime {

/// Goes by samples of young objects. A pretenured object keeps whatever it refers to alive, dead or
/// not, so samples are fair only while nothing is pretenured. So it pretenures in stints, which
/// grow for as long as the *probe* between two of them finds a type to go on with.
template <class Type>
class Pretenuring {
 public:
  struct Sample {
    Type type;
    bool has_survived;
  };

  /// Ends a young collection. It `pays` if survivors go on living.
  void learn(std::span<const Sample> samples, bool pays) {
    if (!is_probing()) {
      if (--collections_left_ == 0 || !pays) chosen_.clear();
      return;
    }
    for (Count& count : counts_) count = {count.type, count.all * kept, count.survived * kept, 0};
    std::erase_if(counts_, [](const Count& count) { return count.all < kept; });
    for (const Sample& sample : samples) {
      auto count = std::ranges::lower_bound(counts_, sample.type, {}, &Count::type);
      if (count == counts_.end() || count->type != sample.type)
        count = counts_.insert(count, {sample.type, 0, 0, 0});
      count->all += 1;
      count->fresh += 1;
      count->survived += sample.has_survived ? 1 : 0;
    }
    for (const Count& count : counts_) {
      const bool is_known = count.all >= least_samples && count.fresh >= count.all / 4;
      if (pays && is_known && count.survived >= least_share * count.all)
        chosen_.push_back(count.type);
    }
    stint_ = chosen_.empty() ? 0 : std::clamp(2 * stint_, shortest_stint, longest_stint);
    collections_left_ = stint_;
  }

  /// Until the next collection, in ascending order.
  [[nodiscard]] std::span<const Type> chosen() const { return chosen_; }
  [[nodiscard]] bool is_probing() const { return chosen_.empty(); }

 private:
  struct Count {
    Type type;
    double all;
    double survived;
    double fresh;  ///< The samples that are from the last probe.
  };

  static constexpr double least_share = 0.9;  ///< An old object's death costs several copies.
  static constexpr double least_samples = 16;
  static constexpr double kept = 0.5;  ///< Of the weight of earlier samples, at each probe.
  // In collections. A program that changes its ways is noticed within one stint.
  static constexpr unsigned shortest_stint = 2;
  static constexpr unsigned longest_stint = 16;

  os::Vector<Count> counts_;  ///< By type.
  os::Vector<Type> chosen_;
  unsigned stint_ = 0;
  unsigned collections_left_ = 0;
};

}  // namespace tessera::runtime
