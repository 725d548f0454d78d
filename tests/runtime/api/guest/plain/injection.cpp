#include "tests/runtime/api/guest/plain/injection.hpp"

#include <gtest/gtest.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <new>
#include <string_view>
#include <utility>

namespace tessera::test {
namespace {

/// In memory that the test shares with its children.
struct Places {
  struct Place {
    std::atomic<std::uint64_t> key;
    std::atomic<unsigned> visits;  ///< In this child.
    std::atomic<unsigned> failures;
  };

  bool should_fail(std::uint64_t key) {
    for (std::size_t at = key * 0x9E37'79B9'7F4A'7C15 >> 32;; ++at) {
      Place& place = table[at % table.size()];
      std::uint64_t found = 0;
      if (!place.key.compare_exchange_strong(found, key) && found != key) continue;
      if (++place.visits <= place.failures || place.failures >= depth) return false;
      if (has_failed.exchange(true)) return false;
      ++place.failures;
      return true;
    }
  }
  [[nodiscard]] bool is_open_for(Failing kind) const {
    return is_on && !has_failed && what == kind;
  }

  Failing what;
  unsigned depth;
  std::atomic<bool> is_on;
  std::atomic<bool> has_failed;
  long failed_call;
  std::array<std::uintptr_t, 6> failed_at;  ///< The callers, or a system call's arguments.
  std::array<Place, 1 << 13> table;
};

Places* places = nullptr;

bool allocation_should_fail() {
  if (places == nullptr || !places->is_open_for(Failing::allocations)) return false;
  struct Stack {
    decltype(Places::failed_at) frames{};
    std::size_t count = 0;
  } stack;
  const auto step = [](_Unwind_Context* frame, void* argument) {
    auto& so_far = *static_cast<Stack*>(argument);
    so_far.frames[so_far.count++] = ::_Unwind_GetIP(frame);
    return so_far.count < so_far.frames.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  ::_Unwind_Backtrace(step, &stack);
  std::uint64_t key = 1;
  for (const std::uintptr_t frame : stack.frames) key = key * 1'000'003 + frame;
  if (!places->should_fail(key)) return false;
  places->failed_at = stack.frames;
  return true;
}

/// Stops this process for its parent at every system call that can return an error, apart from
/// waits.
void be_traced() {
  ASSERT_EQ(::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr), 0);
  ::raise(SIGSTOP);
  scmp_filter_ctx filter = ::seccomp_init(SCMP_ACT_TRACE(0));
  for (const int call :
       {SYS_brk, SYS_futex, SYS_sched_yield, SYS_clock_nanosleep, SYS_clock_gettime, SYS_getpid,
        SYS_gettid, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rseq, SYS_set_robust_list, SYS_exit,
        SYS_exit_group}) {
    ::seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0);
  }
  ASSERT_EQ(::seccomp_load(filter), 0);
}

/// With its guard.
std::size_t thread_stack_bytes() {
  pthread_attr_t defaults;
  std::size_t stack = 0;
  std::size_t guard = 0;
  ::pthread_attr_init(&defaults);
  ::pthread_attr_getstacksize(&defaults, &stack);
  ::pthread_attr_getguardsize(&defaults, &guard);
  ::pthread_attr_destroy(&defaults);
  return stack + guard;
}

void on_system_call(pid_t thread) {
  user_regs_struct registers{};
  if (!places->is_open_for(Failing::system_calls) ||
      ::ptrace(PTRACE_GETREGS, thread, nullptr, &registers) != 0) {
    return;
  }
  // The depth of the stack tells callers apart, and the third argument one advice from another.
  const auto call = static_cast<long>(registers.orig_rax);
  // A Descriptor's check makes these after its `fcntl`, whose failure has the same effect.
  if (call == SYS_fstat || (call == SYS_ioctl && registers.rsi == PERF_EVENT_IOC_ID)) return;
  if (call == SYS_munmap && registers.rsi == thread_stack_bytes()) return;  // glibc would abort.
  const std::uint64_t detail = call == SYS_madvise || call == SYS_mprotect ? registers.rdx : 0;
  if (!places->should_fail((registers.rip * 4096 + registers.rsp % 4096) * 1'000'003 +
                           registers.orig_rax * 64 + detail)) {
    return;
  }
  places->failed_call = call;
  places->failed_at = {registers.rdi, registers.rsi, registers.rdx};
  registers.orig_rax = ~0ULL;  // Skips the call.
  registers.rax = static_cast<unsigned long long>(-ENOMEM);
  ::ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
}

/// Serves the child's stops, if it is traced, and returns its status.
int await_child(pid_t child) {
  for (bool is_first = true;; is_first = false) {
    int status = 0;
    const pid_t thread = ::waitpid(-1, &status, __WALL);
    if (thread < 0) return -1;
    if (!WIFSTOPPED(status)) {
      if (thread == child) return status;
      continue;
    }
    if (is_first) {
      ::ptrace(PTRACE_SETOPTIONS, child, nullptr,
               PTRACE_O_TRACECLONE | PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL);
    }
    if (status >> 16 == PTRACE_EVENT_SECCOMP) on_system_call(thread);
    const long signal = WSTOPSIG(status);
    ::ptrace(PTRACE_CONT, thread, nullptr, signal == SIGTRAP || signal == SIGSTOP ? 0 : signal);
  }
}

/// Returns whether the child exited with zero.
bool run_child(Places& all, const std::function<void()>& scenario) {
  for (Places::Place& place : all.table) place.visits = 0;
  all.has_failed = false;
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(120);  // Turns a hang into a failure.
    const auto& result = *::testing::UnitTest::GetInstance()->current_test_info()->result();
    const int earlier = result.total_part_count();
    if (all.what == Failing::system_calls) be_traced();
    [&]() noexcept { scenario(); }();
    std::fflush(nullptr);
    std::_Exit(result.total_part_count() == earlier ? 0 : 1);
  }
  const int status = await_child(child);
  all.is_on = false;
  ::testing::Message place;
  if (all.what == Failing::system_calls) place << "system call " << all.failed_call;
  for (const std::uintptr_t word : all.failed_at) place << ' ' << reinterpret_cast<void*>(word);
  EXPECT_EQ(status, 0) << "after a failure at " << place;
  return status == 0;
}

}  // namespace

