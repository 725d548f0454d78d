#include "tools/report/statistics.hpp"

#include <gtest/gtest.h>
#include <algorithm>
#include <numeric>
#include <random>

namespace tessera::report {
namespace {

TEST(ReportStatistics, PercentilesAreByNearestRank) {
  Distribution lengths;
  for (int ms = 1000; ms >= 1; --ms) lengths.add(ms + 0.001);
  EXPECT_DOUBLE_EQ(lengths.percentile(50), 500.001);
  EXPECT_DOUBLE_EQ(lengths.percentile(99.9), 999.001);
  EXPECT_DOUBLE_EQ(lengths.percentile(100), 1000.001);
}

TEST(ReportStatistics, ManyDistinctPausesKeepFourDigits) {
  Distribution lengths;
  for (int microseconds = 1; microseconds <= 246'912; ++microseconds)
    lengths.add(microseconds / 1e3);
  EXPECT_DOUBLE_EQ(lengths.percentile(50), 123.4);
}

TEST(ReportStatistics, UtilisationMatchesTryingEveryWindow) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto window = static_cast<int>(1 + random() % 100);
    MinimumUtilisation utilisation(window);
    std::vector<int> paused;  // One entry a millisecond.
    while (paused.size() < 500) {
      paused.insert(paused.end(), random() % 40, 0);
      const auto ms = 1 + random() % 12;
      paused.insert(paused.end(), ms, 1);
      utilisation.add(static_cast<double>(paused.size()), static_cast<double>(ms));
    }
    int worst = 0;
    for (auto at = paused.begin(); paused.end() - at >= window; ++at) {
      worst = std::max(worst, std::accumulate(at, at + window, 0));
    }
    ASSERT_NEAR(utilisation.percent(), 100 - 100.0 * worst / window, 1e-9) << "seed " << seed;
  }
}

TEST(ReportStatistics, PausesWithOneStampAddUp) {
  MinimumUtilisation utilisation(1);
  utilisation.add(5, 0.2);
  utilisation.add(5, 0.3);
  EXPECT_NEAR(utilisation.percent(), 50, 1e-9);
}

TEST(ReportStatistics, ALongSeriesShrinksAndKeepsItsSpike) {
  Series series;
  for (int i = 0; i < 100'000; ++i) series.add({i / 10.0, i == 77'777 ? 900.0 : i % 7});
  const std::vector<Point> points = series.points();
  EXPECT_LE(points.size(), 2 * Series::most_stretches);
  EXPECT_TRUE(std::ranges::is_sorted(points, {}, &Point::x));
  EXPECT_DOUBLE_EQ(std::ranges::max(points, {}, &Point::y).x, 7777.7);
}

TEST(ReportStatistics, NamesPastTheLimitShareAnEntry) {
  Named<int> counts;
  for (int i = 0; i < 1000; ++i) ++counts[std::to_string(i)];
  EXPECT_EQ(counts["(other)"], 800);
}

}  // namespace
}  // namespace tessera::report
