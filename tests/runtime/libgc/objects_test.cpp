// What keeps an object alive, and what allocation promises.
#include <dlfcn.h>
#include <gc/gc_gcj.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>

#include <array>
#include <cstring>
#include <new>

#include "tests/runtime/libgc/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_LIBGC_SUITE(Objects);

constexpr std::size_t many = Watched::many;
constexpr std::size_t few = Watched::few;

/// Has `keep(i, object)` put each of many objects somewhere, and returns how many that has kept
/// through both young and full collections.
std::size_t kept_by(const std::function<void(std::size_t, char*)>& keep) {
  Watched& watched = *new Watched;
  churn();
  apart([&] {
    for (std::size_t i = 0; i < many; ++i) keep(i, static_cast<char*>(watched.add(GC_malloc(64))));
  });
  churn();
  GC_gcollect();
  return watched.alive();
}

std::size_t kept_in(void* memory, std::size_t displacement = 0, std::size_t stride = 1) {
  const std::size_t kept = kept_by([&](std::size_t i, char* object) {
    static_cast<char**>(memory)[i * stride] = object + displacement;
  });
  GC_reachable_here(memory);
  return kept;
}

void* table() { return GC_malloc(many * sizeof(void*)); }

TEST_P(Objects, EverySizeIsClearedAlignedAndKnownFromInside) {
  run(busy, [] {
    for (std::size_t bytes = 0; bytes < 100'000; bytes += 1 + bytes / 16) {
      for (int i = 0; i < 8; ++i) {
        auto* const object = static_cast<char*>(GC_malloc(bytes));
        ASSERT_EQ(reinterpret_cast<GC_word>(object) % 16, 0U);
        ASSERT_GT(GC_size(object), bytes);
        ASSERT_EQ(GC_base(object + bytes), object);
        ASSERT_EQ(std::count(object, object + bytes, 0), static_cast<long>(bytes));
        std::memset(object, 1, bytes);
        if (i % 2 == 0) GC_free(object);
      }
    }
    for (std::size_t alignment = 8; alignment <= 65536; alignment *= 2) {
      for (const std::size_t bytes : {1U, 100U, 700U, 5000U, 9000U})
        ASSERT_EQ(reinterpret_cast<GC_word>(GC_memalign(alignment, bytes)) % alignment, 0U);
    }
    int local = 0;
    EXPECT_EQ(GC_base(&local), nullptr);
    EXPECT_FALSE(GC_is_heap_ptr(&local));
  });
}

TEST_P(Objects, ReallocKeepsTheKindAndContentsAndClearsTheRest) {
  run(busy, [] {
    auto* text = static_cast<char*>(GC_realloc(nullptr, 100));
    std::memset(text, 'a', 100);
    text = static_cast<char*>(GC_realloc(GC_realloc(GC_realloc(text, 70), 100), 20'000));
    EXPECT_EQ(std::string(text), std::string(70, 'a'));
    EXPECT_EQ(GC_get_kind_and_size(GC_realloc(GC_strdup("atomic"), 500), nullptr), GC_I_PTRFREE);
    EXPECT_EQ(GC_realloc(text, 0), nullptr);
  });
}

TEST_P(Objects, OnlyScannedKindsKeepWhatTheyPointAt) {
  run(busy, [] {
    EXPECT_EQ(kept_in(table()), many);
    EXPECT_EQ(kept_in(table(), 64), many);
    EXPECT_LT(kept_in(GC_malloc_atomic(many * sizeof(void*))), few);
    std::vector<void**> holders(many);
    EXPECT_EQ(kept_by([&](std::size_t i, char* object) {
                *(holders[i] = static_cast<void**>(GC_malloc_uncollectable(8))) = object;
              }),
              many);
  });
}

TEST_P(Objects, WithoutInteriorPointersOnlyRegisteredDisplacementsCount) {
  run(busy, [] {
    GC_set_all_interior_pointers(0);
    GC_register_displacement(3);
    EXPECT_EQ(GC_size(GC_malloc(16)), 16U);
    EXPECT_EQ(kept_in(table(), 3), many);
    EXPECT_LT(kept_in(table(), 8), few);
  });
}

TEST_P(Objects, TypedObjectsAreScannedWhereTheirDescriptorsSay) {
  run(busy, [] {
    std::array<GC_word, 2 * many / 64 + 1> even{};
    even.fill(0x5555'5555'5555'5555);
    const auto long_object = [&] {
      return static_cast<void**>(
          GC_malloc_explicitly_typed(16 * many, GC_make_descriptor(even.data(), 2 * many)));
    };
    const auto array = [&] {
      return static_cast<void**>(
          GC_calloc_explicitly_typed(many / 2, 32, GC_make_descriptor(even.data(), 4)));
    };
    EXPECT_EQ(kept_in(long_object(), 0, 2), many);
    EXPECT_LT(kept_in(long_object() + 1, 0, 2), few);
    EXPECT_EQ(kept_in(array(), 0, 2), many);
    EXPECT_LT(kept_in(array() + 1, 0, 2), few);

    GC_init_gcj_malloc(0, nullptr);
    static std::array<GC_word, 2> type{0, (many / 2 + 1) * sizeof(void*) | GC_DS_LENGTH};
    const std::size_t half =
        kept_in(static_cast<void**>(GC_gcj_malloc(8 * many + 8, type.data())) + 1);
    EXPECT_TRUE(half >= many / 2 && half < many / 2 + few) << half;
  });
}

TEST_P(Objects, AMarkProcedureMayLeadOutsideTheHeap) {
  run(busy, [] {
    const GC_mark_proc mark = [](GC_word* object, GC_ms_entry* top, GC_ms_entry* limit,
                                 GC_word count) {
      auto* const outside = reinterpret_cast<void**>(*object);
      for (GC_word i = 0; outside != nullptr && i < count; ++i)
        top = GC_MARK_AND_PUSH(outside[i], top, limit, nullptr);
      return top;
    };
    const unsigned kind =
        GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark), many), 0, 1);
    auto* const owner = static_cast<void***>(GC_generic_malloc(8, static_cast<int>(kind)));
    std::vector<void*> outside(many);
    *owner = outside.data();
    EXPECT_EQ(kept_in(outside.data()), many);
    GC_reachable_here(owner);
  });
}

