#include <gtest/gtest.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstring>
#include <optional>
#include <system_error>
#include <vector>

#include "os/hole_puncher.hpp"
#include "os/memory_file.hpp"
#include "tests/support/process_memory.hpp"

namespace tessera::os {
namespace {

using testing::ExitedWithCode;

/// Runs `holds` in a child process, which may change its own limits and filters.
template <class Check>
void expect_in_child(Check holds) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(::_exit(holds() ? 0 : 1), ExitedWithCode(0), "");
}

/// In every thread. With `advice`, only where that is the third argument.
bool refuse(int system_call, unsigned error = EPERM, std::optional<unsigned> advice = {}) {
  scmp_filter_ctx filter = ::seccomp_init(SCMP_ACT_ALLOW);
  ::seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
  const scmp_arg_cmp is_advice{2, SCMP_CMP_EQ, advice.value_or(0), 0};
  const bool loaded = ::seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(error), system_call,
                                               advice ? 1 : 0, &is_advice) == 0 &&
                      ::seccomp_load(filter) == 0;
  ::seccomp_release(filter);
  return loaded;
}

struct View {
  View(const MemoryFile& file, Extent extent) : mapping(extent.bytes, Access::none) {
    EXPECT_TRUE(file.map(mapping.range(), extent.offset));
    EXPECT_TRUE(protect(mapping.range(), Access::read_write));
  }
  [[nodiscard]] char* bytes() const { return static_cast<char*>(mapping.range().data()); }
  [[nodiscard]] std::size_t held_bytes() const { return test::resident_bytes(mapping.range()); }

  Mapping mapping;
};

bool holds_memory_only_from_commit_to_punch() {
  const MemoryFile file(64 * page_bytes);
  const View view(file, {0, 64 * page_bytes});
  return view.held_bytes() == 0 &&
         MemoryFile::commit(view.mapping.range().part(page_bytes, 8 * page_bytes)) &&
         view.held_bytes() == 8 * page_bytes && file.punch({2 * page_bytes, 3 * page_bytes}) &&
         view.held_bytes() == 5 * page_bytes;
}

TEST(MemoryFile, HoldsMemoryOnlyFromCommitToPunch) {
  EXPECT_TRUE(holds_memory_only_from_commit_to_punch());
}

TEST(MemoryFile, WorksWhereAMappingCannotBeCopied) {
  expect_in_child(
      [] { return refuse(SCMP_SYS(mremap), EINVAL) && holds_memory_only_from_commit_to_punch(); });
}

TEST(MemoryFile, CommitsOnAnOldKernelAndFailsThereWithoutASignal) {
  expect_in_child([] {
    const MemoryFile file(page_bytes);
    const View past_the_end(file, {0, 2 * page_bytes});
    return refuse(SCMP_SYS(madvise), EINVAL, MADV_POPULATE_WRITE) &&
           holds_memory_only_from_commit_to_punch() &&
           !MemoryFile::commit(past_the_end.mapping.range());
  });
}

TEST(MemoryFile, ViewsShowTheSameBytes) {
  const MemoryFile file(4 * page_bytes);
  const View whole(file, {0, 4 * page_bytes});
  const View third(file, {2 * page_bytes, page_bytes});
  third.bytes()[5] = 'x';
  EXPECT_EQ(whole.bytes()[2 * page_bytes + 5], 'x');
}

TEST(MemoryFile, AForkedChildHasNoView) {
  const MemoryFile file(page_bytes);
  const View view(file, {0, page_bytes});
  const auto is_mapped = [&] { return ::msync(view.bytes(), page_bytes, MS_ASYNC) == 0; };
  ASSERT_TRUE(is_mapped());
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(::_exit(is_mapped() ? 1 : 0), ExitedWithCode(0), "");
}

TEST(MemoryFile, AChildThatDestroysItsCopyLeavesTheParentsMemory) {
  std::optional<MemoryFile> file(std::in_place, page_bytes);
  const View view(*file, {0, page_bytes});
  view.bytes()[0] = 'x';
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT((file.reset(), ::_exit(0)), ExitedWithCode(0), "");
  EXPECT_EQ(view.bytes()[0], 'x');
}

