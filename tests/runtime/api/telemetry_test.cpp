// Statistics and events.
#include <algorithm>
#include <atomic>
#include <latch>
#include <stdexcept>
#include <vector>

#include "tests/support/background.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Listeners);

template <class Action>
std::vector<Event> events_of(Heap& heap, Action action) {
  std::vector<Event> events;
  {
    const Heap::Subscription subscription =
        heap.listen([&](const Event& event) { events.push_back(event); });
    Mutator m(heap);
    action(m);
  }
  return events;
}

std::vector<Event> pauses_among(std::vector<Event> events) {
  std::erase_if(events, [](const Event& event) { return event.kind != Event::Kind::pause; });
  return events;
}

/// Leaves the first collection to the collector's rules, and never to a full heap.
void allocate_until_a_pause(Heap& heap, Mutator& m) {
  while (heap.statistics().pauses == 0) {
    make_garbage(m, 64 * kib);
    await_collector(heap, m);
  }
}

/// What a collector calls things.
struct Words {
  std::string_view young;  ///< A pause that each young collection has once.
  std::string_view full;   ///< One that each full collection has once.
  std::string_view last_of_full;
  std::string_view marking;
  std::string_view first_cause;
};

constexpr Words words_of(bool is_concurrent) {
  return is_concurrent
             ? Words{"young mark start", "mark start", "old relocate start", "old mark", "warm-up"}
             : Words{"young", "full", "full", "mark", "allocation"};
}

TEST_P(Listeners, StatisticsCountWhatHappened) {
  constexpr std::size_t length = 10'000;
  constexpr std::size_t live = length * node_bytes;
  Heap heap(precise("heap=64M,young=8M,tenuring=0"));
  EXPECT_EQ(heap.statistics().allocated_bytes, 0U);
  EXPECT_EQ(heap.statistics().max_bytes, 64 * mib);
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, length));
  make_garbage(m, 4 * mib);
  const Statistics before = heap.statistics();
  EXPECT_EQ(before.pauses, 0U);
  EXPECT_GE(before.allocated_bytes, 4 * mib + live);
  EXPECT_LE(before.allocated_bytes, before.used_bytes);

  m.collect(Collection::young);
  const Statistics young = heap.statistics();
  EXPECT_EQ(young.young_collections, 1U);
  EXPECT_EQ(young.full_collections, 0U);
  EXPECT_GE(young.promoted_bytes, live);
  EXPECT_LT(young.copied_bytes, 2 * live);

  m.collect();
  const Statistics full = heap.statistics();
  EXPECT_EQ(full.full_collections, 1U);
  EXPECT_GE(full.pauses, 2U);
  EXPECT_EQ(full.live_bytes, live);
  EXPECT_LT(full.used_bytes, before.used_bytes);
  EXPECT_LE(full.used_bytes, full.committed_bytes);
  EXPECT_LE(full.huge_page_bytes, heap.statistics().committed_bytes);
  EXPECT_GT(full.pause_total, full.pause_max);
  EXPECT_GE(static_cast<std::int64_t>(full.pauses) * full.pause_max, full.pause_total);
}

TEST_P(Listeners, EveryPauseComesAfterItsPhasesAndSpansThem) {
  const Words words = words_of(is_concurrent());
  Heap heap(precise());
  const std::vector<Event> events = events_of(heap, [&](Mutator& m) {
    const Local<Node> list(m, make_list(m, 1000));
    allocate_until_a_pause(heap, m);
    make_garbage(m, 32 * mib);
    m.collect(Collection::young);
    m.collect();
  });

  std::vector<Event> phases;
  for (const Event& event : events) {
    EXPECT_FALSE(event.name.empty());
    if (event.kind == Event::Kind::phase) phases.push_back(event);
    if (event.kind != Event::Kind::pause) continue;
    EXPECT_EQ(phases.empty(), is_concurrent()) << event.name;
    auto earliest = event.start + event.time_to_stop;
    for (const Event& phase : std::exchange(phases, {})) {
      EXPECT_EQ(phase.id, event.id);
      EXPECT_GE(phase.start, earliest) << phase.name;
      earliest = phase.start + phase.duration;
    }
    EXPECT_LE(earliest, event.start + event.duration);
    EXPECT_LE(event.used_after, event.committed);
  }
  EXPECT_TRUE(phases.empty());
  EXPECT_NE(std::ranges::find(events, words.marking, &Event::name), events.end());

  const std::vector<Event> pauses = pauses_among(events);
  ASSERT_GE(pauses.size(), 3U);
  EXPECT_EQ(pauses.front().cause, words.first_cause);
  EXPECT_EQ(pauses.front().used_after < pauses.front().used_before, !is_concurrent());
  EXPECT_EQ(pauses.back().name, words.last_of_full);
  EXPECT_EQ(pauses.back().cause, "explicit");
  std::chrono::nanoseconds total{};
  for (const Event& pause : pauses) total += pause.duration;
  EXPECT_EQ(heap.statistics().pauses, pauses.size());
  EXPECT_EQ(heap.statistics().pause_total, total);
}

