#include "tools/launch/supervisor.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>

// NOLINTBEGIN(concurrency-mt-unsafe): this process has one thread
namespace tessera::launch {
namespace {

constexpr timespec meanwhile_interval{0, 50'000'000};

sigset_t all_signals() {
  sigset_t all;
  ::sigfillset(&all);
  return all;
}

/// Stops or ends this process, as if it had never blocked or ignored `signal`.
void suffer(int signal) {
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, signal);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  ::sigprocmask(SIG_UNBLOCK, &only, nullptr);
  ::sigprocmask(SIG_BLOCK, &only, nullptr);
}

/// Returns errno, if it returns.
int become(const std::vector<std::string>& command_line, const cli::Environment& overrides) {
  for (const auto& [name, value] : overrides) ::setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> words(command_line.size() + 1);
  for (std::size_t i = 0; i < command_line.size(); ++i) {
    words[i] = const_cast<char*>(command_line[i].c_str());
  }
  ::execvp(words.front(), words.data());
  return errno;
}

/// The child has the signal mask and dispositions that this process was given.
pid_t start(const std::vector<std::string>& command_line, const cli::Environment& overrides) {
  const auto failure = [&](int error) {
    return CannotStart(error, std::generic_category(), "cannot run " + command_line.front());
  };
  std::array<int, 2> errors{};
  if (::pipe2(errors.data(), O_CLOEXEC) != 0) throw failure(errno);
  const sigset_t all = all_signals();
  sigset_t given_mask;
  ::sigprocmask(SIG_BLOCK, &all, &given_mask);
  const auto given_on_child = std::signal(SIGCHLD, SIG_DFL);

  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) throw failure(errno);
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // That signal cannot be passed on.
    if (::getppid() != parent) std::_Exit(EXIT_FAILURE);
    std::signal(SIGCHLD, given_on_child);
    ::sigprocmask(SIG_SETMASK, &given_mask, nullptr);
    const int error = become(command_line, overrides);
    std::_Exit(::write(errors[1], &error, sizeof error) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
  }
  ::close(errors[1]);
  int error = 0;
  const bool has_failed = ::read(errors[0], &error, sizeof error) > 0;
  ::close(errors[0]);
  if (!has_failed) return child;
  ::waitpid(child, nullptr, 0);
  throw failure(error);
}

/// So that the other end of a pipe sees it close when the program closes it.
void give_up_streams() {
  const int nothing = ::open("/dev/null", O_RDWR);
  ::dup2(nothing, STDIN_FILENO);
  ::dup2(nothing, STDOUT_FILENO);
  if (nothing > STDERR_FILENO) ::close(nothing);
}

/// Whether a terminal sent the signal to every process of its group.
bool is_for_whole_group(const siginfo_t& received) {
  if (received.si_code != SI_KERNEL) return false;
  switch (received.si_signo) {
    case SIGINT:
    case SIGQUIT:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU:
    case SIGWINCH:
      return true;
    case SIGHUP:
    case SIGCONT:
      return ::getsid(0) != ::getpid();  // A hang-up goes to the session's leader alone.
    default:
      return false;
  }
}

void pass_on(const siginfo_t& received, pid_t child) {
  if (received.si_signo == SIGCHLD) return;
  if (received.si_code <= SI_USER && (received.si_pid == child || received.si_pid == ::getpid())) {
    return;
  }
  if (is_for_whole_group(received) && ::getpgid(child) == ::getpgrp()) return;
  if (received.si_code == SI_QUEUE) {
    ::sigqueue(child, received.si_signo, received.si_value);
  } else {
    ::kill(child, received.si_signo);
  }
}

}  // namespace

Ending supervise(const std::vector<std::string>& command_line, const cli::Environment& overrides,
                 const std::function<void()>& meanwhile) {
  const auto began = std::chrono::steady_clock::now();
  const pid_t child = start(command_line, overrides);
  give_up_streams();
  const sigset_t all = all_signals();
  bool is_suspending = false;
  for (;;) {
    siginfo_t received{};
    const int signal = ::sigtimedwait(&all, &received, meanwhile ? &meanwhile_interval : nullptr);
    if (signal > 0) pass_on(received, child);
    if (signal == SIGTSTP || signal == SIGCONT) is_suspending = signal == SIGTSTP;
    if (meanwhile) meanwhile();

    int status = 0;
    rusage usage{};
    if (::wait4(child, &status, WNOHANG | WUNTRACED, &usage) != child) continue;
    if (!WIFSTOPPED(status)) {
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
      return {status, taken.count(), static_cast<std::size_t>(usage.ru_maxrss) * 1024};
    }
    // A shell waits for this process to stop. But whoever sends SIGSTOP straight to the program
    // will continue only the program.
    if (WSTOPSIG(status) != SIGSTOP || is_suspending) suffer(WSTOPSIG(status));
  }
}

void end_like(const Ending& ending) {
  if (WIFEXITED(ending.status)) std::_Exit(WEXITSTATUS(ending.status));
  ::prctl(PR_SET_DUMPABLE, 0);  // A second core file would replace the program's.
  suffer(WTERMSIG(ending.status));
  std::_Exit(128 +
             WTERMSIG(ending.status));  // A container's first process outlives its own signal.
}

}  // namespace tessera::launch
// NOLINTEND(concurrency-mt-unsafe)
