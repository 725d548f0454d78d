// The two ways by which generated code reaches a safepoint. Each saves the registers in a
// CompiledExit, where a collector can update them, and links that to the thread.
#pragma once

extern "C" {
/// Calls the function in rax, whose first argument is the thread block.
[[gnu::visibility("hidden")]] void tessera_call_stub();
/// Where the fault handler resumes a thread whose generated code has polled an armed page.
[[gnu::visibility("hidden")]] void tessera_trap_stub();
}
