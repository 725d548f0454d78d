#include "runtime/collectors/regional/eden_gauge.hpp"

namespace tessera::runtime::regional {

double EdenGauge::new_cards() const {
  const double young = real(bytes_.load());
  const double old = real(pretenured_.load());
  const double unswept = young + old - real(refinement_.swept_until());
  if (lists_slots_ || unswept <= 0) return 0;
  const double per_byte = cards_per_byte_[tracking_ ? 1 : 0].get();
  return (young * per_byte + old * cards_per_pretenured_byte_.get()) * unswept / (young + old);
}

double EdenGauge::dirty_cards() const {
  return new_cards() + (refinement_.swept_until() == 0 ? real(cards_left_) : 0);
}

bool EdenGauge::is_spent() const {
  const std::size_t bytes = bytes_;
  constexpr double least_eden = 1.0 / 8;  // In regions, so that the program always gets on.
  return bytes + pretenured_ >= share_of(space_.geometry.region_bytes(), least_eden) &&
         costs_.is_spent(real(bytes), new_cards(), real(sets_.young_slots()), real(weak_entries_));
}

void EdenGauge::on_progress(std::size_t total_bytes) {
  if (!refinement_.is_idle() || sets_.young_is_full()) return;
  const std::size_t threads =
      refinement_threads(dirty_cards(), costs_.per_card, target_, cards_a_second_.get(),
                         seconds_per_swept_card_.get());
  // Stores that come with no allocation escape the estimate, so look now and then in any case.
  const os::Instant now = os::Clock::now();
  if (threads == 0 && now < next_look_.load()) return;
  next_look_ = now + look_interval();
  refinement_.request(std::max<std::size_t>(threads, 1), total_bytes);
}

std::size_t EdenGauge::set(const Predictor& predictor, const YoungPlanner& planner,
                           const Work& fixed, double target, std::size_t most_regions) {
  const std::size_t region_bytes = space_.geometry.region_bytes();
  target_ = target;
  tracking_ = sets_.any_tracked();
  costs_.region_bytes = real(region_bytes);
  costs_.per_card = predictor.predict({.cards = 1});
  costs_.per_slot = predictor.predict({.slots = 1});
  costs_.per_weak_entry = predictor.predict({.weak_entries = 1});
  const Work unavoidable{
      .rounds = 1, .roots = fixed.roots, .old_bytes_swept = fixed.old_bytes_swept};
  costs_.allowance =
      eden_allowance(target, predictor.predict(fixed), predictor.predict(unavoidable));
  os::Vector<double>& totals = costs_.by_regions;
  totals.assign(1, 0);
  do {
    const auto expected = planner.forecast_region(totals.size() - 1, region_bytes);
    totals.push_back(
        totals.back() +
        predictor.predict({.regions = 1,
                           .young_bytes_copied = expected.copied_bytes + expected.excess_bytes,
                           .young_bytes_kept = expected.kept_bytes}));
  } while (totals.size() <= std::min(most_regions, growth_limit_) &&
           totals.back() < costs_.allowance);
  return totals.size() - 1;
}

void EdenGauge::on_evacuated(const EvacuationResult& result, double seconds) {
  const Refinement::Totals swept = refinement_.restart();
  const std::size_t bytes = bytes_.exchange(0);
  const std::size_t pretenured = pretenured_.exchange(0);
  weak_entries_ = 0;
  const std::size_t cards = result.cards + swept.cards;
  const double fresh = real(cards - std::min(cards, cards_left_));
  if (!lists_slots_) {
    Rate& young = cards_per_byte_[tracking_ ? 1 : 0];
    if (pretenured > bytes) {
      cards_per_pretenured_byte_.add(std::max(0.0, fresh - young.get() * real(bytes)),
                                     real(pretenured));
    } else {
      young.add(fresh, real(bytes));
      if (cards_per_byte_.back().get() < cards_per_byte_.front().get())
        cards_per_byte_.back().add(2 * fresh, real(bytes));
      // Until that has been measured, pretenuring is taken to save few cards.
      if (!cards_per_pretenured_byte_.is_measured())
        cards_per_pretenured_byte_ = Rate(young.get() / 2);
    }
    cards_a_second_.add(fresh, seconds);
  }

  lists_slots_ = listing_.choose({real(cards), real(result.slots_on_cards + swept.slots),
                                  real(result.cards) * costs_.per_card},
                                 seconds);
  seconds_per_swept_card_.add(os::seconds(swept.time), real(swept.cards));
  cards_left_ = result.cards_left;
  next_look_ = os::Clock::now() + look_interval();
  constexpr double decay = 1.0 / 8;  // For each pause, so one short eden does not undo the limit.
  growth_limit_ = std::max({std::size_t{2}, growth_limit_ - share_of(growth_limit_, decay),
                            2 * space_.geometry.regions_for(bytes + pretenured)});
}

void EdenGauge::on_compacted() {
  refinement_.restart();
  bytes_ = pretenured_ = weak_entries_ = 0;
  cards_left_ = 0;
}

}  // namespace tessera::runtime::regional
