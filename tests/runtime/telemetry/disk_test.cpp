// The log's files, and disks that misbehave.
#include <fcntl.h>
#include <seccomp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <numeric>

#include "tests/runtime/telemetry/files.hpp"

namespace tessera::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::SizeIs;

class LogFiles : public testing::Test {
 protected:
  LogFiles() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static std::size_t pauses_in(const std::string& log) {
    return lines_with(log, "[safepoint").size();
  }

  static std::uint64_t reported_dropped(const std::string& log) {
    const auto counts = numbers_after(log, "] Dropped lines: ");
    return static_cast<std::uint64_t>(std::reduce(counts.begin(), counts.end()));
  }

  /// For a log of `collecting`, whose pauses all take as many lines as its first.
  static void expect_every_line_accounted_for(const std::string& log, const Statistics& totals) {
    const std::size_t each = lines_with(log, " GC(0) ").size() + 1;
    EXPECT_GT(totals.dropped_lines, 0U);
    EXPECT_EQ(reported_dropped(log), totals.dropped_lines);
    EXPECT_EQ(pauses_in(log) * each + totals.dropped_lines, totals.pauses * each);
    EXPECT_EQ(lines_with(log, " GC(").size(), pauses_in(log) * (each - 1));
  }
};

TEST_F(LogFiles, RotationKeepsTheNewestAndEachFileStandsAlone) {
  const Folder folder;
  run_heap("log-size=16K,log-files=3,log=" + folder / "gc", collecting(100));
  ASSERT_THAT(folder.names(), ElementsAre("gc", "gc.1", "gc.2", "gc.3"));
  std::string all;
  for (const char* name : {"gc.3", "gc.2", "gc.1", "gc"}) {
    const std::string log = text_of(folder / name);
    EXPECT_LT(log.size(), 20 * kib);
    EXPECT_THAT(lines_with(log).front(), EndsWith("Using G1"));
    EXPECT_THAT(log, HasSubstr("] Log format: 2\n"));
    EXPECT_EQ(lines_with(log, "[gc,start").size(), pauses_in(log));
    all += log;
  }
  const auto numbers = numbers_after(all, "[gc,cpu      ] GC(");
  std::vector<double> last(numbers.size());
  std::iota(last.begin(), last.end(), 100 - numbers.size());
  EXPECT_EQ(numbers, last);
}

TEST_F(LogFiles, ARestartPushesOutOnlyTheOldest) {
  const Folder folder;
  std::ofstream(folder / "gc.7") << "not ours";
  for (std::size_t run = 1; run <= 4; ++run) {
    run_heap("log-files=2,log=" + folder / "gc", collecting(run));
  }
  EXPECT_THAT(folder.names(), ElementsAre("gc", "gc.1", "gc.2", "gc.7"));
  EXPECT_EQ(pauses_in(text_of(folder / "gc")), 4U);
  EXPECT_EQ(pauses_in(text_of(folder / "gc.1")), 3U);
  EXPECT_EQ(pauses_in(text_of(folder / "gc.2")), 2U);
}

TEST_F(LogFiles, TwoHeapsDoNotShareAFile) {
  const Folder folder;
  run_heap("log=" + folder / "gc", [&](Heap& /*heap*/, Mutator& m) {
    run_heap("log=" + folder / "gc", collecting(2));
    m.collect();
  });
  EXPECT_THAT(folder.names(), ElementsAre("gc", "gc-2"));
  EXPECT_EQ(pauses_in(text_of(folder / "gc")), 1U);
  EXPECT_EQ(pauses_in(text_of(folder / "gc-2")), 2U);
}

TEST_F(LogFiles, ANameCanHoldTheProcessAndTheTime) {
  const Folder folder;
  run_heap("log=" + folder / "%p_%t_%%p", collecting(0));
  EXPECT_THAT(folder.names(),
              ElementsAre(MatchesRegex(std::to_string(::getpid()) + "_20[0-9-]{8}_[0-9-]{8}_%p")));
}

TEST_F(LogFiles, ALinkIsNeverMoved) {
  const Folder folder;
  std::ofstream(folder / "target") << "before\n";
  fs::create_symlink(folder / "target", folder / "link");
  run_heap("log-size=16K,log=" + folder / "link", collecting(50));
  EXPECT_THAT(folder.names(), ElementsAre("link", "target"));
  EXPECT_EQ(lines_with(text_of(folder / "target")).front(), "before");
  EXPECT_EQ(pauses_in(text_of(folder / "target")), 50U);
}

