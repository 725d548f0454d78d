#include "os/waits/signal_state.hpp"

#include <unwind.h>

#include "os/mapping.hpp"
#include "os/stacks.hpp"

namespace tessera::os {
namespace {

/// Whether unwinding goes past the return address at `place` without using it. If a frame on the
/// way has no tables, that cannot be known.
bool is_left_behind(std::uintptr_t place) {
  struct Search {
    std::uintptr_t caller_stack;
    bool has_passed = false;
  } search{place + sizeof place};
  const auto step = [](_Unwind_Context* frame, void* state) {
    Search& at = *static_cast<Search*>(state);
    if (::_Unwind_GetCFA(frame) < at.caller_stack) return _URC_NO_REASON;
    at.has_passed = ::_Unwind_GetCFA(frame) > at.caller_stack;
    return _URC_END_OF_STACK;
  };
  ::_Unwind_Backtrace(step, &search);
  return search.has_passed;
}

}  // namespace

/// A signal's frame is the address that its handler returns to, and then the context. A handler
/// runs with its own signal blocked, so most frames that earlier ones left behind need no
/// unwinding.
bool is_in_signal_handler(const ucontext_t& context) noexcept {
  const auto stack = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RSP]);
  constexpr std::size_t deepest_handler_bytes = std::size_t{64} << 10;
  constexpr std::size_t frame_bytes = 1024;  // At most, before the floating-point state.
  const stack_t& alternate = context.uc_stack;
  if (stack - reinterpret_cast<std::uintptr_t>(alternate.ss_sp) < alternate.ss_size) return true;
  SignalSet blocked = mask_of(context);
  if (blocked == 0) return false;

  std::uintptr_t end = stack / page_bytes * page_bytes;
  while (end < stack + deepest_handler_bytes && is_readable(end)) end += page_bytes;
  const std::uintptr_t restorer = SignalAction::of(cancel_signal).restorer;
  for (std::uintptr_t at = stack; at + frame_bytes <= end; at += sizeof at) {
    if (*reinterpret_cast<const std::uintptr_t*>(at) != restorer) continue;
    const auto& outer = *reinterpret_cast<const ucontext_t*>(at + sizeof at);
    if (reinterpret_cast<std::uintptr_t>(outer.uc_mcontext.fpregs) - at >= frame_bytes) continue;
    const bool is_own_handler = (blocked & set_of(cancel_signal)) != 0;
    const bool has_blocked_more = mask_of(outer) != blocked && (mask_of(outer) & ~blocked) == 0;
    if ((!is_own_handler && !has_blocked_more) || is_left_behind(at)) continue;
    if (!is_own_handler) return true;
    blocked = mask_of(outer);
  }
  return false;
}

}  // namespace tessera::os
