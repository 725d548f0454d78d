#include "runtime/threads/compiled/stubs.hpp"

#include <algorithm>
#include <cstddef>

#include "os/fatal.hpp"
#include "os/in_library.hpp"
#include "runtime/threads/compiled/frames.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"
#include "tessera/barriers/slow_paths.hpp"

namespace tessera::runtime {

static_assert(sizeof(CompiledExit) == 152 && offsetof(CompiledExit, previous) == 128 &&
              offsetof(CompiledExit, resume_at) == 136 && offsetof(CompiledExit, stack) == 144);
static_assert(offsetof(barriers::ThreadBlock, compiled_exit) == 32 &&
              offsetof(barriers::ThreadBlock, flags) == 24 &&
              offsetof(barriers::ThreadBlock, resume_at) == 64 && MutatorThread::safe == 1);

extern "C" [[gnu::used, gnu::visibility("hidden")]] void tessera_name_blocked_return() noexcept {
  os::fatal(
      "a function returned to generated code while its thread was blocked or had left the heap");
}

/// Returns the number of a register that holds the thread block, as the poll's base does.
extern "C" [[gnu::used, gnu::visibility("hidden")]] std::size_t tessera_serve_compiled_trap(
    CompiledExit* exit) noexcept {
  const os::InLibrary inside;
  MutatorThread& thread = *MutatorThread::current();
  constexpr std::size_t stack_pointer = 4;
  exit->registers[stack_pointer] = 0;  // The stub leaves it unset.
  const auto base = std::ranges::find(
      exit->registers, reinterpret_cast<Word>(static_cast<barriers::ThreadBlock*>(&thread)));
  if (base == exit->registers.end()) os::fatal("generated code polled another thread's mutator");
  exit->resume_at = thread.resume_at;
  exit->previous = static_cast<CompiledExit*>(std::exchange(thread.compiled_exit, exit));
  barriers::poll_trapped(thread);
  thread.compiled_exit = exit->previous;
  return static_cast<std::size_t>(base - exit->registers.begin());
}

}  // namespace tessera::runtime

// The trap stub steps over the red zone, and saves the x87, SSE, AVX and AVX-512 state, which takes
// at most 2,688 bytes. No call leads to it, so under a shadow stack it cannot leave by `ret`, and
// it has no register to spare. So it has an ending for each register, which jumps through the
// thread block in that. The jumps are `notrack`, since no `endbr64` follows a poll.
asm(R"(
  .macro tessera_each_preserved operation
    \operation rbx, 24; \operation rbp, 40
    \operation r12, 96; \operation r13, 104; \operation r14, 112; \operation r15, 120
  .endm
  .macro tessera_each_register operation
    \operation rax, 0; \operation rcx, 8; \operation rdx, 16; \operation rsi, 48; \operation rdi, 56
    \operation r8, 64; \operation r9, 72; \operation r10, 80; \operation r11, 88
    tessera_each_preserved \operation
  .endm
  .macro tessera_put name, place
    movq %\name, \place(%rsp)
  .endm
  .macro tessera_get name, place
    movq \place(%rsp), %\name
  .endm

  .pushsection .text
  .globl tessera_call_stub, tessera_trap_stub
  .hidden tessera_call_stub, tessera_trap_stub
  .type tessera_call_stub, @function
  .type tessera_trap_stub, @function

tessera_call_stub:
  endbr64
  subq $152, %rsp
  tessera_each_preserved tessera_put
  movq %rdi, 56(%rsp)
  movq 32(%rdi), %r11;  movq %r11, 128(%rsp)
  movq 152(%rsp), %r11; movq %r11, 136(%rsp)
  leaq 160(%rsp), %r11; movq %r11, 144(%rsp)
  movq %rsp, 32(%rdi)
  call *%rax
  movq 56(%rsp), %rdi
  testb $1, 24(%rdi)
  jz 1f
  call tessera_name_blocked_return
1:
  movq 128(%rsp), %r11; movq %r11, 32(%rdi)
  tessera_each_preserved tessera_get
  addq $152, %rsp
  ret
  .size tessera_call_stub, . - tessera_call_stub

tessera_trap_stub:
  leaq -288(%rsp), %rsp
  tessera_each_register tessera_put
  leaq 288(%rsp), %rax; movq %rax, 144(%rsp)
  movq %rsp, %rbx
  subq $2688, %rsp
  andq $-64, %rsp
  .irp place, 512, 520, 528, 536, 544, 552, 560, 568
    movq $0, \place(%rsp)
  .endr
  movl $0xE7, %eax; xorl %edx, %edx; xsave64 (%rsp)
  movq %rbx, %rdi
  call tessera_serve_compiled_trap
  shlq $4, %rax; leaq 2f(%rip), %rdx; addq %rdx, %rax; movq %rax, 152(%rbx)
  movl $0xE7, %eax; xorl %edx, %edx; xrstor64 (%rsp)
  movq %rbx, %rsp
  tessera_each_register tessera_get
  notrack jmp *152(%rsp)
  .balign 16
2:
  .irp base, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    leaq 288(%rsp), %rsp
    notrack jmp *64(%\base)
    .balign 16
  .endr
  .size tessera_trap_stub, . - tessera_trap_stub
  .popsection
)");
