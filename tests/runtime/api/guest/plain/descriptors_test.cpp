// A host that closes descriptors which it did not open, and puts its own files at their numbers.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <optional>

#include "os/file_thread.hpp"
#include "os/read_file.hpp"
#include "os/write_tracker.hpp"
#include "tests/runtime/api/guest/plain/exercise.hpp"
#include "tests/runtime/api/guest/plain/scratch_folder.hpp"

namespace tessera::test {
namespace {

using ::testing::HasSubstr;

TESSERA_COLLECTOR_SUITE(HostDescriptors);

std::string contents_of(const std::filesystem::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator(file), {}};
}

bool has_private_tables() {
  const os::FileThread thread;
  return thread.ask([&] { return thread.has_own_table(); });
}

/// The host's file, at every number that the heap could have had.
class HostsFile {
 public:
  explicit HostsFile(std::filesystem::path path) : path_(std::move(path)) {
    for (int number = first; number < end; ++number) ::close(number);
    EXPECT_EQ(::open(path_.c_str(), O_RDWR | O_CREAT | O_TRUNC, 0600), first);
    EXPECT_EQ(::pwrite(first, "hello", 5, 0), 5);
    for (int number = first + 1; number < end; ++number) ::dup2(first, number);
  }

  [[nodiscard]] bool is_untouched() const {
    bool untouched = contents_of(path_) == "hello";
    for (int number = first; number < end; ++number) untouched &= ::lseek(number, 0, SEEK_CUR) == 0;
    return untouched;
  }

 private:
  static constexpr int first = 3;
  static constexpr int end = 80;

  std::filesystem::path path_;
};

Options with_every_file(Options options, const ScratchFolder& folder) {
  options.log = folder.path / "gc.log";
  options.trace = folder.path / "trace.json";
  return options;
}

void expect_no_harm(const Options& options, bool is_busy) {
  const ScratchFolder folder;
  std::optional<Heap> heap(std::in_place, with_every_file(options, folder));
  if (is_busy) exercise(*heap);
  Mutator(*heap).poll();  // This opens counters.
  const HostsFile hosts(folder.path / "data");
  exercise(*heap);
  EXPECT_EQ(heap->statistics().dropped_lines, 0U);
  heap.reset();
  EXPECT_TRUE(hosts.is_untouched());
  EXPECT_THAT(contents_of(folder.path / "gc.log"),
              AllOf(HasSubstr("Log format"), HasSubstr("GC(0)"), HasSubstr("gc,heap,exit")));
}

/// In a table that is shared, only a descriptor that is not being used at that moment is safe.
TEST_P(HostDescriptors, TheHostsFilesAreLeftAloneAndTheHeapAndItsLogGoOn) {
  for (const bool shares_table : {false, true}) {
    in_new_process([&] {
      if (shares_table) refuse({"close_range"}, ENOSYS);
      expect_no_harm(options("heap=64M,workers=2,uncommit-delay=1ms,counters=task-clock"),
                     !shares_table && has_private_tables());
    });
  }
}

TEST(HostDescriptorsOnce, TheKernelsBarrierMissesNoWrite) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  try {
    const os::WriteTracker probe;
  } catch (const std::system_error& error) {
    GTEST_SKIP() << error.what();
  }
  for (const bool shares_table : {false, true}) {
    in_new_process([&] {
      if (shares_table) refuse({"close_range"}, ENOSYS);
      const ScratchFolder folder;
      std::optional<Heap> heap(Options::parse("collector=parallel,barrier=kernel,verify=on"));
      std::optional<HostsFile> hosts;
      {
        Mutator m(*heap);
        const Local<Node> old(m, make_list(m, 2));
        m.collect();
        hosts.emplace(folder.path / "data");
        old->next = m.make<Node>(nullptr, 1U);
        shake(m);
        EXPECT_TRUE(is_list(old, 2));
      }
      heap.reset();
      EXPECT_TRUE(hosts->is_untouched());
    });
  }
}

TEST(HostDescriptorsOnce, ALostLogWhoseNameMayNowBeTheHostsSaysSoOnce) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [] {
    refuse({"close_range"}, ENOSYS);
    {
      const ScratchFolder folder;
      ::dup2(::open("/dev/null", O_WRONLY), 20);
      std::optional<Heap> heap(Options::parse("heap=16M,log=/dev/fd/20"));
      const HostsFile hosts(folder.path / "data");
      Mutator(*heap).collect();
      EXPECT_TRUE(eventually([&] { return heap->statistics().dropped_lines > 0; }));
      heap.reset();
      EXPECT_TRUE(hosts.is_untouched());
    }
    exit_with_failures();
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(0),
              "^tessera: the program has closed the descriptor of /dev/fd/20,[^\n]*\n$");
}

/// With no number free in the host's table, anything that works cannot have used that, even for a
/// moment in which another thread might close the number.
TEST_P(HostDescriptors, AHeapTakesNoNumberFromTheHostsTable) {
  if (!has_private_tables()) GTEST_SKIP() << "close_range is refused here";
  in_new_process([] {
    const ScratchFolder folder;
    const Options chosen = with_every_file(options("heap=64M,uncommit-delay=1ms"), folder);
    const rlimit few{64, 64};
    ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &few), 0);
    while (::dup(STDERR_FILENO) >= 0) {
    }
    EXPECT_THAT(os::read_file("/proc/self/status"), HasSubstr("VmData"));
    {
      Heap heap(chosen);
      exercise(heap);
      EXPECT_EQ(heap.statistics().dropped_lines, 0U);
    }
    ::closefrom(3);
    EXPECT_THAT(contents_of(chosen.log), HasSubstr("gc,heap,exit"));
  });
}

TEST(HostDescriptorsOnce, BriefJobsRunOnTheCallersThreadOnlyWhileThereHasBeenNoOther) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  in_new_process([] {
    const os::BriefFileJobs jobs;
    pid_t runner = 0;
    jobs.run([&] { runner = ::gettid(); });
    EXPECT_EQ(runner, ::gettid());
    std::thread([] {}).join();
    jobs.run([&] { runner = ::gettid(); });
    EXPECT_NE(runner, ::gettid());
  });
}

TEST_P(HostDescriptors, AHeapKeepsNoneOfTheHostsOpen) {
  std::array<int, 2> pipe{};
  ASSERT_EQ(::pipe2(pipe.data(), O_NONBLOCK), 0);
  Heap heap(options("uncommit-delay=1ms,log=/dev/null"));
  exercise(heap);
  ::close(pipe[1]);
  char letter = 0;
  EXPECT_EQ(::read(pipe[0], &letter, 1), 0);
  ::close(pipe[0]);
}

}  // namespace
}  // namespace tessera::test
