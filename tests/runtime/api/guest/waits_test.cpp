// Ordinary C++ that waits, in threads that never say so, while others collect.
#include <array>
#include <cstring>
#include <mutex>
#include <thread>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostWaits);

/// Joins a thread that takes the heap through every kind of collection.
[[gnu::noinline]] std::size_t await_collections(Heap& heap) {
  std::thread([&] {
    Mutator m(heap);
    shake(m);
  }).join();
  return 7;
}

TEST_P(HostWaits, LocalsAndRootsLastThroughAJoin) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  const Root<Node> kept(m, make_list(m, 500));
  await_collections(heap);
  EXPECT_GE(heap.statistics().pauses, 3U);
  EXPECT_TRUE(is_list(list, 1000));
  EXPECT_TRUE(is_list(kept, 500));
}

TEST_P(HostWaits, TheHolderOfAMutexMayCollect) {
  Heap heap(options("verify=on"));
  std::mutex mutex;
  Root<Node> shared;
  std::size_t length = 0;
  const auto work = [&] {
    Mutator m(heap);
    for (int round = 0; round < 10; ++round) {
      const std::scoped_lock lock(mutex);
      shared = m.make<Node>(shared, ++length);
      m.collect(Collection::young);
    }
  };
  { const std::jthread first(work), second(work), third(work); }
  const Mutator m(heap);
  EXPECT_TRUE(is_list(shared, 30));
}

TEST_P(HostWaits, TheInitialiserOfAStaticMayCollect) {
  in_new_process([] {
    Heap heap(options());
    std::atomic<int> arrived = 0;
    const auto work = [&] {
      Mutator m(heap);
      ++arrived;
      static const bool is_made = [&] {
        while (arrived != 2) m.poll();
        shake(m);
        return true;
      }();
      EXPECT_TRUE(is_made);
    };
    const std::jthread first(work), second(work);
  });
}

/// Counts the words that are not zero, out of the compiler's sight.
std::size_t (*volatile count_set)(const void*, std::size_t) = [](const void* begin,
                                                                 std::size_t bytes) {
  std::size_t count = 0;
  for (std::size_t at = 0; at < bytes; at += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, static_cast<const char*>(begin) + at, sizeof word);
    count += word != 0 ? 1 : 0;
  }
  return count;
};

struct Curious {
  Curious() : set_slots(count_set(&first, sizeof(Curious) - sizeof set_slots)) {}

  std::size_t set_slots;
  Field<Node> first;
  std::array<Field<Node>, 3> rest;
  static constexpr auto fields = tessera::fields<Curious>(&Curious::first, &Curious::rest);
};

TEST_P(HostWaits, AConstructorFindsItsSlotsNull) {
  Heap heap(options());
  Mutator m(heap);
  make_garbage(m, 32 * mib);
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(m.make<Curious>()->set_slots, 0U);
    EXPECT_EQ(m.make_array<Curious>(3)[2].set_slots, 0U);
  }
}

/// Its constructor sets one slot, waits through collections, and then sets another.
template <std::size_t padding_bytes>
struct Patient {
  Patient(Ref<Node> first, Ref<Node> second, std::size_t (*wait)(Heap&), Heap* heap)
      : early(first), result(wait(*heap)), late(second) {}

  Field<Node> early;
  std::size_t result;
  Field<Node> late;
  std::array<char, padding_bytes> padding;
  static constexpr auto fields = tessera::fields<Patient>(&Patient::early, &Patient::late);
};

TEST_P(HostWaits, AConstructorMayWaitThroughCollections) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  make_garbage(m, 32 * mib);
  for (int round = 0; round < 2; ++round) {  // The first takes the slow path.
    const Root<Patient<8>> made(
        m, m.make<Patient<8>>(make_list(m, 100), make_list(m, 200), await_collections, &heap));
    shake(m);
    EXPECT_EQ(made->result, 7U);
    EXPECT_TRUE(is_list(made->early, 100));
    EXPECT_TRUE(is_list(made->late, 200));
  }
}

TEST_P(HostWaits, TheConstructorOfAnOldObjectIsWaitedFor) {
  using Large = Patient<300 * kib>;
  Heap heap(options("verify=on,region=512K"));
  Mutator m(heap);
  const Local<Node> first(m, make_list(m, 100));
  static std::jthread collecting;
  const auto wait = [](Heap& own) -> std::size_t {
    static std::atomic<std::size_t> collections;
    collections = 0;
    collecting = std::jthread([&own] {
      Mutator(own).collect(Collection::young);
      ++collections;
    });
    EXPECT_TRUE(eventually([] { return barriers::current_block()->flags != 0; }));
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    return collections;
  };
  const Local<Large> made(m, m.make<Large>(first, make_list(m, 200), +wait, &heap));
  collecting.join();
  EXPECT_EQ(made->result, 0U);
  EXPECT_TRUE(is_list(made->early, 100));
  EXPECT_TRUE(is_list(made->late, 200));
}

}  // namespace
}  // namespace tessera::test
