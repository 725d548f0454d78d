// Settings, callbacks, the log, snapshots and the debugging allocator.
#include <gc/gc_mark.h>
#include <gmock/gmock.h>

#include <array>
#include <csignal>

#include "tests/runtime/libgc/suite.hpp"

extern "C" int tessera_gc_write_snapshot(const char* path);

namespace tessera::test {
namespace {

using ::testing::HasSubstr;

TESSERA_LIBGC_SUITE(Observing);

TEST_P(Observing, AProgramThatAllocatesLittleGetsNoThreadAndNoCollection) {
  run("", [] {
    for (int i = 0; i < 10'000; ++i) ASSERT_NE(GC_malloc(50), nullptr);
    const std::filesystem::directory_iterator threads("/proc/self/task");
    EXPECT_EQ(std::distance(begin(threads), end(threads)), 1);
    EXPECT_EQ(GC_get_gc_no(), 0U);
    EXPECT_GE(GC_get_total_bytes(), 500'000U);
  });
}

TEST_P(Observing, TwoVariablesKeepTheCollectorFromStartingAnyThread) {
  run("", [] {
    set_variable("GC_MARKERS", "1");
    set_variable("GC_DISABLE_INCREMENTAL", "1");
    void** list = nullptr;
    for (int i = 0; i < 50'000; ++i) list = new (GC_malloc(1000)) void*(list);
    const std::filesystem::directory_iterator threads("/proc/self/task");
    EXPECT_EQ(std::distance(begin(threads), end(threads)), 1);
    EXPECT_GT(GC_get_gc_no(), 2U);
    GC_reachable_here(list);
  });
}

TEST_P(Observing, EveryPauseLooksLikeOneWholeCollection) {
  run(busy, [] {
    static std::string seen;
    GC_set_on_collection_event([](GC_EventType event) { seen += static_cast<char>('0' + event); });
    GC_set_start_callback([] { seen += 's'; });
    GC_set_push_other_roots([] { seen += 'r'; });
    static std::array<void*, 20'000> held;
    for (std::size_t i = 0; GC_get_gc_no() < 40; ++i) held[i % held.size()] = GC_malloc(100);
    std::string expected;
    for (GC_word i = 0; i < GC_get_gc_no(); ++i) expected += "0s671r289345";
    EXPECT_EQ(seen, expected);
  });
}

TEST_P(Observing, CollectionsCanBeDisabledOrGivenUp) {
  run(busy, [] {
    void** list = nullptr;
    for (int i = 0; i < 20'000; ++i) list = new (GC_malloc(8)) void*(list);
    const GC_word before = GC_get_gc_no();
    GC_disable();
    GC_gcollect();
    GC_enable();
    static int calls = 0;
    EXPECT_EQ(GC_try_to_collect([] { return ++calls > 3 ? 1 : 0; }), 0);
    EXPECT_EQ(GC_get_gc_no(), before);
    churn();
    EXPECT_EQ(GC_try_to_collect([] { return 0; }), 1);
    int length = 0;
    for (; list != nullptr; list = static_cast<void**>(*list)) ++length;
    EXPECT_EQ(length, 20'000);
  });
}

TEST_P(Observing, TheEnvironmentIsReadAndItsMistakesAreNamed) {
  const auto body = [] {
    set_variable("GC_INITIAL_HEAP_SIZE", "12M");
    set_variable("GC_FREE_SPACE_DIVISOR", "7");
    set_variable("GC_MARKERS", "lots");
    for (int i = 0; i < 10'000; ++i) ASSERT_NE(GC_malloc_atomic(1000), nullptr);
    EXPECT_EQ(GC_get_gc_no(), 0U);
    EXPECT_EQ(GC_get_heap_size(), 12U << 20);
    EXPECT_EQ(GC_get_free_space_divisor(), 7U);
  };
  run("tenuring=3", body, "GC_MARKERS is not a number.*option tenuring does not apply to libgc");
  EXPECT_DEATH((set_variable("TESSERA_OPTIONS", "heap=much"), GC_init()),
               "TESSERA_OPTIONS: .*heap");
  EXPECT_DEATH((GC_init(), GC_free(this)), "GC_free was given an address that is not in an object");
}

TEST_P(Observing, TheLogIsWholeAtExit) {
  const Folder folder;
  run(("log=" + folder / "gc.log").c_str(), [] {
    churn(2);
    GC_gcollect();
  });
  const std::string log = folder.read("gc.log");
  EXPECT_THAT(log, HasSubstr("collector marksweep"));
  EXPECT_THAT(log, HasSubstr("GC(2) Pause Full (System.gc())"));
  EXPECT_THAT(log, HasSubstr("gc,heap,exit"));
}

TEST_P(Observing, ASnapshotIsWrittenOnACallOnASignalOrWhenTheHeapIsFull) {
  const Folder folder;
  run(("heap=4M,oom-snapshot=" + folder / "full").c_str(), [&] {
    set_variable("TESSERA_SNAPSHOT", (folder / "signal").c_str());
    set_variable("TESSERA_SNAPSHOT_SIGNAL", std::to_string(SIGUSR2).c_str());
    static void** list = static_cast<void**>(GC_debug_malloc(40, "maker.c", 7));
    EXPECT_EQ(tessera_gc_write_snapshot((folder / "call").c_str()), 0);
    EXPECT_EQ(tessera_gc_write_snapshot((folder / "no/folder").c_str()), ENOENT);
    ::raise(SIGUSR2);
    GC_set_warn_proc(GC_ignore_warn_proc);
    while (void* const cell = GC_malloc(1000)) list = new (cell) void*(list);
  });
  EXPECT_THAT(folder.read("call"), HasSubstr("\"maker.c:7\""));
  EXPECT_THAT(folder.read("signal"), HasSubstr("(words in scanned memory)"));
  EXPECT_THAT(folder.read("full"), HasSubstr("\"normal, 1024 bytes\""));
}

TEST_P(Observing, LeaksAndOverwritesAreNamedByWhereTheyWereAllocated) {
  const auto body = [] {
    GC_set_find_leak(1);
    apart([] {
      for (std::size_t i = 0; i < Watched::few; ++i)
        EXPECT_NE(GC_debug_malloc(10, "leaky.c", 3), nullptr);
    });
    GC_gcollect();
    auto* const text = static_cast<char*>(GC_debug_malloc_atomic(8, "careless.c", 5));
    const volatile std::size_t bytes = 9;
    std::fill_n(text, std::size_t{bytes}, 'x');
    GC_debug_free(text);
  };
  run("", body, "leaked objects.*leaky.c:3, 10 bytes.*Smashed the end.*careless.c:5");
}

}  // namespace
}  // namespace tessera::test
