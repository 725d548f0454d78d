// The inline paths, steered by hand-made masks, with slow paths that record their calls.
#include "tessera/barriers/fast_paths.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <array>
#include <thread>
#include <vector>

namespace tessera::inline v1::barriers {
namespace {

constexpr Word young = Word{1} << 40;
constexpr Word old = Word{1} << 42;
constexpr Word bad = Word{1} << 41;

std::vector<Word> healed;
/// `heal` is declared pure, so the compiler must be told that this may have changed.
const std::vector<Word>& healed_now() {
  asm volatile("" : : "r"(&healed) : "memory");
  return healed;
}
/// A slot, what it held, and what is stored in it.
using Stores = std::vector<std::array<Word, 3>>;
Stores recorded;

}  // namespace

[[gnu::noinline]] Word heal(Word* slot, Word value) noexcept {
  healed.push_back(value);
  return *slot = value ^ bad ^ young;
}
void record_store(Word slot, Word value) noexcept {
  const Word overwritten = *dereference<Word>(slot);
  recorded.push_back({slot, overwritten, value});
}
Word coloured_slot(const Word* slot) noexcept { return reinterpret_cast<Word>(slot); }

namespace {

class FastPaths : public ::testing::Test {
 protected:
  static constexpr std::size_t card_words = (1 << card_shift) / word_bytes;

  FastPaths() {
    masks = {.bad = bad,
             .watched = address,
             .diverted = 0,
             .remembered = young,
             .cards = reinterpret_cast<Word>(cards.data()) - (address >> card_shift)};
    healed.clear();
    recorded.clear();
  }
  ~FastPaths() override { masks = {}; }

  using Cards = std::array<std::uint8_t, 3>;
  /// The barrier writes cards behind the compiler's back.
  const Cards& cards_now() {
    asm volatile("" : : "r"(cards.data()) : "memory");
    return cards;
  }
  static constexpr Cards clean{};

  alignas(1 << card_shift) std::array<Word, 3 * card_words> slots{};
  const Word address = reinterpret_cast<Word>(slots.data());
  BarrierMasks& masks = tessera_context_v1.masks;
  Cards cards{};
};

TEST_F(FastPaths, ALoadHealsOnlyABadColour) {
  for (const Word good : {Word{0}, young | 64, old | 64}) {
    EXPECT_EQ(after_load<SlotKind::reference>(slots.data(), good), good);
  }
  EXPECT_EQ(after_load<SlotKind::reference>(slots.data(), bad | 64), young | 64);
  EXPECT_EQ(after_load<SlotKind::tagged>(slots.data(), bad | 72), young | 72);
  EXPECT_EQ(healed_now(), (std::vector{bad | 64, bad | 72}));
}

TEST_F(FastPaths, TheBitsOfAnImmediateAreNotAColour) {
  EXPECT_EQ(after_load<SlotKind::tagged>(slots.data(), bad | 1), bad | 1);
  store<SlotKind::tagged>(slots.data(), young | 1);
  EXPECT_TRUE(healed_now().empty());
  EXPECT_EQ(cards_now(), clean);
}

TEST_F(FastPaths, AStoreOfARememberedColourDirtiesTheCardOfItsSlot) {
  store<SlotKind::reference>(&slots[card_words - 1], old | 64);
  store<SlotKind::reference>(&slots[2 * card_words], 0);
  EXPECT_EQ(cards_now(), clean);
  store<SlotKind::reference>(&slots[2 * card_words - 1], young | 64);
  EXPECT_EQ(cards_now(), (Cards{0, dirty_card, 0}));
  EXPECT_EQ(slots[2 * card_words - 1], young | 64);
  EXPECT_TRUE(recorded.empty());
}

TEST_F(FastPaths, AStoreToASlotThatIsNotWatchedLeavesNoRecord) {
  masks.watched = ~address;
  masks.diverted = ~Word{0};
  slots[0] = old | 64;
  store<SlotKind::reference>(slots.data(), young | 64);
  EXPECT_EQ(slots[0], young | 64);
  EXPECT_EQ(cards_now(), clean);
  EXPECT_TRUE(recorded.empty());
}

TEST_F(FastPaths, ADivertedStoreReportsItsSlotAndBothValues) {
  masks.diverted = ~Word{0};
  slots[0] = old | 64;
  store<SlotKind::reference>(slots.data(), old | 72);
  store<SlotKind::tagged>(slots.data(), 1);
  EXPECT_EQ(recorded, (Stores{{address, old | 64, old | 72}, {address, old | 72, 1}}));
  EXPECT_EQ(slots[0], 1U);
}

TEST_F(FastPaths, ANewThreadTakesTheSlowPathsWhateverTheMasksOfOthers) {
  std::thread([&] {
    EXPECT_EQ(current_block(), nullptr);
    EXPECT_NE(after_load<SlotKind::reference>(slots.data(), old | 64), old | 64);
    slots[1] = old | 72;
    store<SlotKind::reference>(&slots[1], 0);
  }).join();
  EXPECT_EQ(healed_now(), std::vector{old | 64});
  EXPECT_EQ(recorded, (Stores{{address + word_bytes, old | 72, 0}}));
}

TEST(Allocation, BumpsUpToTheLimitAndRefusesAnUnregisteredType) {
  // A low address has no colour bits for a single-view build to clear.
  void* const page =
      ::mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  ASSERT_NE(page, MAP_FAILED);
  const auto start = reinterpret_cast<Word>(page);
  ThreadBlock block;
  block.top = start;
  block.limit = start + 64;
  Word object = 0;
  EXPECT_FALSE(try_allocate(block, TypeKey(), 0, object));

  const TypeKey type{24, 0xABC0};
  ASSERT_TRUE(try_allocate(block, type, 0, object));
  EXPECT_EQ(object, start);
  EXPECT_FALSE(try_allocate(block, type, 24, object));
  ASSERT_TRUE(try_allocate(block, type, 16, object));
  EXPECT_EQ(object, start + 24);
  EXPECT_EQ(*dereference<Word>(object), type.header);
  EXPECT_EQ(block.top, block.limit);
  ::munmap(page, 4096);
}

TEST(Poll, TheFlagIsQuietUntilItIsSet) {
  ThreadBlock block;
  EXPECT_FALSE(poll_flag(block));
  block.flags = 1;
  EXPECT_TRUE(poll_flag(block));
}

TEST(Poll, ReadsThePageAtAFixedDistanceFromTheBlock) {
  constexpr std::size_t bytes = poll_distance + 4096;
  auto* const memory =
      static_cast<char*>(::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_NE(memory, MAP_FAILED);
  ASSERT_EQ(::mprotect(memory, 4096, PROT_READ | PROT_WRITE), 0);
  ThreadBlock& block = *new (memory) ThreadBlock;
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(poll_page(block), "");
  ASSERT_EQ(::mprotect(memory + poll_distance, 4096, PROT_READ), 0);
  EXPECT_FALSE(poll_page(block));
  ::munmap(memory, bytes);
}

}  // namespace
}  // namespace tessera::inline v1::barriers
