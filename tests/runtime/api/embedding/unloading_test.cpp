// Released types are freed when their last objects have died, and their numbers are used again.
#include <algorithm>
#include <array>
#include <atomic>
#include <random>
#include <tessera/cleanup.hpp>
#include <tessera/dynamic.hpp>
#include <tessera/string.hpp>
#include <thread>
#include <vector>

#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Unloading);

constexpr std::size_t most_types = 262'144;
constexpr std::array<std::size_t, 1> at_0{0};
constexpr std::array<std::size_t, 1> at_8{8};

/// Counts the unloading of its types. It must outlast their heaps.
class Unloads {
 public:
  /// Its second word is a slot.
  const DynamicType& record(std::size_t bytes = 16, const DynamicType* base = nullptr) {
    return DynamicType::define(
        {.name = "record", .bytes = bytes, .slots = at_8, .base = base, .data = this});
  }
  /// The same, with a tail of slots.
  const DynamicType& table(std::size_t bytes = 16) {
    return DynamicType::define({.name = "table",
                                .bytes = bytes,
                                .slots = at_8,
                                .element_bytes = 8,
                                .element_slots = at_0,
                                .data = this});
  }
  const DynamicType& text() {
    return DynamicType::define({.name = "text", .bytes = 8, .element_bytes = 1, .data = this});
  }

  static void release(const DynamicType& type) {
    type.release([](void* self) { ++static_cast<Unloads*>(self)->count_; });
  }

  [[nodiscard]] std::size_t count() const { return count_; }
  /// A heap's own thread may be the one that unloads them.
  [[nodiscard]] bool reach(std::size_t wanted) const {
    return eventually([&] { return count_ >= wanted; }) && count_ == wanted;
  }

 private:
  std::atomic<std::size_t> count_{0};
};

/// Runs the cycle that comes by itself, which is not the full collection unless under `parallel`.
/// The caller has released a type.
void define_until_unloaded(Mutator& m, const Unloads& unloads, std::size_t wanted) {
  constexpr std::size_t enough_for_a_survey = 9000;
  for (std::size_t i = 0; i < enough_for_a_survey; ++i)
    DynamicType::define({.name = "passing", .bytes = 8 + i % 5 * 8}).release();
  EXPECT_TRUE(m.blocking([&] { return unloads.reach(wanted); }));
}

