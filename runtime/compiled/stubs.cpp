#include "runtime/compiled/stubs.hpp"

#include <cstddef>

#include "os/fatal.hpp"
#include "runtime/compiled/frames.hpp"
#include "runtime/safepoints/mutator_thread.hpp"
#include "tessera/barriers/slow_paths.hpp"

namespace tessera::runtime {

static_assert(sizeof(CompiledExit) == 152 && offsetof(CompiledExit, previous) == 128 &&
              offsetof(CompiledExit, resume_at) == 136 && offsetof(CompiledExit, stack) == 144);
static_assert(offsetof(barriers::ThreadBlock, compiled_exit) == 32 &&
              offsetof(barriers::ThreadBlock, flags) == 24 && MutatorThread::safe == 1);

extern "C" [[gnu::used, gnu::visibility("hidden")]] void tessera_name_blocked_return() noexcept {
  os::fatal(
      "a function returned to generated code while its thread was blocked or had left the heap");
}

/// Returns where the generated code goes on.
extern "C" [[gnu::used, gnu::visibility("hidden")]] Word tessera_serve_compiled_trap(
    CompiledExit* exit) noexcept {
  MutatorThread& thread = *MutatorThread::current();
  exit->resume_at = thread.trapped_before;
  exit->previous = static_cast<CompiledExit*>(std::exchange(thread.compiled_exit, exit));
  barriers::poll_trapped(thread);
  thread.compiled_exit = exit->previous;
  return exit->resume_at;
}

}  // namespace tessera::runtime

// The trap stub steps over the red zone, and saves the x87, SSE, AVX and AVX-512 state, which takes
// at most 2,688 bytes.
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
  movq %rax, 152(%rbx)
  movl $0xE7, %eax; xorl %edx, %edx; xrstor64 (%rsp)
  movq %rbx, %rsp
  tessera_each_register tessera_get
  leaq 152(%rsp), %rsp
  ret $128
  .size tessera_trap_stub, . - tessera_trap_stub
  .popsection
)");
