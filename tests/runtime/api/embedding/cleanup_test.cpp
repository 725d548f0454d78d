// Finalizers, phantoms, destructors and native memory.
#include <future>
#include <tessera/cleanup.hpp>
#include <tessera/weak_map.hpp>

#include "tests/support/background.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Cleanups);

struct Destructible {
  using Relocatable = Destructible;
  static constexpr auto fields = tessera::fields<Destructible>();

  Destructible(std::atomic<int>* total, int first) : sum(total), amount(first) {}
  ~Destructible() { *sum += amount; }

  std::atomic<int>* sum;
  int amount;
};

TEST_P(Cleanups, WeakThenFinalizerThenPhantomAndResurrectionPutsOffTheLast) {
  Heap heap(precise("verify=on,finalizers=manual"));
  Mutator m(heap);
  using Notes = WeakMap<Node, Node>;
  const Local<Notes> notes(m, m.make<Notes>());
  Local<Node> list(m, make_list(m, 50));
  const Ref<Node> note = make_list(m, 7);
  Notes::put(m, notes, list, note);
  const Local<Weak<Node>> weak(m, Weak<Node>::make(m, list->next));
  Root<Node> saved(m);
  std::string order;
  add_finalizer(m, list, [&](Mutator& inner, Handle<Node> object) {
    shake(inner);
    order += weak->get() ? "weak," : "finalizer,";
    saved = object;
  });
  add_phantom(m, list->next, [&] { order += "phantom"; });
  shake(m);
  EXPECT_EQ(run_cleanups(m), 0U);

  list = nullptr;
  shake(m);
  shake(m);
  EXPECT_EQ(order, "");
  EXPECT_EQ(heap.statistics().pending_cleanups, 1U);
  EXPECT_EQ(run_cleanups(m), 1U);
  shake(m);
  EXPECT_EQ(run_cleanups(m), 0U);
  EXPECT_TRUE(is_list(saved, 50) && is_list(notes->get(saved), 7));
  EXPECT_FALSE(weak->get());

  saved = nullptr;
  m.collect();
  EXPECT_EQ(run_cleanups(m), 1U);
  EXPECT_EQ(order, "finalizer,phantom");
}

TEST_P(Cleanups, EveryFinalizerOfACycleRunsAndSeesItWhole) {
  for (const Collection extent : {Collection::young, Collection::full}) {
    Heap heap(precise("verify=on,finalizers=manual"));
    Mutator m(heap);
    std::size_t sum = 0;
    {
      const Local<Node> ring(m, make_list(m, 2));
      ring->next->next = ring;
      const auto add_other = [&](Mutator& /*inner*/, Handle<Node> node) {
        sum += node->next->value;
      };
      add_finalizer(m, ring, add_other);
      add_finalizer(m, ring->next, add_other);
    }
    m.collect(extent);
    make_garbage(m, mib);
    EXPECT_EQ(run_cleanups(m), 2U);
    EXPECT_EQ(sum, 3U);
  }
}

TEST_P(Cleanups, ADestructorSeesItsObjectsLastStateAndTheHeapsEndRunsTheRest) {
  std::atomic<int> sum{0};
  const auto token = std::make_shared<int>();
  {
    Heap heap(precise("verify=on"));
    Mutator m(heap);
    const Local<Destructible> kept(m, m.make<Destructible>(&sum, 0));
    const Local<Native<std::shared_ptr<int>>> native(m,
                                                     m.make<Native<std::shared_ptr<int>>>(token));
    add_finalizer(m, kept,
                  [token](Mutator& /*inner*/, Handle<Destructible> /*object*/) { ADD_FAILURE(); });
    m.make<Destructible>(&sum, 0)->amount = 1;
    shake(m);
    kept->amount = 10;
    EXPECT_TRUE(m.blocking([&] { return eventually([&] { return sum == 1; }); }));
    EXPECT_EQ(native->get(), token);
  }
  EXPECT_TRUE(eventually([&] { return sum == 11 && token.use_count() == 1; }));
}

