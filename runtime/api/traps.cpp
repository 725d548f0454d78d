#include "runtime/api/traps.hpp"

#include <cstring>
#include <optional>

#include "os/error.hpp"
#include "os/fatal.hpp"
#include "os/faults.hpp"
#include "os/waits/interruption.hpp"
#include "runtime/api/open_heaps.hpp"
#include "runtime/threads/compiled/stubs.hpp"

namespace tessera::runtime {

constinit os::RangeSet polling_pages;

namespace {

/// Where a thread goes on after its poll has trapped. Compiled C and C++ poll with `test $imm32,
/// disp32(%reg)`, whose immediate leads to the slow path, and generated code with a register in
/// place of that.
std::optional<Word> slow_path_of(Word poll) {
  const auto* code = reinterpret_cast<const std::uint8_t*>(poll);
  if ((*code & 0xF0) == 0x40) ++code;  // REX prefix.
  const std::uint8_t opcode = *code++;
  if ((opcode != 0xF7 && opcode != 0x85) || (*code & 0xC0) != 0x80) return std::nullopt;
  const bool has_immediate = opcode == 0xF7 && (*code & 0x38) == 0;
  code += (*code & 7) == 4 ? 2 : 1;  // ModRM, and SIB if it says so.
  code += sizeof(std::int32_t);      // Displacement.
  if (has_immediate) {
    std::int32_t distance = 0;
    std::memcpy(&distance, code, sizeof distance);
    return reinterpret_cast<Word>(code + sizeof distance + distance);
  }
  MutatorThread* const thread = MutatorThread::current();
  if (opcode != 0x85 || thread == nullptr) return std::nullopt;
  thread->resume_at = reinterpret_cast<Word>(code);
  return reinterpret_cast<Word>(tessera_trap_stub);
}

bool on_fault(os::Fault& fault) noexcept {
  // The page need not be armed any more, or be this thread's: a fault can arrive late, or come from
  // a Mutator that is misused, and the slow path copes.
  if (polling_pages.contains(fault.address)) {
    const auto slow_path = slow_path_of(fault.resume_at);
    fault.resume_at = slow_path.value_or(fault.resume_at);
    return slow_path.has_value();
  }
  if (is_inherited_address(fault.address)) os::fatal(used_after_fork);
  MutatorThread* const thread = MutatorThread::current();
  if (thread == nullptr) return false;
  if (thread->locals_guard().contains(fault.address)) {
    os::fatal(fault.address < thread->locals_gap() ? "a thread has more than 4,194,304 Locals"
                                                   : local_out_of_order);
  }
  // A single view takes what it reads there for a reference, and strips it of a colour.
  const auto stripped = reinterpret_cast<Word>(barriers::dereference<void>(thread->locals_gap()));
  if (barriers::single_view && fault.address - stripped < os::page_bytes / 2)
    os::fatal(local_out_of_order);
  if (thread->locals_memory.range().contains(fault.address) && !thread->has_all_locals) {
    const os::SavedErrno saved;
    if (thread->open_all_locals()) return true;
    os::fatal("the kernel refuses a thread room for more Locals (see ulimit -d)");
  }
  if (Runtime::of(*thread).options.verify == Verify::stress &&
      Runtime::of(*thread).space.geometry.contains(fault.address)) {
    os::fatal("stale address: a pointer or Ref was kept where the heap cannot see it; use a Root");
  }
  return false;
}

void on_wait(os::InterruptedWait& wait) {
  MutatorThread* const thread = MutatorThread::current();
  if (thread == nullptr || thread->is_inherited()) return wait.finish();
  Runtime::of(*thread).safepoints.serve_wait(*thread, wait);
}

void on_computation(const ucontext_t& context) {
  MutatorThread* const thread = MutatorThread::current();
  if (thread != nullptr && !thread->is_inherited())
    Runtime::of(*thread).safepoints.serve_computation(*thread, context);
}

}  // namespace

void handle_interruptions() noexcept {
  os::handle_waits(on_wait);
  os::handle_computations(on_computation);
}

bool handle_traps() { return os::handle_faults(on_fault); }

void trap_inherited(const os::ProcessLock& lock, os::Range view) noexcept {
  os::cordon_off(view);  // Or the child's own heap would take the same addresses.
  os::install_fault_handler(lock, on_fault);
}

}  // namespace tessera::runtime
