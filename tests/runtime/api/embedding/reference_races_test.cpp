// Threads turn weak references strong and resurrect objects while cycles run beside them.
#include <random>
#include <tessera/cleanup.hpp>
#include <tessera/weak.hpp>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(ReferenceRaces);

struct Watched {
  Field<Node> strong;
  Field<Weak<Node>> weak;
  Field<Weak<Node>> twin;
  Field<Ephemeron<Node, Node>> link;  ///< To a node that refers back to the key.
  Field<Soft<Node>> soft;
  AtomicField<Node> resurrected;
  std::size_t length;
  static constexpr auto fields =
      tessera::fields<Watched>(&Watched::strong, &Watched::weak, &Watched::twin, &Watched::link,
                               &Watched::soft, &Watched::resurrected);
};
using WatchList = Array<Watched>;

struct Tally {
  std::atomic<std::size_t> registered{0};
  std::atomic<std::size_t> finalized{0};
  std::atomic<std::size_t> reclaimed{0};
  std::atomic<std::size_t> strengthened{0};
};

void renew(Mutator& m, const Root<WatchList>& all, std::size_t at, std::size_t length,
           Tally& tally) {
  const Local<Node> list(m, make_list(m, length));
  all[at].length = length;
  all[at].strong = list;
  all[at].weak = Weak<Node>::make(m, list);
  all[at].twin = Weak<Node>::make(m, list);
  const Ref<Node> value = m.make<Node>(list, length + 1);
  all[at].link = length % 2 == 0 ? Ephemeron<Node, Node>::make(m, list, value) : nullptr;
  all[at].soft = Soft<Node>::make(m, make_list(m, length));
  if (length % 3 != 0) return;
  ++tally.registered;
  const auto is_finalized = std::make_shared<std::atomic<bool>>(false);
  add_finalizer(m, list,
                [&all, &tally, at, length, is_finalized](Mutator& /*inner*/, Handle<Node> object) {
                  EXPECT_TRUE(is_list(object, length));
                  all[at].resurrected.store(object);
                  *is_finalized = true;
                  ++tally.finalized;
                });
  add_phantom(m, list->next, [&tally, is_finalized] {
    EXPECT_TRUE(*is_finalized);
    ++tally.reclaimed;
  });
}

void inspect(Watched& watched, bool strengthen, Tally& tally) {
  const Ref<Node> found = watched.weak->get();
  ASSERT_TRUE(found == watched.twin->get());
  ASSERT_TRUE(found ? is_list(found, watched.length) : !watched.strong);
  ASSERT_TRUE(is_list(watched.soft->get(), watched.length));
  if (watched.link) {
    const Ref<Node> value = watched.link->value();
    ASSERT_TRUE(found ? is_list(value, watched.length + 1) && value->next == found : !value);
  }
  const Ref<Node> back = watched.resurrected.load();
  ASSERT_TRUE(!back || (back != found && is_list(back, back->value)));
  tally.strengthened += strengthen && found && !watched.strong ? 1 : 0;
  watched.strong = strengthen ? found : nullptr;
}

TEST_P(ReferenceRaces, NothingThatIsHandedOutIsLostAndEveryCleanupRunsOnce) {
  constexpr std::size_t threads = 3;
  constexpr std::size_t each = 100;
  Heap heap(precise("verify=on,young=256K,region=64K,tenuring=1,workers=2"));
  Mutator m(heap);
  const Root<WatchList> all(m, m.make_array<Watched>(threads * each));
  Tally tally;
  const auto work = [&](std::size_t number) {
    Mutator own(heap);
    std::minstd_rand random(static_cast<std::uint32_t>(number + 1));
    const auto has_seen_enough = [&] {
      const Statistics seen = heap.statistics();
      return seen.marking_cycles + seen.full_collections >= (sanitized ? 8 : 30);
    };
    for (std::size_t step = 0;
         !HasFailure() && (step % 1000 != 0 || step < 3000 || !has_seen_enough()); ++step) {
      const std::size_t at = number * each + random() % each;
      if (!all[at].weak || random() % 32 == 0) renew(own, all, at, 2 + random() % 12, tally);
      inspect(all[at], random() % 2 == 0, tally);
      if (step % 1000 == 0) {
        const NativeMemory starts_a_cycle(own, 1024 * mib);
      }
      step % 64 == 0 ? own.blocking(std::this_thread::yield) : own.poll();
    }
  };
  m.blocking([&] {
    std::vector<std::jthread> workers;
    for (std::size_t number = 0; number < threads; ++number) workers.emplace_back(work, number);
  });

  EXPECT_GT(tally.strengthened, 0U);
  EXPECT_TRUE(eventually([&] {
    for (Watched& watched : *all) {
      watched.strong = nullptr;
      watched.resurrected.store(nullptr);
    }
    m.collect();
    return tally.reclaimed == tally.registered;
  }));
  EXPECT_EQ(tally.finalized, tally.registered);
}

}  // namespace
}  // namespace tessera::test