TEST_P(Cleanups, ASlowOneHoldsUpNeitherCollectionNorTheHeapsEnd) {
  std::promise<void> started;
  std::promise<void> go;
  std::atomic<int> sum{0};
  {
    Heap heap(precise());
    Mutator m(heap);
    const Local<Destructible> kept(m, m.make<Destructible>(&sum, 1));
    add_finalizer(m, make_list(m, 5), [&](Mutator& inner, Handle<Node> list) {
      started.set_value();
      inner.blocking([&] { go.get_future().wait(); });
      shake(inner);
      sum += is_list(list, 5) ? 10 : 100;
    });
    m.collect();
    m.blocking([&] { started.get_future().wait(); });
    shake(m);
  }
  EXPECT_EQ(sum, 1);
  go.set_value();
  EXPECT_TRUE(eventually([&] { return sum == 11; }));
}

TEST_P(Cleanups, ABlockedFinalizerHoldsUpNoDestructor) {
  std::promise<void> go;
  std::atomic<bool> started{false};
  std::atomic<int> sum{0};
  Heap heap(precise());
  Mutator m(heap);
  add_finalizer(m, make_list(m, 1), [&](Mutator& inner, Handle<Node> /*list*/) {
    started = true;
    inner.blocking([&] { go.get_future().wait(); });
  });
  m.collect();
  ASSERT_TRUE(m.blocking([&] { return eventually([&] { return started.load(); }); }));
  m.make<Destructible>(&sum, 1);
  m.collect();
  EXPECT_TRUE(m.blocking([&] { return eventually([&] { return sum == 1; }); }));
  go.set_value();
}

TEST_P(Cleanups, TheHeapsEndWaitsForAllThatAreDueAndEveryPhantom) {
  std::atomic<int> finalized{0};
  std::atomic<int> disposed{0};
  const auto slowly_count = [](std::atomic<int>& count) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    ++count;
  };
  {
    Heap heap(precise());
    Mutator m(heap);
    for (int i = 0; i < 60; ++i) {
      add_finalizer(m, make_list(m, 1), [&](Mutator& inner, Handle<Node> /*list*/) {
        inner.blocking([&] { slowly_count(finalized); });
      });
    }
    m.collect();
    for (int i = 0; i < 60; ++i) add_phantom(m, make_list(m, 1), [&] { slowly_count(disposed); });
  }
  EXPECT_EQ(finalized, 60);
  EXPECT_EQ(disposed, 60);
}

TEST_P(Cleanups, AStaticHeapDisposesOfItsGarbageAtExit) {
  const auto run = [] {
    static Heap heap(precise());
    Mutator m(heap);
    const Local<Node> held(m, make_list(m, 1));
    add_phantom(m, held, [] { std::fputs("held", stderr); });
    add_phantom(m, make_list(m, 1), [] { std::fputs("flushed", stderr); });
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): one thread exits
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), "^flushed$");
}

TEST_P(Cleanups, AThreadOfTheProgramsCanWaitForThem) {
  Heap heap(precise("finalizers=manual"));
  Mutator m(heap);
  std::thread::id ran_on;
  add_phantom(m, make_list(m, 1), [&] { ran_on = std::this_thread::get_id(); });
  std::thread runner([&] {
    Mutator own(heap);
    EXPECT_EQ(run_cleanups(own, std::chrono::nanoseconds::max()), 1U);
  });
  const std::thread::id chosen = runner.get_id();
  m.collect();
  m.blocking([&] { runner.join(); });
  EXPECT_EQ(ran_on, chosen);
  EXPECT_TRUE(throws_naming<std::invalid_argument>("needs an object",
                                                   [&] { add_phantom(m, Ref<Node>(), [] {}); }));
}

TEST_P(Cleanups, GarbageThatAwaitsFinalizersDoesNotExhaustTheHeap) {
  Heap heap(options());
  Mutator m(heap);
  for (int i = 0; i < 100; ++i) {
    const Ref<Array<char>> garbage = m.try_make_array<char>(mib);
    ASSERT_TRUE(garbage);
    add_finalizer(m, garbage, [](Mutator& /*inner*/, Handle<Array<char>> /*object*/) {});
  }
}

void allocate_in_finalizer(Mutator& inner, Handle<Array<char>> /*object*/) {
  EXPECT_TRUE(inner.try_make_array<char>(20 * kib));
}

