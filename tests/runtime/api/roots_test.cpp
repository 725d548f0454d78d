// Locals, Handles, Roots and Pins.
#include <liburing.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <future>
#include <system_error>
#include <vector>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Roots);

std::size_t live_bytes(Heap& heap, Mutator& m) {
  m.collect();
  return heap.statistics().live_bytes;
}

TEST_P(Roots, AHandleBorrowsALocalARootOrNull) {
  Heap heap(precise());
  Mutator m(heap);
  const auto survives = [&](Handle<Node> list, std::size_t length) {
    shake(m);
    return is_list(list, length);
  };
  const Local<Node> local(m, make_list(m, 3));
  const Root<Node> root(m, make_list(m, 4));
  EXPECT_TRUE(survives(local, 3));
  EXPECT_TRUE(survives(root, 4));
  EXPECT_TRUE(survives(nullptr, 0));
  EXPECT_TRUE(survives(Root<Node>(), 0));
}

TEST_P(Roots, EachKindKeepsItsObjectAliveUntilItEnds) {
  Heap heap(precise());
  Mutator m(heap);
  Root<Array<char>> root(m, m.make_array<char>(mib));
  Pin pin(m, m.make_array<char>(mib));
  {
    const Local<Array<char>> local(m, m.make_array<char>(mib));
    EXPECT_EQ(live_bytes(heap, m) / mib, 3U);
  }
  EXPECT_EQ(live_bytes(heap, m) / mib, 2U);
  root = nullptr;
  EXPECT_EQ(live_bytes(heap, m) / mib, 1U);
  pin = Pin();
  EXPECT_EQ(live_bytes(heap, m) / mib, 0U);
}

TEST_P(Roots, LiveInAContainerAndEndOnAThreadThatIsNotAttached) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  std::vector<Root<Node>> roots;
  while (roots.size() < 50'000) roots.emplace_back(m, m.make<Node>(nullptr, roots.size()));
  shake(m);
  for (std::size_t i = 0; i < roots.size(); ++i) ASSERT_EQ(roots[i]->value, i);

  const Root<Node> kept = std::move(roots[123]);
  std::thread other([&] { roots.clear(); });
  shake(m);
  m.blocking([&] { other.join(); });
  EXPECT_EQ(kept->value, 123U);
  EXPECT_LT(live_bytes(heap, m), 1000 * node_bytes);
}

[[gnu::noinline]] void jump_over_a_local(Mutator& m, std::jmp_buf target) {
  const Local<Array<char>> skipped(m, m.make_array<char>(mib));
  std::longjmp(target, 1);
}

TEST_P(Roots, ALongjmpMaySkipLocals) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  {
    const Local<Node> outer(m, make_list(m, 10));
    std::jmp_buf target;
    if (setjmp(target) == 0) jump_over_a_local(m, target);
    shake(m);
    EXPECT_TRUE(is_list(outer, 10));
  }
  EXPECT_LT(live_bytes(heap, m), mib);
}

TEST_P(Roots, APinExposesTheBytesOfAStructAnArrayOrNothing) {
  struct Point {
    std::int32_t x;
    std::int32_t y;
  };
  Heap heap(options("verify=on"));
  Mutator m(heap);
  const Local<Point> point(m, m.make<Point>(1, 2));
  const Pin pin(m, point);
  shake(m);
  ASSERT_EQ(pin.bytes().size(), sizeof(Point));
  pin.bytes()[4] = std::byte{9};
  EXPECT_EQ(point->y, 9);
  EXPECT_EQ(Pin(m, m.make_array<std::uint16_t>(5)).bytes().size(), 10U);
  EXPECT_TRUE(Pin(m, Ref<Point>()).bytes().empty());
}

TEST_P(Roots, AnObjectStaysPinnedUntilItsLastPinEnds) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  make_garbage(m, 100 * kib);
  const Local<Array<char>> buffer(m, m.make_array<char>(100));
  const Local<Node> neighbour(m, make_list(m, 100));
  Pin first(m, buffer);
  const Pin second(m, buffer);
  std::thread([&] { first = Pin(); }).join();
  shake(m);
  std::ranges::fill(second.bytes(), std::byte{'p'});
  EXPECT_EQ(std::ranges::count(*buffer, 'p'), 100);
  EXPECT_TRUE(is_list(neighbour, 100));
}

class Pipe {
 public:
  Pipe() { EXPECT_EQ(::pipe(ends_.data()), 0); }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() { std::ranges::for_each(ends_, ::close); }

  [[nodiscard]] int reader() const { return ends_[0]; }
  void write(std::string_view text) const {
    EXPECT_EQ(::write(ends_[1], text.data(), text.size()), text.size());
  }

 private:
  std::array<int, 2> ends_{};
};

constexpr std::string_view message = "written by the kernel";

/// The end of a buffer, which in a large one is in its last region.
std::span<std::byte> tail(const Pin& pin) { return pin.bytes().last(message.size()); }
std::string_view tail(Ref<Array<char>> buffer) {
  return {buffer->end() - message.size(), buffer->end()};
}

TEST_P(Roots, AReadIntoAPinSpansCollections) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  for (const std::size_t size : {std::size_t{100}, 2 * mib}) {
    const Pipe pipe;
    const Root<Array<char>> buffer(m, m.make_array<char>(size));
    std::promise<void> pinned;
    auto reading = std::async(std::launch::async, [&] {
      Mutator reader(heap);
      const Pin pin(reader, buffer);
      pinned.set_value();
      return reader.blocking(
          [&] { return ::read(pipe.reader(), tail(pin).data(), message.size()); });
    });
    m.blocking([&] { pinned.get_future().wait(); });
    shake(m);
    pipe.write(message);
    EXPECT_EQ(m.blocking([&] { return reading.get(); }), message.size());
    shake(m);
    EXPECT_EQ(tail(buffer), message);
  }
}

TEST_P(Roots, AnIoUringRequestIntoAPinSpansCollections) {
  io_uring ring{};
  if (const int error = ::io_uring_queue_init(2, &ring, 0); error == -EPERM || error == -ENOSYS) {
    GTEST_SKIP() << "io_uring is refused here: " << std::system_category().message(-error);
  } else {
    ASSERT_EQ(error, 0);
  }
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  for (const std::size_t size : {std::size_t{100}, 2 * mib}) {
    const Pipe pipe;
    const Local<Array<char>> buffer(m, m.make_array<char>(size));
    const Pin pin(m, buffer);
    ::io_uring_prep_read(::io_uring_get_sqe(&ring), pipe.reader(), tail(pin).data(), message.size(),
                         0);
    ASSERT_EQ(::io_uring_submit(&ring), 1);
    shake(m);
    pipe.write(message);
    io_uring_cqe* completion = nullptr;
    ASSERT_EQ(m.blocking([&] { return ::io_uring_wait_cqe(&ring, &completion); }), 0);
    EXPECT_EQ(completion->res, message.size());
    ::io_uring_cqe_seen(&ring, completion);
    EXPECT_EQ(tail(buffer), message);
  }
  ::io_uring_queue_exit(&ring);
}

}  // namespace
}  // namespace tessera::test