void set_injecting(bool on) { places->is_on = on; }

std::size_t fail_everywhere(Failing what, const std::vector<std::function<void()>>& scenarios) {
  void* const shared =
      ::mmap(nullptr, sizeof(Places), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Places& all = *(places = new (shared) Places{});
  const char* const depth = std::getenv("TESSERA_FAILURE_DEPTH");  // NOLINT(concurrency-mt-unsafe)
  all.what = what;
  all.depth = depth != nullptr ? static_cast<unsigned>(std::stoul(depth)) : 1;
  std::size_t injected = 0;
  int reports_left = 8;
  for (const auto& scenario : scenarios) {
    if (depth != nullptr) {
      for (Places::Place& place : all.table) place.failures = 0;
    }
    for (; reports_left > 0; ++injected) {
      if (!run_child(all, scenario)) --reports_left;
      if (!all.has_failed) break;
    }
  }
  ::munmap(std::exchange(places, nullptr), sizeof(Places));
  return injected;
}

}  // namespace tessera::test

// The linker sends the library's calls to its private jemalloc here. In a build that has none, only
// `new` fails.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void* __real_tessera_je_mallocx(std::size_t bytes, int flags);
extern "C" void* __wrap_tessera_je_mallocx(std::size_t bytes, int flags) {
  return tessera::test::allocation_should_fail() ? nullptr
                                                 : __real_tessera_je_mallocx(bytes, flags);
}

// It sends libbacktrace's calls of `open` here. Where the C library's debugging information is
// installed, unpacking it again in each child would take most of the time.
extern "C" int __real_open(const char* path, int flags, ...);
extern "C" int __wrap_open(const char* path, int flags, mode_t mode) {
  const bool hides =
      tessera::test::places != nullptr && std::string_view(path).starts_with("/usr/lib/debug/");
  return __real_open(hides ? "" : path, flags, mode);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  void* const memory = tessera::test::allocation_should_fail() ? nullptr : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}
