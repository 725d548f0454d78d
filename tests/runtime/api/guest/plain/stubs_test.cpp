// The stubs for generated code, under the rules of a shadow stack and of indirect branch tracking.
// Few kernels enforce those, so this steps through the instructions and applies them itself.
#include <sys/mman.h>
#include <tessera/compiled.h>
#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstring>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

// Each function polls with the mutator in another register, and returns what is then in that, less
// what it had left at the far end of its red zone.
asm(R"(
  .pushsection .data
poll_functions:
  .irp base, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    .quad poll_through_\base
    .pushsection .text
poll_through_\base:
    endbr64
    pushq %\base
    movq %rdi, %\base; movq %rdi, -128(%rsp)
    testl %eax, 0x4000000(%\base)
    subq -128(%rsp), %\base
    xchgq %\base, (%rsp)
    popq %rax
    ret
    .popsection
  .endr
  .popsection
)");

extern "C" {
extern const std::array<std::uintptr_t (*)(tessera_mutator*), 15> poll_functions;
}

namespace tessera::test {
namespace {

struct ControlFlow {
  std::array<greg_t, 64> shadow_stack;
  std::size_t depth;
  bool has_called;
  std::size_t bad_returns;
  std::size_t tracked_jumps;  ///< Indirect ones that land where there is no `endbr64`.
  bool has_jumped_indirectly;
} flow;

bool starts_with_endbr64(const void* code) { return std::memcmp(code, "\xF3\x0F\x1E\xFA", 4) == 0; }

/// Runs before each instruction.
void on_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const greg_t top = *reinterpret_cast<const greg_t*>(registers[REG_RSP]);
  const auto* code = reinterpret_cast<const std::uint8_t*>(registers[REG_RIP]);
  if (std::exchange(flow.has_called, false)) flow.shadow_stack[flow.depth++] = top;
  // Only the stub's own jumps are judged, since the C library here may have no `endbr64`.
  if (std::exchange(flow.has_jumped_indirectly, false) && !starts_with_endbr64(code))
    ++flow.tracked_jumps;
  const bool is_tracked = *code != 0x3E;
  while (*code == 0x3E || *code == 0x67 || *code == 0xF2 || *code == 0xF3 || (*code & 0xF0) == 0x40)
    ++code;
  const int indirect = code[0] == 0xFF ? code[1] >> 3 & 7 : 0;
  flow.has_called = code[0] == 0xE8 || indirect == 2;
  flow.has_jumped_indirectly = indirect == 4 && is_tracked && flow.depth == 1;
  if ((code[0] == 0xC3 || code[0] == 0xC2) &&
      (flow.depth == 0 || flow.shadow_stack[--flow.depth] != top)) {
    ++flow.bad_returns;
  }
}

[[gnu::always_inline]] inline void toggle_stepping() {
  asm volatile("pushfq; xorq $0x100, (%%rsp); popfq" : : : "cc", "memory");
}

TEST(HostStubs, ReturnOnlyToCallsAndAreEnteredOnlyAtLandingPads) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  in_new_process([] {
    Heap heap;
    const Mutator m(heap);
    tessera_mutator* const thread = tessera_current();
    tessera_contract contract{};
    ASSERT_EQ(tessera_get_contract(reinterpret_cast<tessera_heap*>(&heap), 1, &contract),
              TESSERA_OK);
    EXPECT_TRUE(starts_with_endbr64(reinterpret_cast<const void*>(contract.call)));
    struct sigaction action {};
    action.sa_sigaction = on_step;
    action.sa_flags = SA_SIGINFO;
    ::sigaction(SIGTRAP, &action, nullptr);
    for (const auto poll : poll_functions) {
      ASSERT_EQ(::mprotect(reinterpret_cast<char*>(thread) + contract.polling_page, 1, PROT_NONE),
                0);
      flow = {};
      toggle_stepping();
      asm volatile("nop");  // The first step ends after this.
      const std::uintptr_t change = poll(thread);
      toggle_stepping();
      EXPECT_EQ(change, 0U);
      EXPECT_NE(flow.shadow_stack[1], 0) << "the poll did not trap";
      EXPECT_EQ(flow.bad_returns, 0U);
      EXPECT_EQ(flow.tracked_jumps, 0U);
    }
  });
}

}  // namespace
}  // namespace tessera::test
