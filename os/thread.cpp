#include "os/thread.hpp"

#include <utility>

#include "os/host_state.hpp"

namespace tessera::os {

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

Thread::Thread(const char* name, std::function<void()> body) : name_(name), body_(std::move(body)) {
  const BlockedSignals inherited;
  const auto start = [](void* argument) -> void* {
    auto* const self = static_cast<Thread*>(argument);
    ::pthread_setname_np(::pthread_self(), self->name_);
    _mm_setcsr(default_float_state);
    std::exchange(self->body_, nullptr)();
    return nullptr;
  };
  const int error = ::pthread_create(&handle_, nullptr, start, this);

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

void Thread::run_on(const CpuSet& cpus) const noexcept {
  ::pthread_setaffinity_np(handle_, sizeof cpus.bits_, cpus.bits_.data());
}

}  // namespace tessera::os
