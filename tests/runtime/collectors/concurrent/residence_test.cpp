// What the kernel counts as resident while colours flip.
#include <fstream>

#include "tests/runtime/collectors/concurrent/held_cycles.hpp"

namespace tessera::test {
namespace {

std::size_t shared_resident_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "RssShmem:") {
  }
  std::size_t kilobytes = 0;
  status >> kilobytes;
  return kilobytes * kib;
}

TEST(Residence, AFlipLeavesEachHugePageMappedOnce) {
  constexpr std::size_t length = 32 * mib / node_bytes;
  const std::size_t others = shared_resident_bytes();
  HeldCycles held("heap=128M,region=2M,young=100M,verify=off,pretouch=on");
  if (held.heap.statistics().huge_page_bytes != 128 * mib) GTEST_SKIP() << "no huge pages";
  const Local<Node> list(held.m, make_list(held.m, length));
  const Local<Node> last(held.m, (make_garbage(held.m, 4 * mib), make_list(held.m, 1)));
  held.start(Generation::young, Step::relocating);
  EXPECT_TRUE(is_list(list, length));
  EXPECT_LT(shared_resident_bytes() - others, 136 * mib);
  held.finish();
  held.m.collect(Collection::young);
  EXPECT_NEAR(runtime::real(shared_resident_bytes() - others), 128 * mib, 8 * mib);
}

}  // namespace
}  // namespace tessera::test
