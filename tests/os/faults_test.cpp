// The handler is installed once for a process, so each case runs in a new one.
#include "os/faults.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <string_view>

#include "os/mapping.hpp"

namespace tessera::os {
namespace {

using testing::ExitedWithCode;
using testing::KilledBySignal;

Range runtime_page;
Range host_page;

void say(std::string_view text) {
  if (::write(STDERR_FILENO, text.data(), text.size()) < 0) ::_exit(2);
}

bool runtime_handler(Fault& fault) noexcept {
  if (!runtime_page.contains(fault.address)) return false;
  say("runtime ");
  return protect(runtime_page, Access::read);
}

void host_handler(int /*signal*/, siginfo_t* info, void* /*context*/) {
  say(info->si_addr == host_page.data() ? "host " : "stray ");
  if (!protect(host_page, Access::read)) ::_exit(2);
}

void fault_on(Range page) {
  if (!protect(page, Access::none) || *static_cast<volatile char*>(page.data()) != 0) ::_exit(2);
}

/// Gives the host `action`, installs the runtime's handler over it, and runs `steps`.
template <class Steps>
void run(const struct sigaction& action, Steps steps) {
  const Mapping pages(2 * page_bytes, Access::none);
  runtime_page = pages.range().part(0, page_bytes);
  host_page = pages.range().part(page_bytes, page_bytes);
  ::sigaction(SIGSEGV, &action, nullptr);
  handle_faults(runtime_handler);
  steps();
  ::_exit(0);
}

struct sigaction handled(unsigned flags = 0) {
  struct sigaction action {};
  action.sa_sigaction = host_handler;
  action.sa_flags = static_cast<int>(SA_SIGINFO | flags);
  return action;
}

struct sigaction unhandled(sighandler_t disposition) {
  struct sigaction action {};
  action.sa_handler = disposition;
  return action;
}

void fault_on_each_twice() {
  for (const Range page : {host_page, runtime_page, host_page, runtime_page}) fault_on(page);
}

void send_signal() { ::raise(SIGSEGV); }

class Faults : public testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(Faults, EachGoesToItsOwner) {
  EXPECT_EXIT(run(handled(), fault_on_each_twice), ExitedWithCode(0),
              "^host runtime host runtime $");
}

TEST_F(Faults, AOneShotHostHandlerRunsOnceAndLeavesTheRuntimesInPlace) {
  EXPECT_EXIT(run(handled(SA_RESETHAND), fault_on_each_twice), KilledBySignal(SIGSEGV),
              "^host runtime $");
}

TEST_F(Faults, WithNoHostHandlerAFaultOrASentSignalKills) {
  EXPECT_EXIT(run(unhandled(SIG_DFL), fault_on_each_twice), KilledBySignal(SIGSEGV), "^$");
  EXPECT_EXIT(run(unhandled(SIG_DFL), send_signal), KilledBySignal(SIGSEGV), "^$");
}

TEST_F(Faults, OnlyASentSignalCanBeIgnored) {
  EXPECT_EXIT(run(unhandled(SIG_IGN), send_signal), ExitedWithCode(0), "^$");
  EXPECT_EXIT(run(unhandled(SIG_IGN), fault_on_each_twice), KilledBySignal(SIGSEGV), "^$");
}

TEST_F(Faults, AskingAgainUnblocksTheSignal) {
  const auto steps = [] {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
    handle_faults(runtime_handler);
    fault_on(runtime_page);
  };
  EXPECT_EXIT(run(unhandled(SIG_DFL), steps), ExitedWithCode(0), "^runtime $");
}

}  // namespace
}  // namespace tessera::os