TEST_P(Unloading, ATypeLastsAsLongAsItsLastObject) {
  Unloads unloads;
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  const std::array types{&unloads.record(), &unloads.table(), &unloads.text()};
  const Local<Array<Field<Value>>> kept(m, m.make_array<Field<Value>>(types.size()));
  for (std::size_t i = 0; i < types.size(); ++i) {
    const Ref<DynamicObject> object = DynamicObject::make(m, *types[i], i * 300'000);
    kept[i] = object;
    Unloads::release(*types[i]);
  }
  for (std::size_t i = 0; i < types.size(); ++i) {
    shake(m);
    EXPECT_TRUE(unloads.reach(i));
    ASSERT_EQ(DynamicObject::type_of(kept[i]), types[i]);
    const Ref<DynamicObject> copy = DynamicObject::make(m, *types[i]);
    kept[i] = copy;
    m.collect();
    EXPECT_EQ(unloads.count(), i);
    kept[i] = nullptr;
  }
  m.collect();
  EXPECT_TRUE(unloads.reach(types.size()));
}

TEST_P(Unloading, ABaseOutlastsTheTypesThatDeriveFromIt) {
  Unloads unloads;
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  std::array both{&unloads.record(), &unloads.record()};
  std::ranges::sort(both, {}, [](const DynamicType* type) { return type->key().header; });
  const DynamicType& base = *both[1];
  Unloads::release(*both[0]);
  m.collect();
  ASSERT_TRUE(unloads.reach(1));
  const DynamicType& derived = unloads.record(24, &base);
  EXPECT_LT(derived.key().header, base.key().header) << "it has the number that was freed";
  Unloads::release(base);
  m.collect();

  Local<DynamicObject> object(m, DynamicObject::make(m, derived));
  Unloads::release(derived);
  m.collect();
  EXPECT_TRUE(DynamicObject::cast(object, base));
  EXPECT_EQ(unloads.count(), 1);
  object = DynamicObject::make(m, base);
  m.collect();
  EXPECT_TRUE(unloads.reach(2));
  EXPECT_EQ(DynamicObject::type_of(object), &base);
  object = nullptr;
  m.collect();
  EXPECT_TRUE(unloads.reach(3));
}

TEST_P(Unloading, AFinalizerThatRevivesAnObjectKeepsItsType) {
  Unloads unloads;
  Heap heap(precise("verify=on,finalizers=manual"));
  Mutator m(heap);
  Root<DynamicObject> revived(m);
  const DynamicType& type = unloads.record();
  add_finalizer(m, DynamicObject::make(m, type),
                [&](Mutator& /*own*/, Handle<DynamicObject> object) { revived = object; });
  Unloads::release(type);
  shake(m);
  m.collect();
  ASSERT_EQ(run_cleanups(m), 1);
  m.collect();
  EXPECT_EQ(unloads.count(), 0);
  EXPECT_EQ(DynamicObject::type_of(revived), &type);
  revived = nullptr;
  m.collect();
  EXPECT_TRUE(unloads.reach(1));
}

TEST_P(Unloading, DeadObjectsInRegionsThatStayDoNotOutlastTheirTypes) {
  for (const bool is_full : {true, false}) {
    Unloads unloads;
    Heap heap(precise("verify=on,uncommit-delay=50ms"));
    Mutator m(heap);
    // So few that no region is worth emptying.
    constexpr std::size_t doomed = 12;
    constexpr std::size_t nodes_between = 12'000;
    Local<Array<Field<Value>>> kept(m, m.make_array<Field<Value>>(doomed));
    Local<Node> list(m);
    for (std::size_t i = 0; i < doomed; ++i) {
      for (std::size_t j = 1; j <= nodes_between; ++j)
        list = m.make<Node>(list, i * nodes_between + j);
      const DynamicType& type = i % 2 == 0 ? unloads.record(16 + 8 * i) : unloads.table(8 + 8 * i);
      const Ref<DynamicObject> object = DynamicObject::make(m, type, i % 2 * (i - 1) * 10);
      kept[i] = object;
      Unloads::release(type);
    }
    m.collect();
    for (std::size_t i = 0; i < doomed; ++i) {
      const Ref<Node> young = m.make<Node>(nullptr, i);  // Dirties the card of each.
      DynamicObject::cast(kept[i], *DynamicObject::type_of(kept[i]))->at(8) = young;
    }
    kept = nullptr;
    is_full ? m.collect() : define_until_unloaded(m, unloads, doomed);
    EXPECT_TRUE(unloads.reach(doomed));

    for (std::size_t i = 0; i < doomed; ++i) Unloads::release(unloads.record(4096));
    shake(m);
    EXPECT_TRUE(is_list(list, doomed * nodes_between));
    EXPECT_TRUE(unloads.reach(2 * doomed));
  }
}

TEST_P(Unloading, DefiningTypesStartsACycleThatKeepsThoseOfYoungObjects) {
  Unloads kept_types;
  Unloads unloads;
  Heap heap(precise("verify=on,uncommit-delay=50ms"));
  std::atomic<bool> was_for_types{false};
  const Heap::Subscription listening = heap.listen([&](const Event& event) {
    if (event.cause == "types") was_for_types = true;
  });
  Mutator m(heap);
  const DynamicType& record = kept_types.record();
  const DynamicType& text = kept_types.text();
  const Local<DynamicObject> small(m, DynamicObject::make(m, record));
  const Local<DynamicObject> large(m, DynamicObject::make(m, text, mib));
  for (const DynamicType* type : {&record, &text, &unloads.record()}) Unloads::release(*type);
  define_until_unloaded(m, unloads, 1);
  EXPECT_TRUE(m.blocking([&] { return eventually([&] { return was_for_types.load(); }); }));
  m.collect(Collection::young);
  EXPECT_EQ(kept_types.count(), 0);
}

TEST_P(Unloading, EveryHeapHasASayUntilItEnds) {
  Unloads unloads;
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  const DynamicType& type = unloads.record();
  {
    Heap other(precise("verify=on"));
    Mutator visitor(other);
    const Local<DynamicObject> object(visitor, DynamicObject::make(visitor, type));
    Unloads::release(type);
    visitor.collect();
    Mutator(heap).collect();
    EXPECT_EQ(unloads.count(), 0);
    EXPECT_EQ(DynamicObject::type_of(object), &type);
  }
  m.collect();
  EXPECT_TRUE(unloads.reach(1));
}

TEST_P(Unloading, NamesInACensusAndAProfileOutlastTheirTypes) {
  Unloads unloads;
  Heap heap(precise("sampling=on,sample-interval=64K"));
  Mutator m(heap);
  const DynamicType& type = unloads.text();
  Local<DynamicObject> object(m, DynamicObject::make(m, type, 4 * mib));
  const std::vector<TypeCount> census = m.census();
  Unloads::release(type);
  object = nullptr;
  m.collect();
  ASSERT_TRUE(unloads.reach(1));
  for (int i = 0; i < 100; ++i) DynamicType::define({.name = "next", .bytes = 8}).release();
  EXPECT_EQ(census.at(0).type, "text");
  EXPECT_NE(m.blocking([&] { return heap.allocation_profile(); }).find(";text "),
            std::string::npos);
}

TEST_P(Unloading, ATypeMayBeNamedByAStringThatMovesAsItIsDefined) {
  Heap heap(precise());
  const std::jthread other = keep_collecting(heap);
  Mutator m(heap);
  DynamicType::define({.name = "first", .bytes = 8}).release();
  for (int i = 0; i < 20; ++i) {
    const Local<String> name(m, String::make(m, "class " + std::to_string(i)));
    while (!barriers::poll_flag(detail::block_of(m))) std::this_thread::yield();
    const DynamicType& type = DynamicType::define({.name = name->view(), .bytes = 8});
    const Local<DynamicObject> object(m, DynamicObject::make(m, type));
    const std::vector<TypeCount> census = m.census();
    EXPECT_EQ(std::ranges::count(census, name->view(), &TypeCount::type), 1);
  }
}

TEST_P(Unloading, TypesThatTheirClassesReleaseNeverRunOut) {
  in_new_process([] {
    Unloads unloads;
    Heap heap(precise("heap=256M,young=128M"));
    Mutator m(heap);
    // Nothing but the shortage of numbers brings on a collection.
    constexpr std::size_t held = most_types - 1000;
    for (std::size_t i = 0; i < held; ++i) unloads.record();
    constexpr std::size_t passing = 4000;
    for (std::size_t i = 0; i < passing; ++i) {
      const DynamicType& type = unloads.record();
      add_phantom(m, DynamicObject::make(m, type), [&type] { Unloads::release(type); });
    }
    EXPECT_GE(unloads.count(), passing - 2000);
    EXPECT_LE(DynamicType::count(), most_types);
  });
}

TEST_P(Unloading, ThreadsDefineUseAndReleaseTypesAtOnce) {
  constexpr unsigned threads = 3;
  constexpr std::size_t rounds = sanitized ? 4000 : 12'000;
  for (const std::string_view stacks : {"stacks=scanned", "stacks=precise"}) {
    Unloads unloads;
    {
      Heap heap(Options::parse(stacks, options("verify=on,workers=2")));
      const auto churn = [&](unsigned seed) {
        Mutator m(heap);
        std::mt19937 random(seed);
        constexpr std::size_t places = 512;
        std::array<const DynamicType*, places> types{};
        const Local<Array<Field<Value>>> kept(m, m.make_array<Field<Value>>(places));
        for (std::size_t round = 0; round < rounds; ++round) {
          const std::size_t at = random() % places;
          if (types[at] != nullptr) {
            ASSERT_EQ(DynamicObject::type_of(kept[at]), types[at]);
            ASSERT_EQ(DynamicObject::cast(kept[at], *types[at])->at(8).as<Node>()->value, at);
          }
          const bool has_tail = random() % 2 == 0;
          const std::size_t bytes = 16 + random() % 8 * 8;
          types[at] = has_tail ? &unloads.table(bytes) : &unloads.record(bytes);
          const Local<Node> node(m, m.make<Node>(nullptr, at));
          const Ref<DynamicObject> object =
              DynamicObject::make(m, *types[at], has_tail ? random() % 100 : 0);
          object->at(8) = node;
          kept[at] = object;
          Unloads::release(*types[at]);
          make_garbage(m, 1024);
          if (random() % 4000 == 0) m.collect();
        }
      };
      std::vector<std::jthread> all;
      for (unsigned seed = 0; seed < threads; ++seed) all.emplace_back(churn, seed);
    }
    EXPECT_EQ(unloads.count(), threads * rounds);
  }
}

TEST_P(Unloading, MistakesAreNamed) {
  const auto use_after_release = [] {
    const Heap uncollected(precise());  // Keeps the type loaded.
    Heap heap(Options::parse("verify=on", precise()));
    Mutator m(heap);
    const DynamicType& type = DynamicType::define({.name = "gone", .bytes = 8});
    type.release();
    m.collect();
    DynamicObject::make(m, type);
    m.collect();
  };
  EXPECT_DEATH(use_after_release(), "verify: loaded-types");
  const auto release_twice = [] {
    const Heap heap(precise());
    const DynamicType& type = DynamicType::define({.name = "twin", .bytes = 8});
    type.release();
    type.release();
  };
  EXPECT_DEATH(release_twice(), "twin was released twice");
}

TEST(TypeNumbers, ATypeGoesAtOnceWhereThereIsNoHeap) {
  Unloads unloads;
  const std::size_t before = DynamicType::count();
  const DynamicType& type = unloads.record();
  EXPECT_EQ(DynamicType::count(), before + 1);
  Unloads::release(type);
  EXPECT_EQ(unloads.count(), 1);
  EXPECT_EQ(DynamicType::count(), before);
}

TEST(TypeNumbers, NumbersRunOutOnlyWhileTypesAreNeededAndMemoryComesBack) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  in_new_process([] {
    Unloads unloads;
    Heap heap(Options::parse("heap=16M,collector=none,verify=on"));
    const Heap idle(Options::parse("heap=16M,collector=concurrent"));
    Mutator m(heap);
    const std::size_t metadata = heap.statistics().metadata_bytes;
    const DynamicType& used = unloads.record();
    DynamicObject::make(m, used);
    Unloads::release(used);
    std::vector<const DynamicType*> types;
    EXPECT_TRUE(throws_naming<std::length_error>("262144 managed types", [&] {
      for (;;) types.push_back(&unloads.record());
    }));
    EXPECT_GT(types.size(), most_types - 100);
    EXPECT_EQ(unloads.count(), 0);

    for (const DynamicType* type : types) Unloads::release(*type);
    unloads.record();
    EXPECT_TRUE(unloads.reach(types.size()));
    EXPECT_LT(heap.statistics().metadata_bytes, metadata + 8 * mib);
  });
}

}  // namespace
}  // namespace tessera::test