TEST_P(Listeners, AListenerHearsOnlyWhatHappensWhileItIsSubscribed) {
  const Words words = words_of(is_concurrent());
  Heap heap(options());
  Mutator(heap).collect();
  const auto pauses =
      pauses_among(events_of(heap, [](Mutator& m) { m.collect(Collection::young); }));
  EXPECT_EQ(std::ranges::count(pauses, words.young, &Event::name), 1);
  EXPECT_EQ(std::ranges::count(pauses, words.full, &Event::name), 0);
  EXPECT_THROW(static_cast<void>(heap.listen(nullptr)), std::invalid_argument);
}

TEST_P(Listeners, AStuckListenerHoldsUpNoCollection) {
  const Words words = words_of(is_concurrent());
  Heap heap(options());
  std::latch released(1);
  std::atomic<int> pauses = 0;
  {
    const Heap::Subscription subscription = heap.listen([&](const Event& event) {
      released.wait();
      pauses += event.kind == Event::Kind::pause && event.name == words.full ? 1 : 0;
    });
    Mutator m(heap);
    for (int i = 0; i < 10; ++i) m.collect();
    released.count_down();
  }
  EXPECT_EQ(pauses, 10);
  EXPECT_EQ(heap.statistics().dropped_events, 0U);
}

TEST_P(Listeners, StatisticsDoNotWaitForAPause) {
  Heap heap(precise());  // Or a signal could stop this thread in one of its sleeps.
  Mutator m(heap);
  std::thread other([&] { Mutator(heap).collect(); });
  // The pause cannot end, since this thread does not poll.
  EXPECT_TRUE(eventually([] { return barriers::current_block()->flags != 0; }));
  EXPECT_EQ(heap.statistics().pauses, 0U);
  m.blocking([&] { other.join(); });
  EXPECT_EQ(heap.statistics().full_collections, 1U);
}

TEST_P(Listeners, ExplicitCollectionCanBeTurnedOff) {
  const Words words = words_of(is_concurrent());
  Heap heap(options("explicit-gc=off"));
  const auto pauses = pauses_among(events_of(heap, [&](Mutator& m) {
    m.collect();
    m.collect(Collection::young);
    EXPECT_EQ(heap.statistics().pauses, 0U);
    allocate_until_a_pause(heap, m);
  }));
  ASSERT_FALSE(pauses.empty());
  EXPECT_EQ(pauses[0].cause, words.first_cause);
}

TEST_P(Listeners, StressCollectsAtEveryChanceOrEveryNth) {
  const Words words = words_of(is_concurrent());
  for (const std::size_t interval : {1U, 4U}) {
    Heap heap(options("verify=stress,stress-interval=" + std::to_string(interval)));
    const auto pauses = pauses_among(events_of(heap, [](Mutator& m) {
      for (int i = 0; i < 8; ++i) {
        m.make<Node>();
        m.poll();
        m.blocking([] {});
      }
    }));
    const auto is_stress = [&](const Event& pause) {
      return pause.cause == "stress" && pause.name == words.full;
    };
    EXPECT_EQ(std::ranges::count_if(pauses, is_stress), 24 / interval);
  }
}

}  // namespace
}  // namespace tessera::test
