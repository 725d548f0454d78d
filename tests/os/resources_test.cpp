#include "os/resources.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "os/error.hpp"

namespace tessera::os {
namespace {

namespace fs = std::filesystem;

class Cgroups : public testing::Test {
 protected:
  Cgroups() {
    std::string name = testing::TempDir() + "tessera-cgroups-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw_error("mkdtemp");
    root_ = name;
  }
  ~Cgroups() override { fs::remove_all(root_); }

  void write(const std::string& file, const std::string& line) const {
    fs::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file, std::ios::app) << line << '\n';
  }
  void join(const std::string& line) const { write("proc/self/cgroup", line); }
  void mount(const std::string& shows, const std::string& at, const std::string& type) const {
    write("proc/self/mountinfo", "30 24 0:26 " + shows + ' ' + at + " rw shared:4 - " + type);
  }
  void mount_v2(const std::string& shows = "/") const {
    mount(shows, "/cg", "cgroup2 cgroup2 rw,nsdelegate");
  }
  [[nodiscard]] CgroupLimits limits() const { return read_cgroup_limits(root_); }
  [[nodiscard]] double spare_bytes() const { return MemoryGauge(root_).read().spare_bytes; }

 private:
  fs::path root_;
};

TEST_F(Cgroups, NothingReadableIsNoLimit) {
  EXPECT_FALSE(limits().memory_bytes);
  EXPECT_FALSE(limits().cpus);
}

TEST_F(Cgroups, V2TakesTheTightestLimitOnTheWayUp) {
  join("0::/a/b/c");
  mount("/", "/", "ext4 /dev/root rw");
  mount_v2();
  write("cg/a/memory.max", "1000000");
  write("cg/a/b/memory.max", "max");
  write("cg/a/b/c/memory.max", "3000000");
  write("cg/a/sibling/memory.max", "5");
  write("cg/a/cpu.max", "400000 100000");
  write("cg/a/b/cpu.max", "75000 50000");
  write("cg/a/b/c/cpu.max", "max 100000");
  EXPECT_EQ(limits().memory_bytes, 1000000U);
  EXPECT_EQ(limits().cpus, 1.5);
}

TEST_F(Cgroups, V2SeesTheLimitAtTheRootOfANamespace) {
  join("0::/");
  mount_v2();
  write("cg/memory.max", "4096");
  EXPECT_EQ(limits().memory_bytes, 4096U);
}

TEST_F(Cgroups, AMountOfSomeOtherGroupIsIgnored) {
  join("0::/mine");
  mount_v2("/theirs");
  write("cg/memory.max", "4096");
  EXPECT_FALSE(limits().memory_bytes);
}

TEST_F(Cgroups, V1FindsEachControllerInItsOwnHierarchy) {
  join("5:cpuset:/other\n4:memory:/job/task\n3:cpu,cpuacct:/batch/task\n0::/");
  mount("/", "/cg/cpuset", "cgroup cgroup rw,cpuset");
  mount("/", "/cg/cpu", "cgroup cgroup rw,cpu,cpuacct");
  mount("/", "/cg/memory", "cgroup cgroup rw,memory");
  mount("/", "/cg/unified", "cgroup2 cgroup2 rw");
  write("cg/memory/job/memory.limit_in_bytes", "2097152");
  write("cg/memory/job/task/memory.limit_in_bytes", "9223372036854771712");
  write("cg/cpu/batch/cpu.cfs_quota_us", "250000");
  write("cg/cpu/batch/cpu.cfs_period_us", "100000");
  write("cg/cpu/batch/task/cpu.cfs_quota_us", "-1");
  write("cg/cpu/batch/task/cpu.cfs_period_us", "100000");
  EXPECT_EQ(limits().memory_bytes, 2097152U);
  EXPECT_EQ(limits().cpus, 2.5);
}

TEST_F(Cgroups, V1UnlimitedIsNoLimit) {
  join("4:memory:/");
  mount("/", "/cg", "cgroup cgroup rw,memory");
  write("cg/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_FALSE(limits().memory_bytes);
}

TEST_F(Cgroups, AContainersMountStartsAtItsOwnGroupAndMayHaveEscapes) {
  join(R"(4:memory:/machine.slice/my\x2dbox.scope/app)");
  mount(R"(/machine.slice/my\134x2dbox.scope)", R"(/c\040g)", "cgroup cgroup rw,memory");
  write("c g/memory.limit_in_bytes", "16384");
  write("c g/app/memory.limit_in_bytes", "8192");
  EXPECT_EQ(limits().memory_bytes, 8192U);
}

TEST_F(Cgroups, MalformedFilesAreNoLimit) {
  join("0::/");
  write("proc/self/mountinfo", " - cgroup2 ");
  mount_v2();
  write("cg/memory.max", "plenty");
  write("cg/cpu.max", "100000 0");
  EXPECT_FALSE(limits().memory_bytes);
  EXPECT_FALSE(limits().cpus);
}

TEST_F(Cgroups, TheFullestOfTheMachineAndTheGroupsSaysWhatIsSpareAndFilesCountAsFree) {
  write("proc/meminfo", "MemTotal:       1000 kB\nMemFree:  1 kB\nMemAvailable:    150 kB");
  EXPECT_DOUBLE_EQ(spare_bytes(), 100 * 1024);
  join("0::/a/b");
  mount_v2();
  write("cg/a/memory.max", "2000");
  write("cg/a/memory.current", "2000");
  write("cg/a/memory.stat", "anon 1500\ninactive_file 300\nactive_file 200");
  EXPECT_DOUBLE_EQ(spare_bytes(), 400);
  write("cg/a/b/memory.high", "1000");
  write("cg/a/b/memory.current", "990");
  EXPECT_DOUBLE_EQ(spare_bytes(), -40);
}

TEST(Resources, LimitsOnlyEverLowerWhatTheMachineHas) {
  const Resources machine = available_resources({});
  const Resources loose = available_resources({machine.memory_bytes * 2, 1e6});
  EXPECT_EQ(loose.memory_bytes, machine.memory_bytes);
  EXPECT_EQ(loose.cpus, machine.cpus);

  const Resources tight = available_resources({1 << 20, 0.1});
  EXPECT_EQ(tight.memory_bytes, 1U << 20);
  EXPECT_EQ(tight.cpus, 1U);
}

}  // namespace
}  // namespace tessera::os
