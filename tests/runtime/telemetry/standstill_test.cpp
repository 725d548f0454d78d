// What the program can do while a census or a snapshot is taken.
#include <future>
#include <random>

#include "tests/runtime/telemetry/snapshot_file.hpp"

namespace tessera::test {

struct Holder {
  Field<Node> plain;
  AtomicField<Node> atomic;
  Field<Array<Field<Node>>> many;
  static constexpr auto fields =
      tessera::fields<Holder>(&Holder::plain, &Holder::atomic, &Holder::many);
};

namespace {

using Point = runtime::Standstill::Point;

/// A snapshot that another thread takes, and that is held at a point.
class HeldSnapshot {
 public:
  HeldSnapshot(Heap& heap, Mutator& m, Point point)
      : m_(m), breakpoint_(runtime::Runtime::of(heap).collector->standstill.breakpoint) {
    breakpoint_.set(point);
    thread_ = std::thread([&] { Mutator(heap).write_snapshot(folder_ / "heap"); });
    m.blocking([&] { breakpoint_.await_held(); });
  }

  void go_to(Point point) {
    breakpoint_.set(point);
    m_.blocking([&] { breakpoint_.await_held(); });
  }
  SnapshotFile finish() {
    breakpoint_.set(std::nullopt);
    m_.blocking([&] { thread_.join(); });
    return SnapshotFile(folder_ / "heap");
  }