TEST_F(LogFiles, ABadNameIsRefusedByName) {
  const Folder folder;
  EXPECT_TRUE(throws_naming<std::system_error>(
      "absent/gc: No such file", [&] { run_heap("log=" + folder / "absent/gc", collecting(0)); }));
  EXPECT_TRUE(throws_naming<std::system_error>(
      "Is a directory", [&] { run_heap("trace=" + folder / "", collecting(0)); }));
  for (const char* text : {"log", "log=", "log=a%", "log=%d", "log=a\tb"}) {
    EXPECT_TRUE(throws_naming<OptionError>("option log cannot be", [&] { Options::parse(text); }));
  }
  EXPECT_TRUE(throws_naming<OptionError>("option trace cannot be 'a,b'",
                                         [] { const Heap heap({.trace = "a,b"}); }));
  const Options options = Options::parse("log=é %p.log");
  EXPECT_EQ(Options::parse(to_string(options), {.trace = "other"}), options);
}

TEST_F(LogFiles, APauseReachesTheFileWithNoFurtherHelp) {
  const Folder folder;
  run_heap("log=" + folder / "gc", [&](Heap& /*heap*/, Mutator& m) {
    for (std::size_t pauses = 1; pauses <= 3; ++pauses) {
      m.collect();
      EXPECT_TRUE(eventually([&] { return pauses_in(text_of(folder / "gc")) == pauses; }));
    }
  });
}

TEST_F(LogFiles, AStalledDiskStopsNoCollectionAndItsLossesAreCounted) {
  const Folder folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  const int unread = ::open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
  std::string log;
  std::thread reader;
  const Statistics totals =
      run_heap("collector=parallel,log=" + folder / "pipe", [&](Heap& heap, Mutator& m) {
        while (heap.statistics().dropped_lines < 100) m.collect(Collection::young);
        std::atomic<bool> caught_up{false};
        reader = std::thread([&] {
          std::ifstream pipe(folder / "pipe");
          for (std::string line; std::getline(pipe, line); log += line + '\n') {
            if (line.find("Dropped") != std::string::npos) caught_up = true;
          }
        });
        EXPECT_TRUE(eventually([&] { return caught_up.load(); }));
        m.collect(Collection::young);
      });
  reader.join();
  ::close(unread);
  expect_every_line_accounted_for(log, totals);
}

TEST_F(LogFiles, AHeapStartsAndEndsThoughItsFileNeverOpens) {
  const Folder folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  run_heap("log=" + folder / "pipe", collecting(3));
  // The thread that was left behind needs nothing of the heap's.
  EXPECT_EQ(pauses_in(text_of(folder / "pipe")), 3U);
}

TEST_F(LogFiles, AReaderThatLeavesDoesNotEndTheProgram) {
  const Folder folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  const int reader = ::open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
  run_heap("log=" + folder / "pipe", [&](Heap& heap, Mutator& m) {
    ::close(reader);
    m.collect();
    EXPECT_TRUE(eventually([&] { return heap.statistics().dropped_lines > 0; }));
  });
}

void refuse(int system_call) {
  scmp_filter_ctx filter = ::seccomp_init(SCMP_ACT_ALLOW);
  EXPECT_EQ(::seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), system_call, 0), 0);
  EXPECT_EQ(::seccomp_load(filter), 0);
  ::seccomp_release(filter);
}

TEST_F(LogFiles, AFullDiskTearsNoLineWithOrWithoutIoUring) {
  for (const int refused : {0, SCMP_SYS(io_uring_setup), SCMP_SYS(io_uring_enter)}) {
    in_new_process([&] {
      if (refused != 0) refuse(refused);
      const Folder folder;
      const Statistics totals =
          run_heap("collector=parallel,log=" + folder / "gc", [&](Heap& heap, Mutator& m) {
            rlimit room{};
            ::getrlimit(RLIMIT_FSIZE, &room);
            const rlimit little{10'000, room.rlim_max};
            ::setrlimit(RLIMIT_FSIZE, &little);
            collecting(20)(heap, m);
            EXPECT_TRUE(eventually([&] { return heap.statistics().dropped_lines > 0; }));
            ::setrlimit(RLIMIT_FSIZE, &room);
            m.collect(Collection::young);
            EXPECT_TRUE(eventually(
                [&] { return !lines_with(text_of(folder / "gc"), "GC(20) User").empty(); }));
          });
      const std::string log = text_of(folder / "gc");
      expect_every_line_accounted_for(log, totals);
      for (const std::string& line : lines_with(log)) EXPECT_EQ(line.rfind("[20"), 0U) << line;
    });
  }
}

TEST_F(LogFiles, AForkedChildWritesNothing) {
  const Folder folder;
  std::optional<Heap> heap(std::in_place, Options::parse("heap=16M,log=" + folder / "gc"));
  Mutator(*heap).collect();
  const pid_t child = ::fork();
  if (child == 0) {
    heap.reset();
    std::_Exit(0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  heap.reset();
  EXPECT_EQ(pauses_in(text_of(folder / "gc")), 1U);
  EXPECT_THAT(lines_with(text_of(folder / "gc"), "exit]"), SizeIs(1));
}

}  // namespace
}  // namespace tessera::test
