// The arithmetic and the output of `tessera barriers`, on made-up observations.
#include <cmath>
#include <random>

#include "tests/tools/run_tessera.hpp"
#include "tools/barriers/render.hpp"

namespace tessera::costs {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Estimates, ATrimmedMeanIgnoresAnInterruption) {
  // Winsorised, these are 3 3 3 4 5 6 7 8 8 8, and t is 2.571 with five degrees of freedom.
  const Estimate estimate = trimmed_mean({1, 2, 3, 4, 5, 6, 7, 8, 9, 1e9});
  EXPECT_DOUBLE_EQ(estimate.mean, 5.5);
  EXPECT_NEAR(estimate.margin, 2.571 * std::sqrt(42.5 / 30), 1e-9);
}

TEST(Estimates, NineteenIntervalsInTwentyHoldTheTruth) {
  std::mt19937 random(1);
  std::normal_distribution noise;
  for (const std::size_t rounds : {6U, 15U, 200U}) {
    int held = 0;
    for (int i = 0; i < 2000; ++i) {
      std::vector<double> samples(rounds);
      for (double& sample : samples) sample = noise(random);
      const auto [mean, margin] = trimmed_mean(samples);
      held += std::abs(mean) <= margin ? 1 : 0;
    }
    EXPECT_NEAR(held, 1900, 50) << rounds;
  }
}

Results made_up_results() {
  Results results{.events = {"cycles", "llc-misses", "instructions"}, .notes = {"<no PMU>"}};
  for (const auto& [workload, ratio] : {std::pair("<a>", 1.0), {"b", 1.21}}) {
    Observations seen;
    for (int round = 0; round < 6; ++round) {
      seen["none"].nanoseconds[round] = 100 << round;  // The machine slows down.
      seen["card"].nanoseconds[round] = ratio * (100 << round);
    }
    seen["none"].rates = seen["card"].rates = {{}, {2.5, true}, {7}};
    seen["card"].paths = {100, 0, 3, 4, 0, 2, 1, 0};
    for (const BarrierCost& cost : costs_of(workload, seen)) results.barriers.push_back(cost);
  }
  for (const BarrierCost& mean : geometric_means(results.barriers))
    results.barriers.push_back(mean);
  return results;
}

TEST(Costs, AreComparedRoundByRoundAndAveragedGeometrically) {
  const Results results = made_up_results();
  const BarrierCost& card = results.barriers.at(3);
  EXPECT_NEAR(as_percent(card.log_ratio).mean, 21, 1e-9);
  EXPECT_NEAR(as_percent(card.log_ratio).margin, 0, 1e-9);
  EXPECT_EQ(card.fast_paths, 3) << "card has no load barrier, and no poll";
  EXPECT_EQ(card.medium_paths, 4);
  EXPECT_NEAR(as_percent(results.barriers.back().log_ratio).mean, 10, 1e-9);
  EXPECT_DOUBLE_EQ(mean_of(std::vector<Estimate>{{1, 3}, {2, 4}}).margin, 2.5);
}

TEST(Costs, WhatWasScaledIsMarkedAndWhatIsUnavailableIsNeverZero) {
  const Results results = made_up_results();
  EXPECT_THAT(
      render_json_lines(results),
      HasSubstr(R"("cycles":null,"llc_misses":2.5,"instructions":7.0,"scaled":"llc_misses")"));
  EXPECT_THAT(render_tables(results), testing::ContainsRegex("n/a +~2.5 +7.0\n"));
}

TEST(Costs, ThePageShowsNamesAsText) {
  const std::string page = render_page(made_up_results());
  EXPECT_THAT(page, HasSubstr("data-bars=\"{"));
  EXPECT_THAT(page, HasSubstr("&lt;no PMU&gt;"));
  EXPECT_THAT(page, Not(HasSubstr("<a>")));
}

}  // namespace
}  // namespace tessera::costs
