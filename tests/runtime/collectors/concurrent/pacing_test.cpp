// When mutators work or wait for the collector.
#include <sys/eventfd.h>
#include <unistd.h>
#include <chrono>
#include <thread>
#include <vector>

#include "tests/runtime/collectors/concurrent/held_cycles.hpp"

namespace tessera::test {
namespace {

using Clock = std::chrono::steady_clock;

/// In bytes a second: what the pacer allows when there is no room left.
constexpr double slowest_rate = 8 * kib / 150e-6;

os::Duration held_back(const HeldCycles& held) {
  return runtime::held_back_of(held.heap.statistics().delays);
}

TESSERA_GENERATION_SUITE(Helping);

TEST_P(Helping, HelpForDoesAllOfAHeldStepsWorkAndIsNotCountedAsPacing) {
  HeldCycles held;
  const auto& cycles = held.collector.cycles();
  const Local<Table> table(held.m, make_sparse(held.m, GetParam()));
  held.start(GetParam(), Step::marking);
  if (GetParam() == Generation::old) held.m.collect(Collection::young);  // That seeds it.
  for (const Step step : {Step::marking, Step::relocating}) {
    held.go_to(step);
    const auto paced = held.heap.statistics().paced;
    EXPECT_TRUE(cycles.has_work(GetParam()));
    EXPECT_TRUE(held.m.help_for(std::chrono::nanoseconds(0)));
    EXPECT_TRUE(cycles.has_work(GetParam()));
    EXPECT_FALSE(held.m.help_for(std::chrono::hours(1)));
    EXPECT_FALSE(cycles.has_work(GetParam()));
    EXPECT_TRUE(cycles.can_advance(GetParam()));
    EXPECT_EQ(held.heap.statistics().paced, paced);
  }
  held.finish();
  EXPECT_TRUE(is_whole(table));
}

TEST_P(Helping, HelpUntilEndsAtItsDeadlineOrItsDescriptorOrTheEndOfTheWork) {
  HeldCycles held;
  const auto& cycles = held.collector.cycles();
  const Local<Table> table(held.m, make_sparse(held.m, GetParam()));
  held.start(GetParam(), Step::relocating);
  const int event = ::eventfd(1, 0);
  EXPECT_EQ(held.m.help_until(Clock::now()), Helped::deadline);
  EXPECT_EQ(held.m.help_until(Clock::time_point::max(), event), Helped::readable);
  EXPECT_TRUE(cycles.has_work(GetParam()));
  eventfd_t count = 0;
  EXPECT_EQ(::eventfd_read(event, &count), 0);
  EXPECT_EQ(held.m.help_until(Clock::time_point::max(), event), Helped::out_of_work);
  EXPECT_FALSE(cycles.has_work(GetParam()));
  ::close(event);
  held.finish();
  EXPECT_TRUE(is_whole(table));
}

TEST(LongArrays, AreMarkedAndPromotedInSlices) {
  constexpr std::size_t length = 60'000;  // Nearly half a region, so not large.
  HeldCycles held("region=1M,tenuring=0");
  const Local<Table> first(held.m, held.m.make_array<AtomicField<Node>>(length));
  const Local<Table> second(held.m, held.m.make_array<AtomicField<Node>>(length));
  const Ref<Node> node = held.m.make<Node>(nullptr, 7U);
  second[length - 1].store(node);
  const auto chances_to_stop = [&] {
    std::size_t chances = 0;
    held.collector.help(*runtime::MutatorThread::current(), [&] { return ++chances != 0; });
    return chances;
  };
  held.start(Generation::young, Step::marking);
  EXPECT_GT(chances_to_stop(), 2 * length / 1024);
  held.go_to(Step::relocating);
  EXPECT_GT(chances_to_stop(), 2 * length / 4096);
  held.finish();
  held.m.collect();
  EXPECT_EQ(second[length - 1].load()->value, 7U);
}

TEST(Delays, BarriersAreCounted) {
  constexpr std::size_t length = 100'000;
  HeldCycles held("verify=off");
  const Local<Node> list(held.m, make_list(held.m, length));
  held.start(Generation::young, Step::marking);
  const auto before = held.heap.statistics().delays.barriers;
  for (int round = 0; round < 10; ++round) {
    for (Ref<Node> node = list; node; node = node->next) node->next = Ref<Node>(node->next);
  }
  EXPECT_GT(held.heap.statistics().delays.barriers, before);
  held.finish();
  EXPECT_TRUE(is_list(list, length));
}

TEST(Pacing, SlowsAThreadToACrawlAtTheSoftLimit) {
  HeldCycles held("heap=256M,soft-heap=8M,region=1M,young=auto,verify=off");
  held.start(Generation::young, Step::marking);
  const auto start = Clock::now();
  for (std::size_t made = 0; made < 16 * mib; made += 64 * kib) held.m.make_array<char>(64 * kib);
  EXPECT_GT(os::seconds(Clock::now() - start), 7 * mib / slowest_rate);
  held.finish();
}

/// However slow the machine is, the threads can only take longer.
TEST(Pacing, ACrowdCannotRunAwayFromACycleThatIsLate) {
  constexpr std::size_t threads = 32;
  constexpr std::size_t allowed = 96 * mib;  // The capacity and its overrun, with some to spare.
  HeldCycles held("heap=1G,region=1M,young=auto,verify=off");
  held.start(Generation::young, Step::marking);
  const auto start = Clock::now();
  held.m.blocking([&] {
    std::vector<std::jthread> crowd(threads);
    for (std::jthread& thread : crowd) {
      thread = std::jthread([&] {
        Mutator own(held.heap);
        for (std::size_t made = 0; made < (allowed + 8 * mib) / threads; made += 64 * kib)
          own.make_array<char>(64 * kib);
      });
    }
  });
  EXPECT_GT(os::seconds(Clock::now() - start), 8 * mib / slowest_rate);
  EXPECT_GT(held.heap.statistics().delays.pacing.count(), 0);
  held.finish();
}

TEST(Pacing, AThreadThatOutrunsACycleHelpsUnlessItHasOptedOut) {
  for (const bool is_paced : {true, false}) {
    HeldCycles held("heap=512M,young=500M,region=1M");
    const Local<Node> list(held.m, make_list(held.m, 100));
    held.start(Generation::young, Step::marking);
    const auto frames = held.take_frames(10);  // Less than the director keeps for relocation.
    const auto before = held_back(held);

    held.m.set_paced(is_paced);
    EXPECT_TRUE(held.m.try_make_array<char>(8 * mib));
    EXPECT_EQ(held_back(held) > before, is_paced);
    EXPECT_EQ(held.collector.cycles().has_work(Generation::young), !is_paced);
    held.give_back(frames);
    held.finish();
    EXPECT_TRUE(is_list(list, 100));
  }
}

TEST(Pacing, AThreadThatHasOptedOutWaitsWhenMemoryIsGone) {
  HeldCycles held("heap=2M,young=2M");
  held.m.set_paced(false);
  const Local<Node> list(held.m, make_list(held.m, 100));
  for (int i = 0; i < 8; ++i) EXPECT_TRUE(held.m.try_make_array<char>(1536 * kib));
  EXPECT_GT(held_back(held).count(), 0);
  EXPECT_TRUE(is_list(list, 100));
}

}  // namespace
}  // namespace tessera::test
