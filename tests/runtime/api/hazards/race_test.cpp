// Built only with ThreadSanitizer.
#include <atomic>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Races);

TEST_P(Races, ARaceThroughTwoViewsOfOneObjectIsReported) {
  const auto race = [] {
    Heap heap(options());
    Mutator m(heap);
    const Local<Array<char>> array(m, m.make_array<char>(8));
    const Pin pin(m, array);
    std::atomic<bool> written = false;  // Relaxed, so that it orders nothing.
    std::thread other([&] {
      pin.bytes()[0] = std::byte{1};
      written.store(true, std::memory_order_relaxed);
    });
    while (!written.load(std::memory_order_relaxed)) std::this_thread::yield();
    array[0] = 2;
    other.join();
    std::abort();
  };
  EXPECT_DEATH(race(), "ThreadSanitizer: data race");
}

TEST_P(Races, ARaceThroughTwoColoursOfOneObjectIsReported) {
  const auto race = [] {
    Heap heap(precise());  // Or the array would keep its colour.
    Mutator m(heap);
    const Local<Array<char>> array(m, m.make_array<char>(2 * mib));  // Large, so it never moves.
    const barriers::Word young = detail::Raw::word(array.get());
    std::atomic<bool> written = false;  // Relaxed, so that it orders nothing.
    std::thread other([&, first = array->data()] {
      *first = 1;
      written.store(true, std::memory_order_relaxed);
    });
    while (!written.load(std::memory_order_relaxed)) std::this_thread::yield();
    m.collect();
    if (detail::Raw::word(array.get()) != young) array[0] = 2;
    other.join();
    std::abort();
  };
  EXPECT_DEATH(race(), "ThreadSanitizer: data race");
}

}  // namespace
}  // namespace tessera::test
