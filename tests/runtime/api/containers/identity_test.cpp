#include <set>
#include <tessera/identity.hpp>
#include <vector>

#include "runtime/objects/siphash.hpp"
#include "tests/runtime/collectors/concurrent/held_cycles.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Identity);
TESSERA_GENERATION_SUITE(IdentityWhileMoving);

std::vector<std::uint32_t> hashes_of(Mutator& m, Handle<Table> table) {
  std::vector<std::uint32_t> hashes;
  for (std::size_t i = 0; i < table_size; i += kept_every) {
    hashes.push_back(identity_hash(table[i]));
    m.poll();
  }
  return hashes;
}

TEST_P(Identity, HashesSurviveEveryKindOfMove) {
  Heap heap(options("region=64K,verify=on"));
  Mutator m(heap);
  const Local<Table> table(m, make_sparse(m, Generation::young));
  const std::uint32_t of_large = identity_hash(table);
  const auto hashes = hashes_of(m, table);
  EXPECT_GT(std::set(hashes.begin(), hashes.end()).size(), hashes.size() - 3);

  shake(m);
  EXPECT_GT(heap.statistics().copied_bytes, 0U);
  EXPECT_EQ(hashes_of(m, table), hashes);
  EXPECT_EQ(identity_hash(table), of_large);
  EXPECT_TRUE(Ref<Any>(table[0].load()).as<Node>());
}

TEST_P(Identity, ThreadsThatRaceEachOtherAndTheCollectorAgree) {
  Heap heap(options("region=64K"));
  Mutator m(heap);
  for (int round = 0; round < (sanitized ? 2 : 10); ++round) {
    const Root<Table> table(m,
                            make_sparse(m, round % 2 == 0 ? Generation::young : Generation::old));
    std::array<std::vector<std::uint32_t>, 3> seen;
    std::vector<std::jthread> threads;
    threads.reserve(seen.size());
    for (auto& hashes : seen) {
      threads.emplace_back([&] {
        Mutator own(heap);
        hashes = hashes_of(own, table);
      });
    }
    m.collect(round % 2 == 0 ? Collection::young : Collection::full);
    m.blocking([&] { threads.clear(); });
    for (const auto& hashes : seen) EXPECT_EQ(hashes, hashes_of(m, table));
  }
}

TEST_P(IdentityWhileMoving, AHashGivenDuringRelocationIsKept) {
  HeldCycles held;
  const Local<Table> table(held.m, make_sparse(held.m, GetParam()));
  table[1].store(table[middle].load());
  const std::uint32_t early = identity_hash(table[0]);
  held.start(GetParam(), Step::relocating);
  ASSERT_TRUE(held.is_stale(table[middle]));
  const std::uint32_t late = identity_hash(table[middle]);
  held.finish();

  ASSERT_TRUE(held.is_stale(table[1]));
  EXPECT_EQ(identity_hash(table[1]), late);
  EXPECT_EQ(identity_hash(table[0]), early);
}

TEST_P(IdentityWhileMoving, HashesSurviveSlidingInPlace) {
  HeldCycles held;
  const Local<Table> table(held.m, make_sparse(held.m, GetParam()));
  const auto hashes = hashes_of(held.m, table);
  held.start(GetParam(), Step::relocating);
  const auto frames = held.take_frames(0);
  held.finish();
  held.give_back(frames);
  EXPECT_EQ(hashes_of(held.m, table), hashes);
}

// The expected values are CPython 3.11's hash() of the same bytes, with PYTHONHASHSEED=0.
TEST(SipHash, AgreesWithAnotherImplementation) {
  EXPECT_EQ(runtime::siphash({}, "a"), 0x4074'48D2'B89B'1813U);
  EXPECT_EQ(runtime::siphash({}, "abcdefg"), 0x6DB1'2AAE'9070'F506U);
  EXPECT_EQ(runtime::siphash({}, "abcdefgh"), 0x3F7B'849C'0B8E'35EAU);
  EXPECT_EQ(runtime::siphash({}, "the quick brown fox"), 0x5A17'575A'D344'9CBAU);
}

}  // namespace
}  // namespace tessera::test
