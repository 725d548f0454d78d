#include "os/thread.hpp"

#include <link.h>

#include <atomic>
#include <utility>

#include "os/host_state.hpp"

namespace tessera::os {
namespace {

/// The runtime does not recurse. This leaves room for the host's root callbacks and crash handlers.
constexpr std::size_t small_stack_bytes = std::size_t{512} << 10;

/// The C library takes this from a thread's stack. It is fixed when the program starts.
std::size_t thread_local_bytes() {
  static constinit std::atomic<std::size_t> known{0};
  if (known != 0) return known;
  const auto add = [](dl_phdr_info* module, std::size_t /*size*/, void* sum) {
    for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type == PT_TLS)
        *static_cast<std::size_t*>(sum) += segment.p_memsz + segment.p_align;
    }
    return 0;
  };
  std::size_t sum = 0;
  ::dl_iterate_phdr(add, &sum);
  return known = sum;
}

int start_with_small_stack(pthread_t& handle, void* (*start)(void*), void* argument) {
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, small_stack_bytes + thread_local_bytes());
  const int error = ::pthread_create(&handle, &attributes, start, argument);
  ::pthread_attr_destroy(&attributes);
  return error;
}

}  // namespace

CpuSet CpuSet::of_this_thread() noexcept {
  CpuSet cpus;
  ::sched_getaffinity(0, sizeof cpus.bits_, cpus.bits_.data());
  return cpus;
}

CpuSet CpuSet::of(std::span<const unsigned> cpus) noexcept {
  CpuSet set;
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, sizeof set.bits_, set.bits_.data());
  return set;
}

bool CpuSet::confine_this_thread() const noexcept {
  // The kernel drops the CPUs that the process may not use, and fails only if none is left.
  return ::sched_setaffinity(0, sizeof bits_, bits_.data()) == 0 &&
         of_this_thread().size() == size();
}

std::size_t CpuSet::size() const noexcept {
  return static_cast<std::size_t>(CPU_COUNT_S(sizeof bits_, bits_.data()));
}

bool CpuSet::has(unsigned cpu) const noexcept {
  return CPU_ISSET_S(cpu, sizeof bits_, bits_.data());
}

CpuSet CpuSet::without(unsigned cpu) const noexcept {
  CpuSet rest = *this;
  CPU_CLR_S(cpu, sizeof bits_, rest.bits_.data());
  return rest;
}

Thread::Thread(const char* name, std::function<void()> body, Stack stack)
    : name_(name), body_(std::move(body)) {
  const BlockedSignals inherited;
  const auto start = [](void* argument) -> void* {
    auto* const self = static_cast<Thread*>(argument);
    ::pthread_setname_np(::pthread_self(), self->name_);
    _mm_setcsr(default_float_state);
    std::exchange(self->body_, nullptr)();
    return nullptr;
  };
  const int error = stack == Stack::small ? start_with_small_stack(handle_, start, this)
                                          : ::pthread_create(&handle_, nullptr, start, this);
  if (error != 0)
    throw_error("tessera: starting a thread (see ulimit -u and -v, pids.max and vm.max_map_count)",
                error);
}

void Thread::detach() noexcept {
  ::pthread_detach(handle_);
  detached_ = true;
}

Thread::~Thread() {
  if (detached_) return;
  const HostState host;  // The join must finish even in a thread that has been cancelled.
  ::pthread_join(handle_, nullptr);
}

Duration Thread::cpu_time() const noexcept {
  timespec time{};
  if (clockid_t clock{}; ::pthread_getcpuclockid(handle_, &clock) == 0)
    ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

void Thread::run_on(const CpuSet& cpus) const noexcept {
  ::pthread_setaffinity_np(handle_, sizeof cpus.bits_, cpus.bits_.data());
}

}  // namespace tessera::os
