// Code with no barrier instructions at all, under barrier=kernel and barrier=scan.
#include <gmock/gmock.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

#include <map>
#include <random>

#include "os/memory_file.hpp"
#include "os/write_tracker.hpp"
#include "tests/runtime/api/barriers/refuse.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

static_assert(!detail::build.card && !detail::build.snapshot && !detail::build.load);

using Table = Array<Field<Node>>;

Options parallel(const std::string& rest) {
  return Options::parse("collector=parallel,heap=16M,region=64K,barrier=kernel," + rest);
}

class KernelBarrier : public testing::Test {
 protected:
  KernelBarrier() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  void SetUp() override try {
    const os::WriteTracker probe;
  } catch (const std::system_error& error) {
    GTEST_SKIP() << error.what();
  }
};

TEST_F(KernelBarrier, TheTrackerSeesWritesThroughOneViewAndForgetsNone) {
  constexpr std::size_t pages = 2000;  // More runs than one scan returns.
  constexpr std::size_t bytes = pages * os::page_bytes;
  const os::MemoryFile file(bytes);
  const os::Mapping space(2 * bytes, os::Access::none);
  const os::Range view = space.range().part(0, bytes);
  const os::Range other = space.range().part(bytes, bytes);
  const auto map = [&](os::Range range) {
    ASSERT_TRUE(file.map(range, 0) && os::protect(range, os::Access::read_write));
  };
  const auto byte = [](os::Range range, std::size_t page) -> volatile char& {
    return static_cast<char*>(range.data())[page * os::page_bytes];
  };
  const os::WriteTracker tracker;
  const auto written = [&] {
    std::vector<std::size_t> found;
    tracker.for_each_written(view, [&](os::Range run) {
      for (std::size_t at = 0; at < run.bytes; at += os::page_bytes) {
        found.push_back((run.begin + at - view.begin) / os::page_bytes);
      }
    });
    return found;
  };
  map(view);
  map(other);
  EXPECT_EQ(written().size(), pages);
  tracker.protect(view);
  std::vector<std::size_t> odd;
  for (std::size_t page = 0; page < pages; page += 2) {
    byte(other, page) = 1;
    byte(view, page + 1) = byte(view, page);
    odd.push_back(page + 1);
  }
  EXPECT_EQ(written(), odd);
  os::advise(view, os::Advice::drop_pages);
  EXPECT_THAT(written(), testing::IsSupersetOf({odd.front(), odd[500], odd.back()}));
  tracker.protect(view);
  EXPECT_THAT(written(), testing::IsEmpty());

  map(view);  // This drops the registration.
  byte(view, 7) = 1;
  EXPECT_EQ(written().size(), pages);
  tracker.protect(view);
  byte(view, 7) = 1;
  EXPECT_THAT(written(), testing::ElementsAre(7));
}

/// Stores young nodes in an old array of `size` and in old nodes, and checks them against a model.
void mutate_old_objects(Heap& heap, std::size_t size, int rounds) {
  Mutator m(heap);
  const Local<Table> table(m, m.make_array<Field<Node>>(size));
  std::map<std::size_t, std::size_t> children;
  std::minstd_rand random(1);
  for (int round = 0; round < rounds; ++round) {
    for (int i = 0; i < 40; ++i) {
      const std::size_t slot = random() % 300 * (size / 300);
      const Ref<Node> node = m.make<Node>(nullptr, children[slot] = random());
      if (!table[slot] || i % 4 == 0) {
        table[slot] = m.make<Node>(node, slot);
      } else {
        table[slot]->next = node;
      }
    }
    m.collect(round % 9 == 8 ? Collection::full : Collection::young);
    make_garbage(m, 64 * kib);
    for (const auto& [slot, value] : children) {
      ASSERT_EQ(table[slot]->value, slot);
      ASSERT_EQ(table[slot]->next->value, value);
    }
  }
}

TEST_F(KernelBarrier, FindsYoungObjectsThatOnlyOldOnesHold) {
  for (const char* options :
       {"verify=on,tenuring=1", "verify=on,tenuring=0,workers=3",
        "verify=stress,stress-interval=300", "heap=64M,region=2M,tenuring=1"}) {
    Heap heap(parallel(options));
    // Small, one region, and several, whose addresses the last takes over.
    for (const std::size_t size : {600U, 6000U, 300'000U, 30'000U})
      mutate_old_objects(heap, size, 12);
  }
}