TEST_P(Cleanups, FinalizersMayAllocateHoweverManyThreadsOutrunThem) {
  for (const int count : {1, 16}) {
    Heap heap(options());
    std::vector<std::jthread> threads;
    threads.reserve(static_cast<std::size_t>(count));
    for (int thread = 0; thread < count; ++thread) {
      threads.emplace_back([&] {
        Mutator m(heap);
        for (int i = 0; i < (sanitized ? 800 : 1600) / count; ++i) {
          const Ref<Array<char>> garbage = m.try_make_array<char>(50 * kib);
          ASSERT_TRUE(garbage);
          add_finalizer(m, garbage, allocate_in_finalizer);
        }
      });
    }
  }
}

TEST_P(Cleanups, FinalizersMayAllocateWhenAFullHeapDiesAtOnce) {
  Heap heap(precise());
  Mutator m(heap);
  Local<Array<Field<Array<char>>>> all(m, m.make_array<Field<Array<char>>>(1000));
  for (std::size_t i = 0; const Ref<Array<char>> array = m.try_make_array<char>(30 * kib); ++i) {
    all[i] = array;
    add_finalizer(m, array, allocate_in_finalizer);
  }
  all = nullptr;
  EXPECT_TRUE(m.try_make_array<char>(8 * mib));
}

/// Runs after every collection, and late enough that what it allocates is left for the next.
void leave_successor(Mutator& inner, Handle<Array<char>> /*object*/) {
  inner.blocking([] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
  if (const Ref<Array<char>> next = inner.try_make_array<char>(8))
    add_finalizer(inner, next, leave_successor);
}

TEST_P(Cleanups, MemoryRunsOutThoughEveryFinalizerLeavesAnother) {
  Heap heap(options());
  Mutator m(heap);
  add_finalizer(m, m.make_array<char>(8), leave_successor);
  const std::size_t most = heap.statistics().max_bytes;
  const Local<Array<char>> kept(m, m.make_array<char>(most / 2));
  EXPECT_FALSE(m.try_make_array<char>(most / 2));
}

TEST_P(Cleanups, NativeMemoryStaysWithinAFewStepsHoweverSlowlyItIsFreed) {
  struct Slow {
    explicit Slow(NativeMemory* memory) : declared(std::move(*memory)) {}
    ~Slow() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }
    NativeMemory declared;
  };
  Heap heap(options());
  const auto make = [&] {
    Mutator m(heap);
    for (int i = 0; i < 500; ++i) {
      NativeMemory declared(m, mib);
      m.make<Native<Slow>>(&declared);
      ASSERT_LT(heap.statistics().native_bytes, 4 * (32 * mib));
    }
  };
  const std::jthread first(make);
  const std::jthread second(make);
}

TEST_P(Cleanups, ThreadsThatAddThemFasterThanTheyRunAreHeldBack) {
  Heap heap(options("young=512K"));
  Mutator m(heap);
  std::size_t most = 0;
  for (int i = 0; i < 150'000; ++i) {
    add_phantom(m, m.make<Node>(), [] {
      const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(4);
      while (std::chrono::steady_clock::now() < end) {
      }
    });
    if (i % 1000 != 0) continue;
    await_collector(heap, m);
    most = std::max(most, heap.statistics().pending_cleanups);
  }
  // The backlog that is allowed, and what the young generation holds.
  EXPECT_LT(most, 60'000U);
}

TEST_P(Cleanups, DeclaredNativeMemoryStartsCollectionsOfBothGenerations) {
  Heap heap(precise("finalizers=manual,uncommit-delay=1h"));
  Mutator m(heap);
  Local<Native<NativeMemory>> old(m, m.make<Native<NativeMemory>>(NativeMemory(m, 1)));
  m.collect();
  old = nullptr;
  m.make<Native<NativeMemory>>(NativeMemory(m, 2));
  EXPECT_EQ(heap.statistics().native_bytes, 3U);

  const auto leaves = [&](std::size_t bytes) {
    return run_cleanups(m, std::chrono::minutes(1)) == 1 && heap.statistics().native_bytes == bytes;
  };
  const NativeMemory some(m, 40 * mib);
  EXPECT_TRUE(leaves(40 * mib + 1));
  const NativeMemory more(m, 100 * mib);
  EXPECT_TRUE(leaves(140 * mib));
}

}  // namespace
}  // namespace tessera::test
