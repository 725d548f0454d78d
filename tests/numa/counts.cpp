// The program that tools/numa-counts runs under Callgrind: WORKERS threads on eight simulated nodes
// allocate, and as many workers collect what they keep. It prints each phase's name and MiB.
#include <cstdio>
#include <string>

#include "tests/numa/simulated.hpp"
#include "tests/numa/simulated_heap.hpp"
#include "tests/numa/site.hpp"

namespace tessera::test::site {

void run_on(int node) { numa::SimulatedKernel::cpu = static_cast<unsigned>(node); }

namespace {

struct Branch {
  Field<Branch> left;
  Field<Branch> right;
  std::array<std::uint64_t, 5> load{};
  static constexpr auto fields = tessera::fields<Branch>(&Branch::left, &Branch::right);
};
constexpr std::size_t branch_bytes = 8 + sizeof(Branch);

/// Half of what it allocates is garbage.
Ref<Branch> grow(Mutator& m, std::size_t branches) {
  if (branches == 0) return {};
  const Local<Branch> left(m, grow(m, branches / 2));
  const Local<Branch> right(m, grow(m, (branches - 1) / 2));
  m.make<Branch>();
  return m.make<Branch>(left, right);
}

/// Callgrind starts a new profile at each call.
extern "C" [[gnu::noipa]] void end_phase(const char* name, std::uint64_t bytes) {
  std::printf("%s %f\n", name, static_cast<double>(bytes) / (1 << 20));
}

void count(const std::string& collector, const std::string& workers, std::size_t live_bytes) {
  const auto heap = simulated_heap(
      Options::parse("heap=512M,young=256M,pretouch=on,pause=1min,collector=" + collector +
                     ",workers=" + workers),
      numa::ring_machine(8));
  std::vector<int> cpus(heap->options().workers);
  std::iota(cpus.begin(), cpus.end(), 0);
  on_each(*heap, cpus, [&](const Resident& self) {
    Mutator& m = self.m;
    // These bring the buffers to their steady size, and start the workers.
    for (int round = 0; round < 2; ++round) {
      for (std::size_t made = 0; made < 2 * live_bytes / cpus.size(); made += 1024)
        m.make_array<char>(1008);
      self.once([&] { m.collect(); });
    }
    self.once([&] { end_phase("-", 0); });
    const Local<Branch> tree(m, grow(m, live_bytes / cpus.size() / branch_bytes));
    self.once([&] {
      end_phase("allocate", 2 * live_bytes);
      m.collect(Collection::young);
      end_phase("young", heap->statistics().copied_bytes);
      m.collect();
      end_phase("full", heap->statistics().live_bytes);
    });
  });
}

}  // namespace
}  // namespace tessera::test::site

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: numa_counts COLLECTOR WORKERS LIVE-MIB\n", stderr);
    return 2;
  }
  tessera::test::site::count(argv[1], argv[2], std::stoul(argv[3]) << 20);
}