TEST_F(KernelBarrier, OnlyTheProgramsWritesFault) {
  if (sanitized) GTEST_SKIP() << "the sanitizers take faults of their own";
  Heap heap(parallel("heap=128M,region=2M,workers=1,pretouch=on,tenuring=0,counters=page-faults"));
  Mutator m(heap);
  const auto faults_in = [&](std::string_view phase, auto action) {
    const auto so_far = [&] {
      const Statistics statistics = heap.statistics();
      return std::ranges::find(statistics.counters, phase, &PhaseCounts::phase)
          ->counts[0]
          .value.value();
    };
    const std::uint64_t before = so_far();
    action();
    return so_far() - before;
  };
  constexpr std::size_t pages = 2000;
  constexpr std::size_t slots_per_page = os::page_bytes / sizeof(Field<Node>);
  const Local<Table> table(m, m.make_array<Field<Node>>(pages * slots_per_page));
  const auto fill = [&] {
    for (std::size_t i = 0; i < pages; ++i) table[i * slots_per_page] = m.make<Node>(nullptr, i);
  };
  fill();
  m.collect(Collection::young);
  m.collect();
  EXPECT_GE(faults_in("mutator", fill), pages);
  EXPECT_LT(faults_in("mutator", fill), pages / 4) << "a page faults once between collections";
  m.collect(Collection::young);
  // The pages are protected again, and compaction rewrites a slot in every one.
  EXPECT_LT(faults_in("compact", [&] { m.collect(); }), pages / 4);
  EXPECT_EQ(table[slots_per_page]->value, 1U);
}

TEST_F(KernelBarrier, IsOnlySlowerIfTheKernelStopsCooperating) {
  in_new_process([] {
    Heap heap(parallel("verify=on,tenuring=1"));
    mutate_old_objects(heap, 600, 3);
    refuse_call(SCMP_SYS(ioctl), ENOMEM);
    mutate_old_objects(heap, 6000, 12);
  });
}

TEST_F(KernelBarrier, NamesWhatTheKernelLacks) {
  const auto lacks = [](int call, unsigned error, const std::vector<scmp_arg_cmp>& where,
                        const char* cause) {
    in_new_process([&] {
      refuse_call(call, error, where);
      EXPECT_TRUE(throws_naming<std::system_error>(cause, [] { const Heap heap(parallel("")); }));
    });
  };
  constexpr unsigned long pagemap_scan = 0xC0606610;
  lacks(SCMP_SYS(userfaultfd), EPERM, {}, "barrier=kernel needs userfaultfd");
  lacks(SCMP_SYS(ioctl), EINVAL, {{1, SCMP_CMP_EQ, UFFDIO_API, 0}},
        "write protection, from Linux 6.7");
  lacks(SCMP_SYS(ioctl), ENOTTY, {{1, SCMP_CMP_EQ, pagemap_scan, 0}},
        "PAGEMAP_SCAN, from Linux 6.7");
}

TEST(ScanBarrier, FindsYoungObjectsThatOnlyOldOnesHold) {
  Heap heap(parallel("barrier=scan,verify=on,tenuring=1"));
  for (const std::size_t size : {600U, 30'000U}) mutate_old_objects(heap, size, 12);
}

TEST(MissingBarriers, AHeapRefusesThemByName) {
  namespace set = detail::barrier_set;
  const auto verdict = [](const std::string& collector, barriers::Build compiled) -> std::string {
    try {
      const Heap heap(Options::parse("heap=16M,collector=" + collector), compiled);
      return "runs";
    } catch (const OptionError& error) {
      return error.what();
    }
  };
  using testing::HasSubstr;
  EXPECT_THAT(verdict("concurrent", set::store),
              HasSubstr("collector=concurrent needs the load barrier"));
  EXPECT_THAT(verdict("concurrent", set::load), HasSubstr("needs the snapshot barrier"));
  EXPECT_THAT(verdict("regional", set::card),
              HasSubstr("collector=regional needs the snapshot barrier"));
  EXPECT_THAT(verdict("regional", set::satb), HasSubstr("needs the card barrier"));
  EXPECT_THAT(verdict("parallel,barrier=code", set::none),
              HasSubstr("with collector=parallel,barrier=kernel"));
  EXPECT_THAT(verdict("regional,barrier=kernel", set::all),
              HasSubstr("barrier=kernel needs collector=parallel"));
  EXPECT_EQ(verdict("regional", set::store), "runs");
  EXPECT_EQ(verdict("parallel", set::card), "runs");
  EXPECT_EQ(verdict("none", set::none), "runs");
  EXPECT_TRUE(throws_naming<OptionError>("TESSERA_BARRIERS", [] { const Heap heap; }));
}

TEST(MissingBarriers, SoDoesAHeapThatOtherCodeMade) {
  Heap heap({.heap = 16 * mib}, detail::barrier_set::all);
  EXPECT_TRUE(throws_naming<OptionError>("snapshot barrier", [&] { const Mutator m(heap); }));
  EXPECT_EQ(heap.statistics().threads, 0U);
}

}  // namespace
}  // namespace tessera::test
