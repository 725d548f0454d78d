#include "os/faults.hpp"

#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <mutex>

#include "os/error.hpp"

namespace tessera::os {
namespace {

// Written once, before the signal handler that reads them is installed.
FaultHandler runtime_handler = nullptr;
struct sigaction host_action;

constinit std::atomic<bool> one_shot_used{false};

void restore_default() {
  struct sigaction action {};
  action.sa_handler = SIG_DFL;
  ::sigaction(SIGSEGV, &action, nullptr);
}

/// Does what the kernel would have done had the host's action still been installed.
void pass_on(siginfo_t* info, ucontext_t* context) {
  const bool sent = info->si_code <= 0;  // By kill or raise, so returning will not repeat it.
  if (host_action.sa_handler == SIG_IGN && sent) return;
  // SA_RESETHAND ends the host's action only: other threads still need their polls handled.
  const auto flags = static_cast<unsigned>(host_action.sa_flags);
  if (host_action.sa_handler == SIG_DFL || host_action.sa_handler == SIG_IGN ||
      ((flags & SA_RESETHAND) != 0 && one_shot_used.exchange(true))) {
    restore_default();
    if (sent) ::raise(SIGSEGV);
    return;
  }
  sigset_t mask;
  ::sigorset(&mask, &context->uc_sigmask, &host_action.sa_mask);
  if ((flags & SA_NODEFER) == 0) ::sigaddset(&mask, SIGSEGV);
  ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  if ((flags & SA_SIGINFO) != 0) {
    host_action.sa_sigaction(SIGSEGV, info, context);
  } else {
    host_action.sa_handler(SIGSEGV);
  }
}

void on_signal(int /*signal*/, siginfo_t* info, void* raw_context) {
  auto* const context = static_cast<ucontext_t*>(raw_context);
  greg_t& instruction = context->uc_mcontext.gregs[REG_RIP];
  Fault fault{reinterpret_cast<std::uintptr_t>(info->si_addr),
              static_cast<std::uintptr_t>(instruction)};
  if (info->si_code > 0 && runtime_handler(fault)) {
    instruction = static_cast<greg_t>(fault.resume_at);
  } else {
    pass_on(info, context);
  }
}

void install(FaultHandler handler) {
  runtime_handler = handler;
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  // On the alternate stack, so that a host handler still sees a stack overflow.
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  if (::sigaction(SIGSEGV, nullptr, &host_action) != 0 ||
      ::sigaction(SIGSEGV, &action, nullptr) != 0) {
    throw_error("tessera: installing the SIGSEGV handler");
  }
}

}  // namespace

void handle_faults(FaultHandler handler) {
  static std::once_flag installed;
  std::call_once(installed, install, handler);
  sigset_t faults;
  ::sigemptyset(&faults);
  ::sigaddset(&faults, SIGSEGV);
  ::pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
}

}  // namespace tessera::os