TEST(MemoryFile, NamesTheFileSizeLimitInsteadOfDyingOfIt) {
  expect_in_child([] {
    const rlimit limit{1 << 20, 1 << 20};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    try {
      const MemoryFile file(2 << 20);
    } catch (const std::system_error& error) {
      return std::strstr(error.what(), "RLIMIT_FSIZE") != nullptr;
    }
    return false;
  });
}

TEST(Mapping, ReservesOnlyAddressesThatAreFree) {
  std::optional<Mapping> first(std::in_place, 4 * page_bytes, Access::read_write);
  const Range range = first->range();
  *static_cast<char*>(range.data()) = 'x';
  EXPECT_FALSE(Mapping::reserve(range));
  EXPECT_EQ(*static_cast<char*>(range.data()), 'x');
  first.reset();
  const auto second = Mapping::reserve(range);
  ASSERT_TRUE(second);
  EXPECT_EQ(second->range().begin, range.begin);
}

/// A full file, of which every other page is to go. That takes several batches.
struct Chequered {
  static constexpr std::size_t pages = 150;
  static constexpr std::size_t bytes = pages * page_bytes;

  Chequered() { std::memset(view.bytes(), 'x', bytes); }

  [[nodiscard]] bool is_punched_by(HolePuncher& puncher) const {
    std::vector<Extent> holes;
    for (std::size_t i = 0; i < pages; i += 2) holes.push_back({i * page_bytes, page_bytes});
    std::size_t punched = 0;
    puncher.punch(holes, [&](std::size_t hole) { punched += hole == punched ? 1 : 0; });
    bool exact = punched == holes.size() && view.held_bytes() == pages / 2 * page_bytes;
    for (std::size_t i = 0; i < pages; ++i) {
      exact &= view.bytes()[i * page_bytes] == (i % 2 == 0 ? 0 : 'x');
    }
    return exact;
  }

  MemoryFile file{bytes};
  View view{file, {0, bytes}};
};

class HolePuncherWithRing : public testing::Test {
  void SetUp() override {
    io_uring ring{};
    if (::io_uring_queue_init(32, &ring, 0) != 0) GTEST_SKIP() << "io_uring is refused here";
    ::io_uring_queue_exit(&ring);
    const FileThread thread;
    if (!thread.ask([&] { return thread.has_own_table(); })) GTEST_SKIP() << "so is close_range";
  }
};

TEST_F(HolePuncherWithRing, NeedsNoPlainCall) {
  expect_in_child([] {
    const Chequered memory;
    HolePuncher puncher(memory.file);
    return refuse(SCMP_SYS(madvise), EPERM, MADV_REMOVE) && memory.is_punched_by(puncher) &&
           puncher.uses_io_uring();
  });
}

TEST_F(HolePuncherWithRing, FallsBackWhenSubmissionIsRefused) {
  expect_in_child([] {
    const Chequered memory;
    HolePuncher puncher(memory.file);
    return puncher.uses_io_uring() && refuse(SCMP_SYS(io_uring_enter)) &&
           memory.is_punched_by(puncher) && !puncher.uses_io_uring();
  });
}

TEST(HolePuncher, UsesPlainCallsWhereThereIsNoRing) {
  expect_in_child([] {
    if (!refuse(SCMP_SYS(io_uring_setup))) return false;
    const Chequered memory;
    HolePuncher puncher(memory.file);
    return !puncher.uses_io_uring() && memory.is_punched_by(puncher);
  });
}

TEST(HolePuncher, KeepsNoRingInTheHostsTable) {
  expect_in_child([] {
    if (!refuse(SCMP_SYS(close_range), ENOSYS)) return false;
    const Chequered memory;
    HolePuncher puncher(memory.file);
    return !puncher.uses_io_uring() && memory.is_punched_by(puncher);
  });
}

}  // namespace
}  // namespace tessera::os
