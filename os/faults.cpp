// The runtime's handler steps in front of each one that the host installs. The host may have saved
// the handler that it replaced, to call it or to put it back, so each time has an entry point of
// its own, which passes faults on to the action that it displaced.
#include "os/faults.hpp"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "os/error.hpp"
#include "os/fatal.hpp"
#include "os/whereabouts.hpp"

namespace tessera::os {
namespace {

struct Displaced {
  struct sigaction action {};  ///< Written once, before the entry point that reads it is installed.
  std::atomic<bool> one_shot_used{false};
};

constexpr std::size_t most_displaced = 32;
constinit std::array<Displaced, most_displaced> displaced{};
constinit std::size_t displaced_count = 0;
constinit std::atomic<FaultHandler> runtime_handler{nullptr};

void restore_default() {
  struct sigaction action {};
  action.sa_handler = SIG_DFL;
  ::sigaction(SIGSEGV, &action, nullptr);
}

bool is_function(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

/// Does what the kernel would have done had the host's action still been installed.
[[gnu::noinline]] void pass_on(Displaced& host, siginfo_t* info, ucontext_t* context) {
  const bool sent = info->si_code <= 0;  // By kill or raise, so returning will not repeat it.
  if (host.action.sa_handler == SIG_IGN && sent) return;
  // SA_RESETHAND ends the host's action only: other threads still need their polls handled.
  const auto flags = static_cast<unsigned>(host.action.sa_flags);
  if (!is_function(host.action) ||
      ((flags & SA_RESETHAND) != 0 && host.one_shot_used.exchange(true))) {
    restore_default();
    if (sent) ::raise(SIGSEGV);
    return;
  }
  sigset_t mask;
  ::sigorset(&mask, &context->uc_sigmask, &host.action.sa_mask);
  if ((flags & SA_NODEFER) == 0) ::sigaddset(&mask, SIGSEGV);
  ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  if ((flags & SA_SIGINFO) != 0) {
    host.action.sa_sigaction(SIGSEGV, info, context);
  } else {
    host.action.sa_handler(SIGSEGV);
  }
}

template <std::size_t number>
void on_signal(int /*signal*/, siginfo_t* info, void* raw_context) {
  auto* const context = static_cast<ucontext_t*>(raw_context);
  if (!take_signal(*info, *context)) pass_on(displaced[number], info, context);
}

constexpr auto entry_points = []<std::size_t... numbers>(std::index_sequence<numbers...>) {
  return std::array{&on_signal<numbers>...};
}
(std::make_index_sequence<most_displaced>());

/// `signal` puts a saved handler back without SA_SIGINFO, and then that is given no details.
bool is_ours(const struct sigaction& action) {
  return (action.sa_flags & SA_SIGINFO) != 0 &&
         std::ranges::find(entry_points, action.sa_sigaction) != entry_points.end();
}

/// The entry point for `host`, or `most_displaced` if none is left.
std::size_t entry_for(const struct sigaction& host) {
  constexpr std::size_t kernel_mask_bytes = 8;  // The rest of a sigset_t is not filled in.
  for (std::size_t number = 0; number < displaced_count; ++number) {
    const struct sigaction& known = displaced[number].action;
    if (host.sa_sigaction == entry_points[number]) return number;
    if (known.sa_handler == host.sa_handler && known.sa_flags == host.sa_flags &&
        std::memcmp(&known.sa_mask, &host.sa_mask, kernel_mask_bytes) == 0) {
      displaced[number].one_shot_used = false;
      return number;
    }
  }
  if (displaced_count == most_displaced) return most_displaced;
  displaced[displaced_count].action = host;
  return displaced_count++;
}

}  // namespace

[[gnu::noinline]] bool take_signal(const siginfo_t& info, ucontext_t& context) noexcept {
  greg_t& instruction = context.uc_mcontext.gregs[REG_RIP];
  if (info.si_code <= 0)
    return answer_stack_request(info, static_cast<std::uintptr_t>(instruction));
  Fault fault{reinterpret_cast<std::uintptr_t>(info.si_addr),
              static_cast<std::uintptr_t>(instruction)};
  const FaultHandler handler = runtime_handler;
  if (handler == nullptr || !handler(fault)) return false;
  instruction = static_cast<greg_t>(fault.resume_at);
  return true;
}

int install_fault_handler(const ProcessLock& /*lock*/, FaultHandler handler) noexcept {
  struct sigaction host {};
  if (::sigaction(SIGSEGV, nullptr, &host) != 0) return errno;
  if (is_ours(host)) return 0;
  const std::size_t number = entry_for(host);
  if (number == most_displaced) {
    static constinit bool told = false;
    if (!std::exchange(told, true)) {
      notice("the SIGSEGV handler keeps being replaced; it must call tessera::handle_fault first");
    }
    return 0;
  }
  struct sigaction action {};
  action.sa_sigaction = entry_points[number];
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  // The host's handler is called on the stack that it asked for.
  const struct sigaction& next = displaced[number].action;
  if (!is_function(next) || (next.sa_flags & SA_ONSTACK) != 0) action.sa_flags |= SA_ONSTACK;
  runtime_handler = handler;
  return ::sigaction(SIGSEGV, &action, nullptr) == 0 ? 0 : errno;
}

bool handle_faults(FaultHandler handler) {
  if (const int error = install_fault_handler(ProcessLock(), handler); error != 0) {
    throw_error("tessera: installing the SIGSEGV handler", error);
  }
  return unblock_faults();
}

bool unblock_faults() noexcept {
  sigset_t faults;
  sigset_t before;
  ::sigemptyset(&faults);
  ::sigemptyset(&before);
  ::sigaddset(&faults, SIGSEGV);
  ::pthread_sigmask(SIG_UNBLOCK, &faults, &before);
  return ::sigismember(&before, SIGSEGV) == 1;
}

bool keep_handling_faults() noexcept {
  const FaultHandler handler = runtime_handler;
  if (handler == nullptr) return false;
  struct sigaction now {};
  // If the host has forbidden the call since, it cannot have replaced the handler either.
  if (::sigaction(SIGSEGV, nullptr, &now) != 0 || is_ours(now)) return true;
  return install_fault_handler(ProcessLock(), handler) == 0;
}

}  // namespace tessera::os
