#include "tools/compare/memory_gauge.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <fstream>

#include "tools/compare/contender.hpp"
#include "tools/files/temporary_folder.hpp"

namespace tessera::compare {
namespace {

/// A /proc with one process, whose id is 1. Sizes are in MiB.
struct FakeProc : ::testing::Test {
  FakeProc() {
    std::filesystem::create_directories(proc.path() / "1/map_files");
    write("meminfo", {{"Shmem", 500}});
    std::ofstream(proc.path() / "1/maps") << "00400000-00500000 r-xp 00000000 08:01 7 /bin/a\n"
                                          << "0a000000-0b000000 rw-s 00000000 00:01 9 /memfd:h\n"
                                          << "0c000000-0d000000 rw-s 00000000 00:01 9 /memfd:h\n";
  }

  void write(const char* file, const std::map<std::string, int>& sizes) const {
    std::ofstream out(proc.path() / file);
    for (const auto& [name, mib] : sizes) out << name << ":\t" << mib * 1024 << " kB\n";
  }

  /// Its heap of `shared` is mapped twice, and it shares its files with one other process.
  void set_process(int anonymous, int shared = 0, int huge = 0) const {
    write("1/status", {{"RssAnon", anonymous}, {"RssFile", 4}, {"RssShmem", 2 * shared}});
    write("1/smaps_rollup", {{"Pss_Anon", anonymous},
                             {"Pss_File", 2},
                             {"Pss_Shmem", shared},
                             {"AnonHugePages", huge},
                             {"ShmemPmdMapped", shared}});
  }

  files::TemporaryFolder proc;
};

TEST_F(FakeProc, ThePeakOutlastsTheProcess) {
  MemoryGauge gauge(proc.path());
  gauge.read(1);
  EXPECT_FALSE(gauge.footprint());
  for (const int anonymous : {10, 98, 20}) {
    set_process(anonymous, 0, anonymous / 2);
    gauge.read(1);
  }
  write("1/status", {});
  gauge.read(1);
  EXPECT_EQ(gauge.footprint().value().peak_mib, 100);
  EXPECT_DOUBLE_EQ(gauge.footprint().value().huge_page_share, 0.49);
}

TEST_F(FakeProc, SlightGrowthCountsWithoutAWalk) {
  MemoryGauge gauge(proc.path());
  set_process(98);
  gauge.read(1);
  set_process(103, 0, 100);
  gauge.read(1);
  EXPECT_EQ(gauge.footprint().value().peak_mib, 105);
  EXPECT_EQ(gauge.footprint().value().huge_page_share, 0);
}

TEST_F(FakeProc, AMemfdCountsOnceForAllThatIsCommitted) {
  const cache::Descriptor heap(::memfd_create("heap", MFD_CLOEXEC));
  ASSERT_EQ(::fallocate(heap.get(), 0, 0, 6 << 20), 0);
  std::filesystem::create_symlink(fmt::format("/proc/self/fd/{}", heap.get()),
                                  proc.path() / "1/map_files/c000000-d000000");
  MemoryGauge gauge(proc.path());
  set_process(4, 2);
  gauge.read(1);
  EXPECT_EQ(gauge.footprint().value().peak_mib, 4 + 2 + 6);
  EXPECT_EQ(gauge.footprint().value().huge_page_share, 0.25);
  EXPECT_FALSE(gauge.footprint().value().is_estimate);
}

TEST_F(FakeProc, AHiddenMemfdCountsByTheMachinesGrowthButNeverBelowPss) {
  MemoryGauge gauge(proc.path());
  set_process(4, 30);
  write("meminfo", {{"Shmem", 400}});
  gauge.read(1);
  EXPECT_EQ(gauge.footprint().value().peak_mib, 4 + 2 + 30);
  write("meminfo", {{"Shmem", 450}});
  gauge.read(1);
  EXPECT_EQ(gauge.footprint().value().peak_mib, 4 + 2 + 50);
  EXPECT_TRUE(gauge.footprint().value().is_estimate);
}

TEST(MemoryGauge, ReadsARealChild) {
  // The child holds 4 MB until this process has slept ten times, as it does before each reading.
  const Sample sample = run_gauged({{"/bin/sh", "-c", R"(
      held=$(printf %4000000s)
      sleeps() { sed -n 's/^voluntary_ctxt_switches://p' /proc/$PPID/status; }
      enough=$(($(sleeps) + 10))
      while [ $(sleeps) -lt $enough ]; do :; done
      echo '{"checksum":1,"seconds":1,"cpu_seconds":1,"step_p999_ms":1,"step_max_ms":1}')"}});
  EXPECT_GT(sample.footprint.value().peak_mib, 3.8);
  EXPECT_LT(sample.footprint.value().peak_mib, 100);
}

}  // namespace
}  // namespace tessera::compare
