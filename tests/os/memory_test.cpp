#include <fcntl.h>
#include <gtest/gtest.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <optional>
#include <system_error>
#include <vector>

#include "os/hole_puncher.hpp"
#include "os/memory_file.hpp"
#include "os/reserve.hpp"

namespace tessera::os {
namespace {

using testing::ExitedWithCode;

/// Runs `holds` in a child process, which may change its own limits and filters.
template <class Check>
void expect_in_child(Check holds) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(::_exit(holds() ? 0 : 1), ExitedWithCode(0), "");
}

bool refuse(int system_call) {
  scmp_filter_ctx filter = ::seccomp_init(SCMP_ACT_ALLOW);
  const bool loaded = ::seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), system_call, 0) == 0 &&
                      ::seccomp_load(filter) == 0;
  ::seccomp_release(filter);
  return loaded;
}

std::size_t held_bytes(int descriptor) {
  struct stat status {};
  EXPECT_EQ(::fstat(descriptor, &status), 0);
  return static_cast<std::size_t>(status.st_blocks) * 512;
}

struct View {
  View(const MemoryFile& file, Extent extent) : mapping(extent.bytes, Access::none) {
    EXPECT_TRUE(file.map(mapping.range(), extent.offset));
    EXPECT_TRUE(protect(mapping.range(), Access::read_write));
  }
  [[nodiscard]] char* bytes() const { return static_cast<char*>(mapping.range().data()); }

  Mapping mapping;
};

TEST(MemoryFile, HoldsMemoryOnlyFromAllocationToPunch) {
  const MemoryFile file(64 * page_bytes);
  EXPECT_EQ(held_bytes(file.descriptor()), 0U);
  ASSERT_TRUE(file.allocate({page_bytes, 8 * page_bytes}));
  EXPECT_EQ(held_bytes(file.descriptor()), 8 * page_bytes);
  file.punch({2 * page_bytes, 3 * page_bytes});
  EXPECT_EQ(held_bytes(file.descriptor()), 5 * page_bytes);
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

TEST(MemoryFile, ItsMemoryGoesEvenIfAChildStillHasTheDescriptor) {
  std::optional<MemoryFile> file(std::in_place, 4 * page_bytes);
  ASSERT_TRUE(file->allocate({0, 4 * page_bytes}));
  const int inherited = ::dup(file->descriptor());
  file.reset();
  EXPECT_EQ(held_bytes(inherited), 0U);
  ::close(inherited);
}

TEST(MemoryFile, AChildThatDestroysItsCopyLeavesTheParentsMemory) {
  std::optional<MemoryFile> file(std::in_place, page_bytes);
  ASSERT_TRUE(file->allocate({0, page_bytes}));
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT((file.reset(), ::_exit(0)), ExitedWithCode(0), "");
  EXPECT_EQ(held_bytes(file->descriptor()), page_bytes);
}

TEST(MemoryFile, NeverTakesTheNumberOfAClosedStandardStream) {
  expect_in_child([] {
    ::close(STDOUT_FILENO);
    const MemoryFile file(page_bytes);
    return file.descriptor() > STDERR_FILENO && ::fcntl(STDOUT_FILENO, F_GETFD) == -1 &&
           ::fcntl(file.descriptor(), F_GETFD) == FD_CLOEXEC;
  });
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
    puncher.punch(holes);
    bool exact = held_bytes(file.descriptor()) == pages / 2 * page_bytes;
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
  }
};

TEST_F(HolePuncherWithRing, NeedsNoPlainCall) {
  expect_in_child([] {
    const Chequered memory;
    HolePuncher puncher(memory.file);
    return refuse(SCMP_SYS(fallocate)) && memory.is_punched_by(puncher) && puncher.uses_io_uring();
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

TEST(Reserve, AlignsAndReusesItsBlocksAndSaysWhenItIsSpent) {
  void* const small = reserve::allocate(100, 8);
  void* const aligned = reserve::allocate(8, 512);
  EXPECT_TRUE(reserve::owns(small));
  EXPECT_GE(reserve::size_of(small), 100U);
  EXPECT_GE(static_cast<char*>(aligned) - static_cast<char*>(small), 100);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(aligned) % 512, 0U);
  reserve::free(small);
  EXPECT_EQ(reserve::allocate(100, 8), small);
  EXPECT_EQ(reserve::allocate(reserve::capacity, 8), nullptr);
  EXPECT_FALSE(reserve::owns(&small));
}

}  // namespace
}  // namespace tessera::os
