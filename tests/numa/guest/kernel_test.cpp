// What only a kernel with several nodes can show. tools/test-numa runs this in a guest, as root.
#include <gtest/gtest.h>
#include <numa.h>
#include <numaif.h>
#include <seccomp.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "runtime/api/runtime.hpp"
#include "tests/numa/site.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test::site {
namespace {

std::vector<int> nodes_where(const std::function<bool(int)>& holds) {
  std::vector<int> nodes;
  for (int node = 0; node <= ::numa_max_node(); ++node) {
    if (holds(node)) nodes.push_back(node);
  }
  return nodes;
}

bool has_memory(int node) { return ::numa_node_size64(node, nullptr) > 0; }

std::optional<unsigned> cpu_of(int node) {
  static const std::vector<int> nodes = [] {
    std::vector<int> found;
    found.reserve(static_cast<std::size_t>(::numa_num_configured_cpus()));
    for (int cpu = 0; cpu < ::numa_num_configured_cpus(); ++cpu)
      found.push_back(::numa_node_of_cpu(cpu));
    return found;
  }();
  const auto found = std::ranges::find(nodes, node);
  return found != nodes.end() ? std::optional(static_cast<unsigned>(found - nodes.begin()))
                              : std::nullopt;
}

std::vector<int> with_cpus() {
  return nodes_where([](int node) { return cpu_of(node).has_value(); });
}

}  // namespace

std::vector<int> with_memory() { return nodes_where(has_memory); }
std::vector<int> homes() {
  return nodes_where([](int node) { return has_memory(node) && cpu_of(node); });
}

void run_on(int node) {
  ASSERT_TRUE(os::CpuSet::of(std::array{cpu_of(node).value()}).confine_this_thread());
}

std::unique_ptr<Heap> make_heap(const std::string& options) {
  if (homes().size() < 2) throw std::runtime_error("this needs several nodes: run tools/test-numa");
  return std::make_unique<Heap>(
      Options::parse("heap=256M,workers=" + std::to_string(with_cpus().size()) + ',' + options));
}

namespace {

/// Where the data of a thread on each of `nodes` is after some collections.
Placement placement_for(Heap& heap, const std::vector<int>& nodes) {
  Placement placement;
  on_each(heap, nodes, [&](const Resident& self) {
    const Local<Depot> depot(self.m, make_depot(self.m, 2 * mib, 1));
    self.once([&] {
      self.m.collect(Collection::young);
      self.m.collect();
      placement = self.m.placement();
    });
    EXPECT_TRUE(is_depot(depot, 2 * mib));
  });
  return placement;
}

int node_of_page(const void* address) {
  void* page = const_cast<void*>(address);
  int node = -1;
  ::move_pages(0, 1, &page, nullptr, &node, 0);
  return node;
}

/// As numactl does before it runs a program.
void set_policy(int mode, const std::vector<int>& nodes) {
  unsigned long mask = 0;
  for (const int node : nodes) mask |= 1UL << node;
  ASSERT_EQ(::set_mempolicy(mode, &mask, 64), 0);
}

void refuse(std::initializer_list<int> calls) {
  scmp_filter_ctx filter = ::seccomp_init(SCMP_ACT_ALLOW);
  for (const int call : calls)
    EXPECT_EQ(::seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 0), 0);
  EXPECT_EQ(::seccomp_load(filter), 0);
  ::seccomp_release(filter);
}

TEST(RealNodes, EachThreadUsesTheNearestNodeThatHasMemory) {
  for (const Placement::Share& share : placement_for(*make_heap(""), with_cpus()).shares) {
    for (const int other : with_memory())
      EXPECT_LE(::numa_distance(share.owner, share.node), ::numa_distance(share.owner, other));
  }
}

TEST(RealNodes, SmallPagesArePlacedAsWell) {
  EXPECT_GE(placement_for(*make_heap("huge-pages=off"), homes()).local_fraction(), 0.95);
}

TEST(RealNodes, ARegionsShareOfTheSideTablesIsOnItsNode) {
  const auto heap = make_heap("collector=none");
  const runtime::Space& space = runtime::Runtime::of(*heap).space;
  on_each(*heap, homes(), [&](const Resident& self) { make_garbage(self.m, 3 * mib); });
  std::set<int> seen;
  space.for_each_region([&](runtime::RegionIndex at, const runtime::Region& region) {
    const runtime::Offset start = space.geometry.start(at);
    const int node = node_of_page(runtime::memory_at(space.address_of(start)));
    seen.insert(node);
    EXPECT_EQ(node, space.topology.kernel_id(region.node.load()));
    EXPECT_EQ(node_of_page(&space.live_map[start]), node);
    EXPECT_EQ(node_of_page(&space.blocks[start]), node);
    EXPECT_EQ(node_of_page(&space.starts[start]), node);
    EXPECT_EQ(node_of_page(&space.cards()[start]), node);
  });
  EXPECT_TRUE(std::ranges::equal(seen, homes()));
}

