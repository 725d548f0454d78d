#include "os/whereabouts.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

#include "os/error.hpp"
#include "os/faults.hpp"
#include "os/futex.hpp"
#include "os/read_file.hpp"
#include "os/symbols.hpp"
#include "os/valgrind.hpp"

namespace tessera::os {
namespace {

/// One thread at a time is asked for its stack, and captures it in the signal handler.
struct StackRequest {
  enum : pid_t { idle = 0, capturing = -1, answered = -2 };

  std::atomic<pid_t> state{idle};  ///< Or the thread that is asked.
  Notifier changed;
  std::array<std::uintptr_t, 24> room{};
  std::span<const std::uintptr_t> frames;
};

constinit StackRequest stack_request;

/// Returns nothing if the thread does not answer.
std::vector<std::uintptr_t> ask_for_stack(pid_t thread) {
  if (is_under_valgrind()) return {};  // It takes the signal for a damaged one, and gives up.
  StackRequest& request = stack_request;
  // The unwinder's first use takes locks and much stack, so it must not be in the handler.
  std::array<std::uintptr_t, 1> unused{};
  capture_stack(unused);
  std::vector<std::uintptr_t> frames;
  frames.reserve(request.room.size());
  pid_t expected = StackRequest::idle;
  if (!keep_handling_faults() || !request.state.compare_exchange_strong(expected, thread))
    return {};

  siginfo_t info{};
  info.si_signo = SIGSEGV;
  info.si_code = SI_QUEUE;
  info.si_value.sival_ptr = &request;
  const auto is_answered = [&] { return request.state == StackRequest::answered; };
  if (::syscall(SYS_rt_tgsigqueueinfo, ::getpid(), thread, SIGSEGV, &info) == 0) {
    request.changed.await_until(is_answered, Clock::now() + std::chrono::seconds(5));
  }
  if (request.state.compare_exchange_strong(thread, StackRequest::idle)) return {};
  request.changed.await(is_answered);
  frames.assign(request.frames.begin(), request.frames.end());
  request.state = StackRequest::idle;
  return frames;
}

std::string task_line(pid_t thread, const char* file) {
  const std::string text = read_file("/proc/self/task/" + std::to_string(thread) + '/' + file);
  return text.substr(0, text.find('\n'));
}

}  // namespace

bool answer_stack_request(const siginfo_t& info, std::uintptr_t interrupted_at) noexcept {
  StackRequest& request = stack_request;
  // A signal comes without its details if the user has too many pending (ulimit -i).
  const bool is_bare = info.si_code == SI_USER && info.si_pid == 0 && request.state == ::gettid();
  if (!is_bare && (info.si_code != SI_QUEUE || info.si_value.sival_ptr != &request)) return false;
  const SavedErrno saved;
  if (pid_t self = ::gettid();
      request.state.compare_exchange_strong(self, StackRequest::capturing)) {
    std::span<std::uintptr_t> frames = capture_stack(request.room);
    // The frames before the interrupted one are the handler's.
    const auto first = std::ranges::find(frames, interrupted_at - 1);
    frames =
        first != frames.end() ? std::span(first, frames.end()) : std::span(request.room).first(1);
    frames.front() = interrupted_at;
    request.frames = frames;
    request.state = StackRequest::answered;
    request.changed.notify_all();
  }
  return true;
}

std::string whereabouts(pid_t thread) {
  constexpr std::size_t most_frames = 12;
  constexpr std::size_t longest_name = 200;
  std::string text =
      "thread '" + task_line(thread, "comm") + "' (" + std::to_string(thread) + "), ";

  // The line is "running", or a call's number (-1 for none), its arguments, and the place.
  const std::string state = task_line(thread, "syscall");
  const std::string call = state.substr(0, state.find(' '));
  const bool waits = call != state && call != "-1";
  text += waits ? "waiting in system call " + call : "running";
  // A signal would cut a sleep or a poll short, but a wait for a lock starts again by itself.
  const std::vector<std::uintptr_t> frames =
      waits && call != std::to_string(SYS_futex)
          ? std::vector<std::uintptr_t>{std::stoul(state.substr(state.rfind(' ')), nullptr, 16)}
          : ask_for_stack(thread);
  const Symbols symbols;
  for (std::size_t i = 0; i < std::min(frames.size(), most_frames); ++i) {
    text +=
        (i == 0 ? " in " : " < ") + demangled(symbols.name_of(frames[i])).substr(0, longest_name);
  }
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, '?');
  return text;
}

}  // namespace tessera::os
