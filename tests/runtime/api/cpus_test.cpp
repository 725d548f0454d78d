#include <sched.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <vector>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(GcCpus);

cpu_set_t cpus_of(pid_t thread) {
  cpu_set_t cpus{};
  ::sched_getaffinity(thread, sizeof cpus, &cpus);
  return cpus;
}

/// The CPUs of each, by name.
std::map<std::string, std::vector<cpu_set_t>> threads_of_the_heap() {
  std::map<std::string, std::vector<cpu_set_t>> threads;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::getline(std::ifstream(task.path() / "comm"), name);
    const bool is_ours = name.starts_with("tessera-") || name.starts_with("iou-wrk");
    const cpu_set_t cpus = cpus_of(std::stoi(task.path().filename()));
    const bool has_ended = CPU_COUNT(&cpus) == 0;
    if (is_ours && name != "tessera-start" && !has_ended) threads[name].push_back(cpus);
  }
  return threads;
}

TEST_P(GcCpus, HoldEveryThreadOfTheHeapAndNotItsMaker) {
  in_new_process([] {
    const cpu_set_t before = cpus_of(0);
    const auto cpu = static_cast<unsigned>(::sched_getcpu());
    Options chosen = options("workers=3,uncommit-delay=1ms,log=/dev/null");
    chosen.gc_cpus = {cpu};
    Heap heap(chosen);
    const Heap::Subscription subscription = heap.listen([](const Event& /*event*/) {});
    Mutator m(heap);
    const Local<Node> list(m, make_list(m, 1000));
    shake(m);

    // A thread takes its name when it first runs.
    EXPECT_TRUE(eventually([] { return threads_of_the_heap().size() >= 3; }));
    for (const auto& [name, threads] : threads_of_the_heap()) {
      for (const cpu_set_t& cpus : threads)
        EXPECT_TRUE(CPU_COUNT(&cpus) == 1 && CPU_ISSET(cpu, &cpus)) << name;
    }
    const cpu_set_t after = cpus_of(0);
    EXPECT_TRUE(CPU_EQUAL(&before, &after));
  });
}

TEST_P(GcCpus, SetTheDefaultNumberOfWorkers) {
  EXPECT_EQ(Heap(options("gc-cpus=" + std::to_string(::sched_getcpu()))).options().workers, 1U);
}

TEST_P(GcCpus, MustAllBeAllowed) {
  const std::string text = "gc-cpus=" + std::to_string(::sched_getcpu()) + "+8191";
  EXPECT_TRUE(throws_naming<OptionError>(text, [&] { const Heap heap(options(text)); }));
  EXPECT_TRUE(throws_naming<OptionError>("gc-cpus", [] { const Heap heap({.gc_cpus = {9000}}); }));
}

}  // namespace
}  // namespace tessera::test
