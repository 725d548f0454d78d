// The first line names the leak.
#include "tests/tools/heap/fixture.hpp"

namespace tessera::test {
namespace {

/// A server whose index, a tree of 2,047 objects and 2 MB, is far larger than any leak beside it.
struct Server : MadeHeap {
  Server() { grow(index, 10); }

  void grow(std::size_t node, int levels) {
    if (levels == 0) return;
    for (const char* side : {"left", "right"}) grow(hang(node, side, "Branch", 1024), levels - 1);
  }

  std::size_t self = hang(globals, "", "Server", 64);
  std::size_t index = hang(self, "index", "Branch", 1024);
};

class LeaksBetween : public Leaks {
 protected:
  /// `plant(server, is_later)` adds to each of two snapshots.
  template <class Plant>
  std::string headline(Plant plant) {
    Server before;
    Server after;
    plant(before, false);
    plant(after, true);
    return first_line({write(before), write(after)});
  }
};

TEST_F(Leaks, TheMapIsNamedAndNeitherItsOwnerNorItsEntries) {
  Server heap;
  heap.hang_map(heap.self, "sessions", 1000, "Session", 4080);
  const std::vector<Json> holders = records("holder", {write(heap)});
  ASSERT_EQ(holders.size(), 2);
  EXPECT_EQ(holders[0]["type"], "HashMap");
  EXPECT_EQ(holders[0]["at"], "Globals > Server.sessions");
  EXPECT_EQ(holders[0]["retained_bytes"], 1000 * 4096);
  EXPECT_EQ(holders[0]["holds_type"], "Session");
  EXPECT_EQ(holders[0]["holds_objects"], 1000);
  EXPECT_EQ(holders[0]["growth_bytes"], nullptr);
  EXPECT_EQ(holders[1]["at"], "Globals > Server.index");
  EXPECT_EQ(holders[1]["retained_bytes"], 2047 * 1024);
  EXPECT_EQ(holders[1]["holds_objects"], 2046);
}

TEST_F(LeaksBetween, ASmallLeakIsFoundBesideALargerMapOfTheSameType) {
  EXPECT_EQ(
      headline([](Server& heap, bool later) {
        heap.hang_map(heap.self, "users", 3000, "Session");
        heap.hang_map(heap.self, "sessions", later ? 260 : 100, "Session");
      }),
      "HashMap at Globals > Server.sessions grew by 10.0 KiB, and holds 260 x Session (+160).");
}

TEST_F(LeaksBetween, TheLeakMayBeNewOrHaveNoObjectsOfItsOwn) {
  EXPECT_EQ(headline([](Server& heap, bool later) {
              if (later) heap.hang_map(heap.self, "seen", 160, "Key");
            }),
            "HashMap at Globals > Server.seen grew by 10.0 KiB, and holds 160 x Key (+160).");
  EXPECT_EQ(headline([](Server& heap, bool later) {
              heap.hang(heap.hang(heap.self, "ids", "HashMap", 24), "table", "Array<int>",
                        later ? 9216 : 1024);
            }),
            "HashMap at Globals > Server.ids grew by 8.0 KiB.");
}

TEST_F(LeaksBetween, NewEntriesMayBeLargerThanTheOld) {
  EXPECT_EQ(headline([](Server& heap, bool later) {
              const std::size_t table = heap.hang_map(heap.self, "texts", 500, "Text") + 1;
              for (int i = 0; later && i < 100; ++i) heap.hang(table, "", "Text", 1024);
            }),
            "HashMap at Globals > Server.texts grew by 100.0 KiB, and holds 600 x Text (+100).");
}

TEST_F(LeaksBetween, ALeakSpreadOverManyMapsIsOneLine) {
  EXPECT_EQ(headline([](Server& heap, bool later) {
              const std::size_t shards =
                  heap.hang(heap.self, "shards", "Array<Field<HashMap>>", 512);
              for (int i = 0; i < 64; ++i) heap.hang_map(shards, "", later ? 20 : 4, "Item");
            }),
            "64 x HashMap at Globals > Server.shards[63] grew by 64.0 KiB, and holds 1,280 x Item "
            "(+1,024).");
}

TEST_F(LeaksBetween, AMapInsideAMapIsNamed) {
  EXPECT_EQ(headline([](Server& heap, bool later) {
              const std::size_t table = heap.hang_map(heap.self, "caches", 100, "Name") + 1;
              heap.hang_map(table, "", later ? 260 : 100, "Item");
            }),
            "HashMap at Globals > Server.caches.table[100] grew by 10.0 KiB, and holds 260 x Item "
            "(+160).");
}

TEST_F(LeaksBetween, ADictionaryWithAFieldForEachEntryIsOneHolder) {
  EXPECT_EQ(headline([](Server& heap, bool later) {
              const std::size_t owner = heap.hang(heap.self, "files", "Object", 24);
              for (int i = 0; i < (later ? 50 : 10); ++i)
                heap.hang(owner, "f" + std::to_string(i), "Buffer", 1024);
            }),
            "Object at Globals > Server.files grew by 40.0 KiB, and holds 50 x Buffer (+40).");
}

TEST_F(LeaksBetween, AStructureThatAThreadHappensToHoldHasNotGrown) {
  for (const bool held_later : {false, true}) {
    EXPECT_EQ(
        headline([held_later](Server& heap, bool later) {
          heap.hang_map(heap.self, "sessions", later ? 260 : 100, "Session");
          const std::size_t users = heap.hang_map(heap.self, "users", 3000, "Session");
          const std::size_t locals = heap.add("Locals of main", 0, NodeType::synthetic);
          heap.link(0, locals);
          if (later != held_later) return;
          heap.link(locals, heap.index);
          heap.link(locals, users);
        }),
        "HashMap at Globals > Server.sessions grew by 10.0 KiB, and holds 260 x Session (+160).");
  }
}

TEST_F(LeaksBetween, WhatShrinksHidesNoLeak) {
  EXPECT_EQ(
      headline([](Server& heap, bool later) {
        heap.hang_map(heap.self, "queue", later ? 10 : 3000, "Session");
        heap.hang_map(heap.self, "sessions", later ? 260 : 100, "Session");
      }),
      "HashMap at Globals > Server.sessions grew by 10.0 KiB, and holds 260 x Session (+160).");
  EXPECT_EQ(headline([](Server& /*heap*/, bool /*later*/) {}), "Nothing grew.");
}

TEST_F(Leaks, TypesAreComparedByName) {
  MadeHeap before;
  MadeHeap after;
  before.hang_map(MadeHeap::globals, "", 10, "Session");
  for (const char* text : {"a secret", "another"})
    after.link(MadeHeap::globals, after.add(text, 32, NodeType::string));
  after.hang_map(MadeHeap::globals, "", 30, "Session");
  const std::vector<Json> types = records("type", {write(before), write(after)});
  ASSERT_EQ(types.size(), 3);
  EXPECT_EQ(types[0], Json({{"record", "type"},
                            {"type", "Session"},
                            {"objects", 30},
                            {"bytes", 1440},
                            {"growth_objects", 20},
                            {"growth_bytes", 960}}));
  EXPECT_EQ(types[2]["type"], "(string)");
  EXPECT_EQ(types[2]["objects"], 2);
}

}  // namespace
}  // namespace tessera::test
