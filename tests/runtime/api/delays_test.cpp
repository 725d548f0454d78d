// The time that threads lose, the time that they give, and what crowds of them cost.
#include <latch>
#include <set>
#include <vector>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

using Clock = std::chrono::steady_clock;

TESSERA_COLLECTOR_SUITE(LostTime);

TEST_P(LostTime, HasEachMomentOnce) {
  Heap heap(options());
  const auto start = Clock::now();
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 10'000));
  make_garbage(m, 128 * mib);
  const Statistics seen = heap.statistics();
  const auto elapsed = Clock::now() - start;
  const Delays& lost = seen.delays;
  EXPECT_EQ(seen.paced, lost.pacing + lost.helping + lost.waiting + lost.committing +
                            lost.barriers + lost.safepoints);
  EXPECT_GT(lost.safepoints.count(), 0);
  EXPECT_LT(seen.pause_total + seen.paced - lost.barriers, elapsed);
}

TEST_P(LostTime, IncludesTheCommitOfALargeObject) {
  Heap heap(options("heap=64M"));
  Mutator m(heap);
  const auto before = heap.statistics().delays.committing;
  EXPECT_EQ(m.make_array<char>(16 * mib)->size(), 16 * mib);
  // No machine commits a terabyte a second.
  EXPECT_GT(heap.statistics().delays.committing - before, std::chrono::microseconds(16));
}

TEST(IdleTime, BringsForwardAPauseThatIsNearlyDueAndFits) {
  for (const std::string collector : {"regional", "parallel"}) {
    SCOPED_TRACE(collector);
    Heap heap(Options::parse("heap=64M,region=1M,young=8M,collector=" + collector));
    Mutator m(heap);
    make_garbage(m, 2 * mib);
    EXPECT_EQ(m.help_until(Clock::time_point::max()), Helped::out_of_work);
    make_garbage(m, 9 * mib / 2);
    m.help_until(Clock::now() + std::chrono::microseconds(100));
    EXPECT_EQ(heap.statistics().pauses, 0U);
    EXPECT_EQ(m.help_until(Clock::time_point::max()), Helped::out_of_work);
    EXPECT_EQ(heap.statistics().young_collections, 1U);
  }
}

TEST(Crowds, CommitLittleWhenAllRunOutAtOnce) {
  constexpr std::ptrdiff_t count = 48;
  Heap heap(Options::parse("collector=parallel,heap=256M"));
  std::latch attached(count);
  {
    std::vector<std::jthread> threads(count);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        Mutator m(heap);
        m.blocking([&] { attached.arrive_and_wait(); });
        m.make<Node>();
      });
    }
  }
  EXPECT_LE(heap.statistics().committed_bytes, 24 * mib);
}

TESSERA_COLLECTOR_SUITE(IdleThreads);

TEST_P(IdleThreads, KeepWhatTheyPinInFewRegions) {
  constexpr std::size_t sleepers = 66;
  constexpr std::size_t late = 12;
  constexpr std::size_t region_bytes = mib;
  Heap heap(options("heap=64M,region=1M,young=32M,verify=on,uncommit-delay=1h"));
  Mutator m(heap);
  std::latch ended(1);
  std::atomic<std::size_t> started = 0;
  std::vector<std::uintptr_t> places(sleepers + late);
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < places.size(); ++i) {
    threads.emplace_back([&, i] {
      Mutator own(heap);
      const Ref<Node> node = own.make<Node>(nullptr, i);
      places[i] = reinterpret_cast<std::uintptr_t>(&node->value) / region_bytes;
      ++started;
      own.blocking([&] { ended.wait(); });
      EXPECT_EQ(node->value, i);
    });
    m.blocking([&] { EXPECT_TRUE(eventually([&] { return started > i; })); });
    if (i >= sleepers) make_garbage(m, region_bytes);
  }
  EXPECT_LE(std::set(places.begin() + sleepers, places.end()).size(), 3U);
  m.collect(Collection::young);
  m.collect();
  ended.count_down();
  m.blocking([&] { threads.clear(); });
}

}  // namespace
}  // namespace tessera::test
