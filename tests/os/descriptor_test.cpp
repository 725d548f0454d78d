#include "os/descriptor.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <filesystem>
#include <optional>

#include "os/counters.hpp"

namespace tessera::os {
namespace {

int open_null() { return ::open("/dev/null", O_RDWR | O_CLOEXEC); }
bool is_open(int number) { return ::fcntl(number, F_GETFD) >= 0; }

/// Puts the host's file at `number`.
void replace(int number, int hosts) {
  ASSERT_EQ(::dup2(hosts, number), number);
  ::close(hosts);
}

TEST(Descriptor, ClosesWhatIsStillItsOwn) {
  std::optional<Descriptor> ours(open_null());
  const int number = ours->get();
  EXPECT_EQ(::fcntl(number, F_GETFD), FD_CLOEXEC);
  ours.reset();
  EXPECT_FALSE(is_open(number));
}

TEST(Descriptor, LeavesANumberThatTheHostHasTakenEvenForTheSameFile) {
  std::optional<Descriptor> ours(open_null());
  const int number = ours->get();
  replace(number, open_null());
  EXPECT_EQ(ours->get(), -1);
  ours.reset();
  EXPECT_TRUE(is_open(number));
  ::close(number);
}

TEST(Descriptor, LeavesANumberThatAnotherOfOursHasTaken) {
  std::optional<Descriptor> first(open_null());
  const int number = first->get();
  ::close(number);
  const Descriptor second(::open("/dev/zero", O_RDONLY | O_CLOEXEC));
  ASSERT_EQ(second.get(), number);
  first.reset();
  EXPECT_EQ(second.get(), number);
}

TEST(Descriptor, NeverKeepsTheNumberOfAClosedStandardStream) {
  const int input = ::dup(STDIN_FILENO);
  ::close(STDIN_FILENO);
  const Descriptor ours(open_null());
  EXPECT_GT(ours.get(), STDERR_FILENO);
  EXPECT_FALSE(is_open(STDIN_FILENO));
  if (input >= 0) replace(STDIN_FILENO, input);
}

int number_of_the_counter() {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (read_symlink(entry) == "anon_inode:[perf_event]") return std::stoi(entry.path().filename());
  }
  return -1;
}

TEST(Descriptor, ALostCounterReadsNeitherTheHostsFileNorAnotherCounter) {
  const auto events = encode_events("task-clock");
  std::optional<ThreadCounters> lost(events);
  if (lost->refusal(0) != 0) GTEST_SKIP() << "perf_event_open is refused here";
  ASSERT_TRUE(lost->read()[0]);
  const int number = number_of_the_counter();
  replace(number, ::eventfd(7, EFD_NONBLOCK));  // It has the same inode.
  EXPECT_FALSE(lost->read()[0]);
  eventfd_t unread = 0;
  EXPECT_EQ(::eventfd_read(number, &unread), 0);

  ::close(number);
  const ThreadCounters next(events);
  ASSERT_EQ(number_of_the_counter(), number);
  EXPECT_FALSE(lost->read()[0]);
  lost.reset();
  EXPECT_TRUE(next.read()[0]);
}

}  // namespace
}  // namespace tessera::os
