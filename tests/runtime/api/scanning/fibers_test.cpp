// A fiber's stack holds objects as a thread's does, while the fiber runs and while it is suspended.
#include <sys/mman.h>
#include <ucontext.h>

#include <memory>
#include <tessera/fiber.hpp>

#include "tests/runtime/api/scanning/fixture.hpp"

namespace tessera::test {
namespace {

// The sanitizers must be told of each switch of stacks, which swapcontext does not do.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

TESSERA_VERIFIED_SUITE(Fibers);

constexpr std::size_t stack_bytes = 256 * kib;
constexpr std::size_t kept_nodes = 100;

struct Fiber {
  Mutator* mutator = nullptr;
  ucontext_t own{};
  ucontext_t caller{};
  std::size_t rounds_whole = 0;
};
Fiber* running = nullptr;

void keep_a_list() {
  Fiber& fiber = *running;
  const std::size_t* const value =
      only([&] { return &make_list(*fiber.mutator, kept_nodes)->value; });
  const Ref<Node> list = make_list(*fiber.mutator, kept_nodes);
  for (;;) {
    ::swapcontext(&fiber.own, &fiber.caller);
    fiber.mutator->collect(Collection::young);
    make_garbage(*fiber.mutator, 4 * kib);
    fiber.rounds_whole += is_list(list, kept_nodes) && *value == kept_nodes ? 1U : 0U;
  }
}

TEST_P(Fibers, HoldTheirObjectsWhetherSuspendedOrRunning) {
  Heap heap(options("stress-interval=50"));
  Mutator m(heap);
  void* const stack =
      ::mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_EQ(::mprotect(stack, 4 * kib, PROT_NONE), 0);
  const auto fiber = std::make_unique<Fiber>();
  running = fiber.get();
  fiber->mutator = &m;
  ASSERT_EQ(::getcontext(&fiber->own), 0);
  fiber->own.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = stack_bytes};
  fiber->own.uc_link = &fiber->caller;
  ::makecontext(&fiber->own, keep_a_list, 0);
  {
    const FiberStack scanned(fiber->own);
    const Ref<Node> own_list = make_list(m, kept_nodes);
    for (int round = 0; round < 4; ++round) {
      ::swapcontext(&fiber->caller, &fiber->own);
      churn(m);
    }
    EXPECT_EQ(fiber->rounds_whole, 3U);
    EXPECT_TRUE(is_list(own_list, kept_nodes));
  }
  ::munmap(stack, stack_bytes);
  churn(m);
}

#endif

TEST(FiberStacks, OneThatIsNullEmptyOrUnreadableIsRefused) {
  void* const closed = ::mmap(nullptr, 8 * kib, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_THROW(FiberStack(nullptr, kib), std::invalid_argument);
  EXPECT_THROW(FiberStack(closed, 0), std::invalid_argument);
  EXPECT_THROW(FiberStack(closed, 8 * kib), std::invalid_argument);
  ::munmap(closed, 8 * kib);
}

}  // namespace
}  // namespace tessera::test