TEST_P(Objects, RootsCanBeAddedExcludedRemovedAndPushed) {
  run(busy, [] {
    static std::array<void*, many> data;
    EXPECT_EQ(kept_in(data.data()), many);
    GC_exclude_static_roots(data.begin(), data.end());
    EXPECT_LT(kept_in(data.data()), few);

    static std::vector<void*> outside(many);
    GC_add_roots(outside.data(), outside.data() + many);
    EXPECT_EQ(kept_in(outside.data()), many);
    GC_remove_roots(outside.data(), outside.data() + many);
    EXPECT_LT(kept_in(outside.data()), few);

    static const GC_push_other_roots_proc earlier = GC_get_push_other_roots();
    GC_set_push_other_roots([] {
      GC_push_all(outside.data(), outside.data() + many);
      earlier();
    });
    EXPECT_EQ(kept_in(outside.data()), many);
  });
}

TEST_P(Objects, ALibraryIsARootFromItsLoadingToItsUnloading) {
  run(busy, [] {
    churn();
    void* const library = ::dlopen(TESSERA_LIBGC_PLUGIN, RTLD_NOW);
    ASSERT_NE(library, nullptr);
    EXPECT_EQ(kept_in(::dlsym(library, "plugin_roots")), many);
    ::dlclose(library);
    churn();
  });
}

TEST_P(Objects, InlineFreeListsSurviveCollections) {
  run(busy, [] {
    GC_set_all_interior_pointers(0);
    static std::array<void*, GC_TINY_FREELISTS> lists;
    void* list = nullptr;
    constexpr GC_word length = 200'000;
    for (GC_word i = 0; i < length; ++i) {
      void* cell = nullptr;
      GC_CONS(cell, i, list, lists.data());
      list = cell;
    }
    GC_word left = length;
    for (auto* cell = static_cast<void**>(list); cell != nullptr;
         cell = static_cast<void**>(cell[1]))
      ASSERT_EQ(reinterpret_cast<GC_word>(cell[0]), --left);
    EXPECT_EQ(left, 0U);
    EXPECT_GT(GC_get_gc_no(), 4U);
  });
}

TEST_P(Objects, AFullHeapCallsTheHandlerWhichMayThrow) {
  run("heap=8M", [] {
    GC_set_warn_proc(GC_ignore_warn_proc);
    EXPECT_EQ(GC_malloc(std::size_t{1} << 62), nullptr);
    GC_set_oom_fn([](std::size_t /*bytes*/) -> void* { throw std::bad_alloc(); });
    static std::array<void*, 10'000> held;
    std::size_t count = 0;
    EXPECT_THROW(for (;;) held.at(count++) = GC_malloc(1000), std::bad_alloc);
    EXPECT_GT(count, 7000U);
    EXPECT_LE(count, 8193U);
    held.fill(nullptr);
    churn();
  });
}

TEST_P(Objects, FreedMemoryIsUsedAgainWithoutACollection) {
  run("", [] {
    GC_disable();
    std::vector<void*> objects(1000);
    for (std::size_t round = 0; round < 100; ++round) {
      for (std::size_t i = 0; i < objects.size(); ++i)
        GC_free(std::exchange(objects[i], GC_malloc(i % 100 == 0 ? 20'000 : 200)));
    }
    EXPECT_EQ(GC_get_gc_no(), 0U);
    EXPECT_LT(GC_get_heap_size(), 2U << 20);
  });
}

TEST_P(Objects, MemoryGoesBackToTheKernel) {
  run("", [] {
    const auto resident = [] {
      std::size_t pages = 0;
      std::ifstream("/proc/self/statm") >> pages >> pages;
      return pages * 4096;
    };
    static std::array<void*, 400> held;
    apart([] {
      for (void*& object : held) object = std::memset(GC_malloc_atomic(100'000), 1, 100'000);
    });
    const std::size_t before = resident();
    held.fill(nullptr);
    for (int i = 0; i < 5; ++i) GC_gcollect();
    EXPECT_GT(GC_get_unmapped_bytes(), 30U << 20);
    EXPECT_LT(resident() + (25U << 20), before);
  });
}

}  // namespace
}  // namespace tessera::test