TEST(RealNodes, WorkersAreBoundToTheirNodes) {
  const auto heap = make_heap("workers=" + std::to_string(homes().size()));
  runtime::Runtime& runtime = runtime::Runtime::of(*heap);
  std::vector<std::set<numa::Node>> allowed(homes().size());
  std::barrier<> all(std::ssize(allowed));
  std::jthread([&] {
    run_on(homes().back());
    runtime.gang.run(allowed.size(), [&](runtime::WorkerId worker) {
      for (const unsigned cpu : numa::Kernel::real().allowed_cpus())
        allowed[index(worker)].insert(runtime.topology.node_of(static_cast<numa::Cpu>(cpu)));
      all.arrive_and_wait();
    });
  }).join();
  for (const auto& nodes : allowed) EXPECT_EQ(nodes.size(), 1U);
  EXPECT_EQ(std::set(allowed.begin(), allowed.end()).size(), allowed.size());
}

TEST(RealNodes, AFullNodeSpillsToTheNearestAndThatIsCounted) {
  const int home = homes().back();
  const auto bytes = static_cast<std::size_t>(::numa_node_size64(home, nullptr)) + 16 * mib;
  const auto heap = make_heap("collector=none,heap=" + std::to_string(2 * bytes));
  on_each(*heap, {home}, [&](const Resident& self) {
    const Local<Array<Field<Array<char>>>> kept(self.m,
                                                self.m.make_array<Field<Array<char>>>(bytes / mib));
    for (std::size_t i = 0; i < kept->size(); ++i) {
      const auto bulk = self.m.make_array<char>(mib - 64);
      kept[i] = bulk;
    }
    const Placement placement = self.m.placement();
    for (const Placement::Share& share : placement.shares)
      EXPECT_LE(::numa_distance(home, share.node), 20);
    const double spilled = 1 - share_on(placement, home);
    EXPECT_GT(spilled, 0.01);
    EXPECT_LT(spilled, 0.6);
    EXPECT_NEAR(
        static_cast<double>(heap->numa_statistics().spilled_bytes) / static_cast<double>(bytes),
        spilled, 0.05);
  });
}

TEST(RealNodes, ACpusetLimitsTheNodesAndLeavesGapsInTheirNumbers) {
  ASSERT_NE(::secure_getenv("TESSERA_IN_GUEST"), nullptr) << "this changes the machine's cgroups";
  in_new_process([] {
    const std::vector<int> all = homes();
    const std::vector<int> some =
        all.size() > 2 ? std::vector{all[1], all.back()} : std::vector{all.back()};
    const std::filesystem::path group = "/sys/fs/cgroup/tessera-test";
    std::ofstream(group.parent_path() / "cgroup.subtree_control") << "+cpuset";
    std::filesystem::create_directory(group);
    std::ofstream(group / "cpuset.mems") << some.front() << ',' << some.back();
    std::ofstream(group / "cgroup.procs") << 0;
    const auto heap = make_heap("");
    EXPECT_EQ(heap->numa_statistics().nodes, some);
    for (const Placement::Share& share : placement_for(*heap, all).shares) {
      EXPECT_EQ(std::ranges::count(some, share.node), 1);
      EXPECT_TRUE(share.node == share.owner || std::ranges::count(some, share.owner) == 0);
    }
  });
}

TEST(RealNodes, AnInheritedBindingOrPreferenceIsObeyed) {
  for (const int mode : {MPOL_BIND, MPOL_PREFERRED}) {
    std::jthread([&] {
      set_policy(mode, {with_memory().back()});
      EXPECT_EQ(share_on(placement_for(*make_heap(""), homes()), with_memory().back()), 1);
    }).join();
  }
}

TEST(RealNodes, WithinAnInheritedBindingDataStaysLocal) {
  std::jthread([] {
    const std::vector<int> ends{homes().front(), homes().back()};
    set_policy(MPOL_BIND, ends);
    const auto heap = make_heap("");
    EXPECT_EQ(heap->numa_statistics().nodes, ends);
    EXPECT_GE(placement_for(*heap, ends).local_fraction(), 0.95);
  }).join();
}

TEST(RealNodes, InheritedInterleavingIsObeyed) {
  std::jthread([] {
    set_policy(MPOL_INTERLEAVE, {homes().front(), homes().back()});
    const Placement placement = placement_for(*make_heap(""), {homes().front()});
    EXPECT_NEAR(share_on(placement, homes().front()), 0.5, 0.15);
    EXPECT_NEAR(share_on(placement, homes().back()), 0.5, 0.15);
  }).join();
}

TEST(RealNodes, WithEveryCallRefusedTheHeapWorksAsOnOneNode) {
  in_new_process([] {
    refuse(
        {SCMP_SYS(mbind), SCMP_SYS(get_mempolicy), SCMP_SYS(set_mempolicy), SCMP_SYS(move_pages)});
    const auto heap = make_heap("numa=follow");
    EXPECT_EQ(heap->numa_statistics().nodes.size(), 1U);
    EXPECT_EQ(placement_for(*heap, homes()).local_fraction(), std::nullopt);
  });
}

TEST(RealNodes, WithOnlyMovingAndPinningRefusedMemoryIsStillPlaced) {
  in_new_process([] {
    const auto heap = make_heap("numa=follow");
    on_each(*heap, {homes().back()}, [&](const Resident& self) {
      refuse({SCMP_SYS(move_pages), SCMP_SYS(sched_setaffinity)});
      const Local<Depot> depot(self.m, make_depot(self.m, mib, 1));
      shake(self.m);
      EXPECT_TRUE(is_depot(depot, mib));
      int node = -1;
      ::get_mempolicy(&node, nullptr, 0, &*depot, MPOL_F_NODE | MPOL_F_ADDR);
      EXPECT_EQ(node, homes().back());
    });
  });
}

}  // namespace
}  // namespace tessera::test::site
