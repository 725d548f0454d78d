// The policies that are pure functions. These tests hold them to their rules, not to their tuning.
#include "runtime/collectors/regional/policy.hpp"

#include <vector>

#include "runtime/collectors/regional/pause_spacing.hpp"
#include "runtime/collectors/regional/predictor.hpp"
#include "runtime/policy/old_generation.hpp"
#include "runtime/trace/remembered/slot_set.hpp"
#include "tests/support/property.hpp"

namespace tessera::runtime::regional {
namespace {

/// An amount up to `most`, in which every order of magnitude down to a millionth is as likely.
double amount(double most) { return most * std::pow(10.0, -real(pick(0, 600)) / 100); }

RC_GTEST_PROP(Rate, LiesAmongItsSamplesAndFollowsTheLatest, ()) {
  Rate rate(5);
  RC_ASSERT(rate.get() == 5);
  for (std::size_t samples = pick(1, 20); samples > 0; --samples) {
    const double per = amount(1e6);
    rate.add(real(pick(10, 20)) * per, per);
    RC_ASSERT(rate.get() > 9.99 && rate.get() < 20.01);
  }
  for (int i = 0; i < 200; ++i) rate.add(3e6, 1e6);
  RC_ASSERT(std::abs(rate.get() - 3) < 0.01);
}

Occupancy any_occupancy() {
  const double capacity = 1e6 + amount(1e11);
  return {capacity, capacity * real(pick(0, 99)) / 100, amount(1e10), amount(10), amount(1e9)};
}

RC_GTEST_PROP(MarkingThreshold, LiesBetweenWhatTheLastCycleLeftAndTheCapacity, ()) {
  const Occupancy heap = any_occupancy();
  RC_ASSERT(marking_threshold(heap) > heap.old_after_cycle);
  RC_ASSERT(marking_threshold(heap) < heap.capacity);
}

RC_GTEST_PROP(MarkingThreshold, NeverRisesWithFasterPromotionOrSlowerMarking, ()) {
  const Occupancy heap = any_occupancy();
  for (double Occupancy::*const input :
       {&Occupancy::promotion_rate, &Occupancy::cycle_seconds, &Occupancy::next_promotion}) {
    Occupancy harder = heap;
    harder.*input *= 2;
    RC_ASSERT(marking_threshold(harder) <= marking_threshold(heap));
  }
}

RC_GTEST_PROP(MarkingThreshold, LeavesRoomForWhatIsPromotedDuringTheCycle, ()) {
  Occupancy heap = any_occupancy();
  const double growth = (heap.capacity - heap.old_after_cycle) * real(pick(1, 25)) / 100;
  heap.next_promotion = 0;
  heap.promotion_rate = growth / heap.cycle_seconds;
  RC_ASSERT(marking_threshold(heap) + growth <= heap.capacity);
}

constexpr double one_region = 1 << 20;

os::Vector<Candidate> any_regions() {
  os::Vector<Candidate> regions;
  for (std::size_t i = pick(0, 40); i > 0; --i) {
    const double live = real(pick(8, 1 << 20));
    regions.push_back({static_cast<RegionIndex>(i), live, one_region - live, 1e-6 + amount(1e-2)});
  }
  return regions;
}

double total(const os::Vector<Candidate>& regions, double Candidate::*part) {
  double sum = 0;
  for (const Candidate& each : regions) sum += each.*part;
  return sum;
}

bool is_sparse(const Candidate& each) { return each.live <= live_threshold * one_region; }

RC_GTEST_PROP(Candidates, AreTheMostEfficientSparseRegionsWithinTheLimits, ()) {
  const os::Vector<Candidate> all = any_regions();
  const CycleBalance balance{amount(1), amount(1e8), amount(1e8), amount(1e7)};
  const double most_live = real(pick(0, 20)) * one_region;
  os::Vector<Candidate> chosen = all;
  std::size_t judged = 0;
  std::size_t rebuilt = 0;
  choose_candidates(chosen, balance, most_live, [&](const Candidate& each, SetVerdict verdict) {
    ++judged;
    rebuilt += verdict == SetVerdict::needed || verdict == SetVerdict::pays ? 1 : 0;
    RC_ASSERT((verdict == SetVerdict::too_full) != is_sparse(each));
  });
  RC_ASSERT(judged == all.size());
  RC_ASSERT(rebuilt == chosen.size());
  if (chosen.empty()) return;

  RC_ASSERT(std::ranges::all_of(chosen, is_sparse));
  RC_ASSERT(std::ranges::is_sorted(chosen, std::greater(), &Candidate::efficiency));
  RC_ASSERT(total(chosen, &Candidate::live) <= most_live);
  RC_ASSERT(total(chosen, &Candidate::garbage) > balance.tolerated);
  for (const Candidate& each : all) {
    if (is_sparse(each) && each.efficiency() > chosen.back().efficiency())
      RC_ASSERT(std::ranges::count(chosen, each.region, &Candidate::region) == 1);
  }
}

RC_GTEST_PROP(Candidates, YieldWhatIsNeededHoweverSlowly, ()) {
  os::Vector<Candidate> regions = any_regions();
  std::erase_if(regions, [](const Candidate& each) { return !is_sparse(each); });
  const double reclaimed = amount(1e9);
  const double wanted = total(regions, &Candidate::garbage) * real(pick(0, 99)) / 100;
  choose_candidates(regions, {0, reclaimed, reclaimed + wanted, 0}, 1e12,
                    [](const Candidate&, SetVerdict) {});
  RC_ASSERT(total(regions, &Candidate::garbage) >= wanted - 1);
}

TEST(Candidates, ThatCanBeFilledAgainAreTakenIfNeededOrIfTheyHoldMostOfTheGarbage) {
  const auto chosen = [](double reclaimed, double needed) {
    os::Vector<Candidate> regions{{RegionIndex{0}, one_region / 2, one_region / 2, 1e-5},
                                  {RegionIndex{1}, 8, one_region - 8, 1e-6},
                                  {RegionIndex{2}, 8, one_region - 8, 2e-6}};
    choose_candidates(regions, {1, reclaimed, reclaimed + needed, 0, true}, 1e12,
                      [](const Candidate&, SetVerdict) {});
    return regions.size();
  };
  EXPECT_EQ(chosen(0, 0), 2U);
  EXPECT_EQ(chosen(5 * one_region, 0), 0U);
  EXPECT_EQ(chosen(5 * one_region, 1), 2U);
  EXPECT_EQ(chosen(5 * one_region, 2 * one_region), 3U);
}

TEST(Candidates, LeaveOutWhatIsNeitherNeededNorCheap) {
  os::Vector<Candidate> regions{{RegionIndex{0}, one_region / 2, one_region / 2, 1},
                                {RegionIndex{1}, 8, one_region - 8, 1e-6}};
  std::array<SetVerdict, 2> verdicts{};
  choose_candidates(regions, {1e-3, 10 * one_region, 0, 0}, 1e12,
                    [&](const Candidate& each, SetVerdict verdict) {
                      verdicts.at(index(each.region)) = verdict;
                    });
  EXPECT_EQ(verdicts, (std::array{SetVerdict::does_not_pay, SetVerdict::pays}));
  ASSERT_EQ(regions.size(), 1U);
  EXPECT_EQ(regions.front().region, RegionIndex{1});
}

RC_GTEST_PROP(EdenCosts, OnceSpentStaySpentAndAreSpentAtTheLargestEden, ()) {
  EdenCosts costs{{0}, one_region, amount(1e-6), amount(1e-7), amount(1e-1)};
  for (std::size_t i = pick(1, 10); i > 0; --i)
    costs.by_regions.push_back(costs.by_regions.back() + amount(1e-2));
  RC_ASSERT(!costs.is_spent(0, 0, 0));
  RC_ASSERT(costs.is_spent(costs.most_bytes(), 0, 0));
  RC_ASSERT(costs.is_spent(0, 2 * costs.allowance / costs.per_card, 0));
  RC_ASSERT(costs.is_spent(0, 0, 2 * costs.allowance / costs.per_slot));
  const double cards = amount(1e5);
  bool spent = false;
  for (std::size_t step = 0; step <= 64; ++step) {
    const bool now = costs.is_spent(costs.most_bytes() * real(step) / 64, cards, 0);
    RC_ASSERT(now || !spent);
    spent = now;
  }
}

RC_GTEST_PROP(EdenAllowance, IsNeverNothingAndKeepsATargetThatIsWithinReach, ()) {
  const double target = amount(1);
  RC_ASSERT(eden_allowance(target, amount(10), 0) > 0);
  const double fixed = amount(target / 2);
  RC_ASSERT(fixed + eden_allowance(target, fixed, fixed) <= target * 1.000001);
}

RC_GTEST_PROP(RefinementThreads, RestWithoutCardsAndKeepUpWhenThePauseIsAtRisk, ()) {
  const double per_card = amount(1e-6);
  const double target = amount(1);
  const double rate = amount(1e8);
  const double sweep = amount(1e-6);
  RC_ASSERT(refinement_threads(0, per_card, target, rate, sweep) == 0U);
  const std::size_t threads = refinement_threads(target / per_card, per_card, target, rate, sweep);
  RC_ASSERT(threads >= 1U);
  RC_ASSERT(real(threads) / sweep >= rate);
}

RC_GTEST_PROP(Pace, MakesTheHeadroomOutlastTheCycleEvenIfThatIsOverdue, ()) {
  const double expected = amount(10);
  const double elapsed = amount(100);
  const double left = seconds_left(expected, elapsed);
  RC_ASSERT(left > 0 && left >= expected - elapsed);
  const double headroom = 1 + amount(1e10);
  RC_ASSERT(pace(headroom, left) * headroom >= left * 0.999999);
  RC_ASSERT(std::isfinite(pace(0, left)) && pace(-headroom, left) >= pace(headroom, left));
}

RC_GTEST_PROP(PauseSpacing, GivesTheFirstMomentThatLeavesTheProgramHalfOfTheTime, ()) {
  const auto ticks = [](std::size_t count) { return os::Duration(static_cast<long>(count)); };
  constexpr std::size_t goal = 100;
  PauseSpacing spacing(ticks(goal));
  std::vector<bool> paused(2 * goal);
  const auto fits = [&](std::size_t start, std::size_t length) {
    std::size_t sum = length;
    for (std::size_t t = start + length - 2 * goal; t < paused.size(); ++t) sum += paused[t];
    return sum <= goal;
  };
  for (std::size_t pauses = pick(1, 30); pauses > 0; --pauses) {
    const std::size_t now = paused.size() + pick(0, goal / 2);
    const std::size_t length = pick(1, goal);
    const os::Instant earliest = spacing.earliest(os::Instant(ticks(now)), ticks(length));
    std::size_t start = now;
    while (!fits(start, length)) ++start;
    RC_ASSERT(earliest == os::Instant(ticks(start)));
    if (pick(0, 2) == 0) start = now;  // A young pause does not wait.
    spacing.record(os::Instant(ticks(start)), os::Instant(ticks(start + length)));
    paused.resize(start, false);
    paused.resize(start + length, true);
  }
}

Work any_work() {
  return {.rounds = 1,
          .roots = amount(1e5),
          .regions = amount(100),
          .cards = amount(1e5),
          .slots = amount(1e6),
          .young_bytes_copied = amount(1e8),
          .old_bytes_copied = amount(1e8)};
}

RC_GTEST_PROP(Predictor, MovesTowardsEachMeasurementAndSettlesOnASteadyOne, ()) {
  Predictor predictor;
  const Work work = any_work();
  const double seconds = predictor.predict(work) * std::pow(2.0, real(pick(0, 60)) / 10 - 3);
  const auto error = [&] { return std::abs(std::log(predictor.predict(work) / seconds)); };
  for (int i = 0; i < 60; ++i) {
    const double before = error();
    predictor.learn(work, seconds);
    RC_ASSERT(error() <= before + 1e-9);
  }
  RC_ASSERT(error() < 0.02);
}

TEST(Predictor, TellsCostsApartAsTheMixOfWorkVaries) {
  Predictor predictor;
  const double per_card = 4 * predictor.predict({.cards = 1});
  const double per_byte = predictor.predict({.young_bytes_copied = 1}) / 4;
  for (std::size_t i = 0; i < 500; ++i) {
    const double share = real(i % 5) / 4;
    predictor.learn(
        {.cards = share * 1e-2 / per_card, .young_bytes_copied = (1 - share) * 1e-2 / per_byte},
        1e-2);
  }
  EXPECT_NEAR(predictor.predict({.cards = 1}) / per_card, 1, 0.05);
  EXPECT_NEAR(predictor.predict({.young_bytes_copied = 1}) / per_byte, 1, 0.05);
}

RC_GTEST_PROP(Predictor, SurvivesWildMeasurementsAndAimsBelowTheGoal, ()) {
  Predictor predictor;
  for (std::size_t pauses = pick(1, 50); pauses > 0; --pauses) {
    const Work work = any_work();
    const double seconds = pick(0, 5) == 0 ? 0 : amount(1e3);
    predictor.judge(predictor.predict(work), seconds, 1e-2);
    predictor.learn(work, seconds);
    RC_ASSERT(std::isnormal(predictor.predict(work)) && predictor.predict(work) > 0);
    RC_ASSERT(predictor.target(1e-2) > 0 && predictor.target(1e-2) <= 1e-2);
  }
}

TEST(Predictor, AimsLowerAfterItsForecastsHaveFallenShort) {
  Predictor good;
  Predictor bad;
  for (int i = 0; i < 50; ++i) {
    good.judge(5e-3, 5e-3, 1e-2);
    bad.judge(5e-3, i % 2 == 0 ? 15e-3 : 5e-3, 1e-2);
  }
  EXPECT_LT(bad.target(1e-2), good.target(1e-2));
}

RC_GTEST_PROP(SlotSet, GivesBackEachSlotWithItsEpoch, ()) {
  SlotSet set;
  std::vector<std::pair<Word, Epoch>> added;
  std::size_t bytes = 0;
  for (std::size_t runs = pick(0, 12); runs > 0; --runs) {
    const auto epoch = static_cast<Epoch>(pick(0, 1) == 0 ? pick(0, 2) : (1 << 23) - 1);
    // Some runs cross from one window of offsets to the next, up to the last of the largest view.
    Word slot = pick(1, 256) * 16 * gib - pick(1, 600) * word_bytes;
    for (std::size_t count = pick(1, 600); count > 0 && slot < 4096 * gib; --count) {
      bytes += set.add(Offset(slot), epoch);
      added.emplace_back(std::exchange(slot, slot + word_bytes), epoch);
    }
  }
  std::vector<std::pair<Word, Epoch>> found;
  for (const auto& chunk : set.chunks())
    chunk->for_each([&](Offset slot, Epoch epoch) { found.emplace_back(slot.raw(), epoch); });
  RC_ASSERT(std::ranges::equal(found, added));
  RC_ASSERT(set.slots() == added.size());
  RC_ASSERT(set.bytes() == bytes);
  RC_ASSERT(bytes <= 5 * added.size() + 2 * sizeof(SlotSet::Chunk));
}

}  // namespace
}  // namespace tessera::runtime::regional
