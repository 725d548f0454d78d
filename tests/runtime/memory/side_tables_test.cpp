#include <set>
#include <thread>
#include <vector>

#include "runtime/memory/card_table.hpp"
#include "runtime/memory/landmarks.hpp"
#include "runtime/memory/live_map.hpp"
#include "runtime/memory/object_starts.hpp"
#include "tests/support/property.hpp"

namespace tessera::runtime {
namespace {

constexpr Geometry geometry{.offset_mask = 64 * mib - 1, .region_shift = 21, .frames = 32};

template <class Table>
struct Opened : Table {
  Opened() : Table(geometry) { EXPECT_TRUE(this->open({Offset(), Offset(geometry.view_bytes())})); }
};

/// Adjacent objects, whose sizes cluster round those of a word, a card and many cards.
std::vector<Interval> pick_objects(std::size_t most_words) {
  std::vector<Interval> objects(pick(1, 30));
  Offset top;
  for (Interval& object : objects) {
    const std::array words{pick(1, 8), pick(62, 66), pick(1, most_words)};
    object = {top, top + words[pick(0, 2)] * word_bytes};
    top = object.end;
  }
  return objects;
}

RC_GTEST_PROP(Landmarks, RoomThatIsHandedOutAgainKeepsNoneFromBefore, ()) {
  const Opened<Landmarks> landmarks;
  for (std::size_t left = pick(0, 20); left > 0; --left)
    landmarks.note(Offset(pick(0, 256) * card_bytes));
  const Offset begin(pick(0, 128) * card_bytes);
  const Interval room{begin, begin + pick(1, 128) * card_bytes};
  landmarks.note_only_start_of(room);
  RC_ASSERT(landmarks.before(begin + pick(0, room.bytes() - 1), Offset()) == begin);
}

RC_GTEST_PROP(LiveMap, AgreesWithABitForEachWord, ()) {
  const Opened<LiveMap> map;
  const std::vector<Interval> objects = pick_objects(300);
  const Offset end = objects.back().end;
  std::vector<bool> model(end.raw() / word_bytes);
  for (std::size_t marks = pick(0, objects.size()); marks > 0; --marks) {
    const Interval object = objects[pick(0, objects.size() - 1)];
    const bool first = pick(0, 1) == 0 ? map.try_mark<false>(object.begin, object.bytes())
                                       : map.try_mark<true>(object.begin, object.bytes());
    RC_ASSERT(first == !model[object.begin.raw() / word_bytes]);
    std::fill_n(model.begin() + static_cast<long>(object.begin.raw() / word_bytes),
                object.bytes() / word_bytes, true);
  }

  std::size_t before = 0;
  for (Offset at; at < end; at += word_bytes) {
    if (at == LiveMap::align_down(at)) before = 0;
    const bool marked = model[at.raw() / word_bytes];
    RC_ASSERT(map.is_marked(at) == marked);
    RC_ASSERT(map.marked_before(at) == before);
    before += marked ? word_bytes : 0;
  }
  RC_ASSERT(map.marked_in_entry(end - word_bytes) == before);

  const std::size_t from = pick(0, model.size());
  const std::size_t to = pick(from, model.size());
  std::vector<Word> expected;  // Where each run begins and ends.
  for (std::size_t word = from; word <= to; ++word) {
    const bool in_run = expected.size() % 2 == 1;
    if ((word < to && model[word]) != in_run) expected.push_back(word * word_bytes);
  }
  std::vector<Word> found;
  map.for_each_run({Offset(from * word_bytes), Offset(to * word_bytes)}, [&](Interval run) {
    found.insert(found.end(), {run.begin.raw(), run.end.raw()});
  });
  RC_ASSERT(found == expected);
}

TEST(LiveMap, RacingMarkersEachWinAnObjectOnceAndLoseNoBit) {
  constexpr std::size_t objects = 100'000;
  constexpr std::size_t bytes = 5 * word_bytes;  // Some straddle two entries.
  const Opened<LiveMap> map;
  std::atomic<std::size_t> wins{0};
  std::vector<std::jthread> markers;
  for (const std::size_t stride : {1U, 1U, 3U, 7U}) {
    markers.emplace_back([&, stride] {
      for (std::size_t i = 0; i < objects; ++i) {
        if (map.try_mark<true>(Offset(i * stride % objects * bytes), bytes)) ++wins;
      }
    });
  }
  markers.clear();
  EXPECT_EQ(wins, objects);
  EXPECT_EQ(map.next_unmarked(Offset(), Offset(8 * mib)).raw(), objects * bytes);
}

RC_GTEST_PROP(ObjectStarts, FindsTheObjectOverEachCardWhateverWasThereBefore, ()) {
  const Opened<ObjectStarts> starts;
  for (const Interval dead : pick_objects(mib / word_bytes)) {
    starts.record(dead.begin, dead.bytes());
  }
  std::vector<Interval> objects = pick_objects(mib / word_bytes);
  if (pick(0, 1) == 1) std::ranges::reverse(objects);
  for (const Interval object : objects) starts.record(object.begin, object.bytes());
  for (const Interval object : objects) {
    Offset card = ObjectStarts::align_up(object.begin);
    while (card < object.end && starts.covering(card) == object.begin) card += card_bytes;
    RC_ASSERT(card.raw() >= object.end.raw());
  }
}

RC_GTEST_PROP(CardTable, FindsExactlyTheDirtyCardsOfARange, ()) {
  const Opened<CardTable> cards;
  const std::size_t from = pick(0, 100);
  const std::size_t to = pick(from, 100);
  std::set<std::size_t> expected;
  for (std::size_t count = pick(0, 20); count > 0; --count) {
    const std::size_t card = pick(0, 110);
    cards.set(Offset(card * card_bytes + pick(0, card_bytes - 1)), Card::dirty);
    if (from <= card && card < to) expected.insert(card);
  }
  std::set<std::size_t> found;
  const Offset end(to * card_bytes);
  for (Offset at(from * card_bytes); (at = cards.next_marked(at, end)) < end; at += card_bytes) {
    found.insert(at.raw() / card_bytes);
  }
  RC_ASSERT(found == expected);
}

TEST(CardTable, TheBarriersBiasedAddressIsTheSlotsCard) {
  const Opened<CardTable> cards;
  const Address view(Word{5} << 40);
  const Offset slot(3 * mib + 1000);
  const Word card = cards.biased_for(view) + ((view + slot.raw()).raw() >> barriers::card_shift);
  *reinterpret_cast<std::uint8_t*>(card) = barriers::dirty_card;
  EXPECT_EQ(cards.next_marked(Offset(), Offset(8 * mib)), CardTable::align_down(slot));
}

TEST(SideTable, ClearingAndDiscardingSpareTheNeighbours) {
  const Opened<CardTable> cards;
  const Offset end(8 * mib);
  for (Offset at; at < end; at += card_bytes) cards.set(at, Card::dirty);
  const auto first_clean = [&] {
    Offset at;
    while (at < end && cards.get(at) == Card::dirty) at += card_bytes;
    return at;
  };
  cards.discard({Offset(mib), Offset(5 * mib)});  // A page of cards covers 2 MiB.
  EXPECT_EQ(first_clean(), Offset(2 * mib));
  EXPECT_EQ(cards.next_marked(Offset(2 * mib), end), Offset(4 * mib));
  cards.clear({Offset(card_bytes), Offset(3 * card_bytes)});
  EXPECT_EQ(first_clean(), Offset(card_bytes));
  EXPECT_EQ(cards.next_marked(Offset(card_bytes), end), Offset(3 * card_bytes));
}

}  // namespace
}  // namespace tessera::runtime
