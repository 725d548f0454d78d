// Finding out what another thread of this process is doing.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <string>

namespace tessera::os {

/// The thread's name and id, and where it is: "thread 'a' (7), running in f() < main".
std::string whereabouts(pid_t thread);

/// For the SIGSEGV handler. Returns whether the signal was sent by `whereabouts`.
bool answer_stack_request(const siginfo_t& info, std::uintptr_t interrupted_at) noexcept;

}  // namespace tessera::os