 private:
  Mutator& m_;
  runtime::Breakpoint<Point>& breakpoint_;
  Folder folder_;
  std::thread thread_;
};

std::size_t length_of(const SnapshotFile::Object& list) {
  return list.edges.empty() ? 1 : 1 + length_of(list["next"]);
}

std::size_t nodes_in(const std::vector<TypeCount>& census) {
  const auto row = std::ranges::find(census, "tessera::test::Node", &TypeCount::type);
  return row != census.end() ? row->objects : 0;
}

TESSERA_COLLECTOR_SUITE(Standstill);

TEST_P(Standstill, ShowsTheHeapAsItWasWhateverIsStoredLater) {
  for (const bool is_old : {false, true}) {
    Heap heap(precise("verify=on"));
    Mutator m(heap);
    Root<Holder> holder(m, m.make<Holder>());
    Local<Node> list(m, make_list(m, 3));
    holder->plain = list;
    list = make_list(m, 4);
    holder->atomic.store(list);
    const Local<Array<Field<Node>>> many(m, m.make_array<Field<Node>>(60'000));
    holder->many = many;
    list = make_list(m, 5);
    for (std::size_t i = 1; i < many->size(); i += 3) many[i] = list;
    list = nullptr;
    if (is_old) m.collect();

    HeldSnapshot held(heap, m, Point::begun);
    const Local<Node> hidden(m, holder->plain);
    list = make_list(m, 6);
    holder->plain = list;
    holder->plain = nullptr;
    holder->atomic.exchange(list);
    for (std::size_t i = 0; i < many->size(); ++i) many[i] = list;
    held.go_to(Point::traced);
    hidden->next = nullptr;
    holder->many = nullptr;
    holder = nullptr;

    const SnapshotFile file = held.finish();
    const SnapshotFile::Object& found = file.group("(Roots)")["[0]"];
    EXPECT_EQ(length_of(found["plain"]), 3U);
    EXPECT_EQ(length_of(found["atomic"]), 4U);
    EXPECT_EQ(length_of(found["many"]["[59998]"]), 5U);
    EXPECT_EQ(found["many"].edges.size(), 20'000U);
    EXPECT_EQ(file.count("tessera::test::Node"), 3U + 4 + 5);
    list = nullptr;
    shake(m);
    EXPECT_TRUE(is_list(many[0], 6));
  }
}

TEST_P(Standstill, LeavesOutWhatAConstructorStoresWithNoBarrier) {
  Heap heap(precise());
  Mutator m(heap);
  const Root<Holder> holder(m, m.make<Holder>());
  HeldSnapshot held(heap, m, Point::begun);
  const Ref<Node> fresh = make_list(m, 2);
  __atomic_store_n(reinterpret_cast<barriers::Word*>(&holder->plain), detail::Raw::word(fresh),
                   __ATOMIC_RELAXED);
  holder->plain = fresh;  // Too late for the log, but in time for the card.
  EXPECT_EQ(held.finish().count("tessera::test::Node"), 0U);
}

TEST_P(Standstill, LetsThreadsAttachAndAllocateBeyondEdenWithNoPause) {
  Heap heap(precise("heap=64M,young=256K,region=64K"));
  Mutator m(heap);
  HeldSnapshot held(heap, m, Point::begun);
  const std::uint64_t pauses = heap.statistics().pauses;
  const Local<Node> list(m, make_list(m, 10'000));
  m.make_array<Field<Node>>(mib);
  m.blocking([&] {
    std::thread([&] {
      Mutator other(heap);
      other.set_paced(false);
      make_garbage(other, 8 * mib);
    }).join();
  });
  EXPECT_EQ(heap.statistics().pauses, pauses);
  EXPECT_EQ(held.finish().objects.size(), 1U);
  make_garbage(m, mib);
  shake(m);
  EXPECT_TRUE(is_list(list, 10'000));
}

TEST_P(Standstill, HasAThreadThatIsShortOfMemoryWaitAndNotFail) {
  Heap heap(precise("heap=8M,verify=on"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  HeldSnapshot held(heap, m, Point::begun);
  const Statistics before = heap.statistics();
  std::thread hungry([&] {
    Mutator other(heap);
    other.set_paced(false);
    EXPECT_NO_THROW(make_garbage(other, 32 * mib));
  });
  std::thread collecting([&] { Mutator(heap).collect(); });
  std::thread counting([&] { EXPECT_EQ(nodes_in(Mutator(heap).census()), 1000U); });
  EXPECT_TRUE(m.blocking([&] {
    return eventually(
        [&] { return heap.statistics().allocated_bytes > before.allocated_bytes + 2 * mib; });
  }));
  held.go_to(Point::traced);
  EXPECT_EQ(heap.statistics().pauses, before.pauses);
  EXPECT_EQ(held.finish().count("tessera::test::Node"), 1000U);
  m.blocking([&] {
    for (std::thread* thread : {&hungry, &collecting, &counting}) thread->join();
  });
  EXPECT_TRUE(is_list(list, 1000));
}

TEST_P(Standstill, KeepsACensusExactWhileThreadsShuffleAndCollect) {
  constexpr std::size_t lists = 300;
  constexpr std::size_t length = 10;
  Heap heap(precise("heap=8M,young=256K,verify=on"));
  Mutator m(heap);
  const Root<Array<AtomicField<Node>>> all(m, m.make_array<AtomicField<Node>>(lists));
  for (std::size_t i = 0; i < lists; ++i) {
    const Ref<Node> list = make_list(m, length);
    all[i].store(list);
  }
  std::atomic<bool> done{false};
  const auto shuffle = [&](unsigned seed) {
    Mutator own(heap);
    std::minstd_rand random(seed);
    Local<Node> carried(own);
    Local<Array<Field<Any>>> ballast(own);
    for (std::size_t step = 0; !done || carried; ++step) {
      carried = all[random() % lists].exchange(carried);
      own.make_array<char>(200);
      if (step % 500 == 0) ballast = own.make_array<Field<Any>>(40'000);
    }
  };
  std::thread first(shuffle, 1);
  std::thread second(shuffle, 2);
  for (int round = 0; round < (sanitized ? 9 : 17); ++round) {
    EXPECT_EQ(nodes_in(m.census()), lists * length);
    if (round % 8 == 0) m.collect();
  }
  done = true;
  m.blocking([&] {
    first.join();
    second.join();
  });
}

TEST(StandstillWithNoBarrier, KeepsSuchCodeOutOfAWalkAndThenWalksInAPause) {
  Heap heap(Options::parse("collector=parallel,heap=16M,stacks=precise"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 100));
  runtime::Standstill& standstill = runtime::Runtime::of(heap).collector->standstill;
  HeldSnapshot held(heap, m, Point::begun);
  std::promise<void> entering;
  std::thread cards_only([&] {
    entering.set_value();
    const abi::Entry entry =
        abi::enter(heap, abi::Stay::until_left, false, detail::barrier_set::card);
    EXPECT_FALSE(standstill.is_on());
    abi::leave(entry);
  });
  m.blocking([&] { entering.get_future().wait(); });
  held.go_to(Point::traced);
  held.finish();
  m.blocking([&] { cards_only.join(); });
  EXPECT_EQ(nodes_in(m.census()), 100U);
  EXPECT_EQ(standstill.begun(), 1U);
}

TEST(StandstillWithNoBarrier, WalksInAPauseWhereCardsAreFoundByScanning) {
  Heap heap(Options::parse("collector=parallel,barrier=scan-flipping,heap=16M,stacks=precise"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 100));
  m.collect();
  EXPECT_EQ(nodes_in(m.census()), 100U);
  EXPECT_EQ(runtime::Runtime::of(heap).collector->standstill.begun(), 0U);
}

}  // namespace
}  // namespace tessera::test
