// A Pin holds only its object, and the space around that is used again.
#include <algorithm>
#include <deque>

#include "tests/runtime/api/scanning/fixture.hpp"

namespace tessera::test {
namespace {

TESSERA_VERIFIED_SUITE(ScatteredPins);

std::byte mark_of(std::size_t number) { return static_cast<std::byte>(number % 251); }

bool is_marked(const Pin& pin, std::size_t number) {
  return std::ranges::all_of(pin.bytes(), [&](std::byte each) { return each == mark_of(number); });
}

TEST_P(ScatteredPins, TenThousandCostLittleMoreThanTheirBytes) {
  constexpr std::size_t count = 10'000;
  for (const std::string stacks : {"scanned", "precise"}) {
    Heap heap(options("heap=8M,stress-interval=20000,stacks=" + stacks));
    Mutator m(heap);
    // Made first: a large object needs whole pages, and there will be five pins for each page.
    const Root<Array<Field<Any>>> others(m, m.make_array<Field<Any>>(8 * mib / 10 * 7 / 256));
    std::deque<Pin> pins;
    for (std::size_t i = 0; i < count; ++i) {
      pins.emplace_back(m, m.make_array<std::byte>(48, mark_of(i)));
      make_garbage(m, 4 * kib);  // Five times the heap in all.
    }
    // The pinned objects take 8% of the heap, and these take 70%.
    for (std::size_t i = 0; i < others->size(); ++i) others[i] = m.make_array<char>(232);
    for (std::size_t i = 0; i < count; ++i) ASSERT_TRUE(is_marked(pins[i], i)) << stacks << i;
  }
}

TEST_P(ScatteredPins, ThereMayBeMoreThanRegionsWithARegionOfGarbageBetweenEachTwo) {
  constexpr std::size_t in_flight = 200;
  Heap heap(options("heap=8M,stress-interval=2000"));
  Mutator m(heap);
  ASSERT_GT(in_flight, heap.options().heap / heap.options().region);
  std::deque<Pin> requests;
  for (std::size_t i = 0; i < 3 * in_flight; ++i) {
    requests.emplace_back(m, m.make_array<std::byte>(4 * kib, mark_of(i)));
    make_garbage(m, heap.options().region);
    if (i < in_flight) continue;
    ASSERT_TRUE(is_marked(requests.front(), i - in_flight)) << i;
    requests.pop_front();
  }
}

}  // namespace
}  // namespace tessera::test
