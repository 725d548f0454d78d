#include "os/file_thread.hpp"

#include <sys/single_threaded.h>

#include <cerrno>
#include <exception>
#include <utility>

#include "os/host_state.hpp"
#include "os/system_call.hpp"

namespace tessera::os {
namespace {

// Docker's seccomp profile allows this call, and refuses `unshare`.
constexpr long sys_close_range = 436;
constexpr unsigned close_range_unshare = 2;

}  // namespace

FileThread::FileThread(int kept, Cpu cpu) noexcept : cpu_(cpu) {
  try {
    thread_.emplace(
        "tessera-files", [this, kept] { serve(kept); }, Thread::Stack::small);
  } catch (const std::exception&) {
    // Jobs run on the caller's thread.
  }
}

FileThread::~FileThread() {
  stopping_ = true;
  changed_.notify_all();
}

void FileThread::serve(int kept) {
  has_own_table_ = system_call(sys_close_range, kept + 1, ~0U, close_range_unshare) == 0;
  if (has_own_table_ && kept > 0) system_call(sys_close_range, 0, kept - 1, 0);
  for (;;) {
    changed_.await([&] { return job_ != nullptr || stopping_; }, spin());
    if (stopping_) return;
    (*job_)();
    error_ = errno;
    job_ = nullptr;
    changed_.notify_all();
  }
}

void FileThread::follow_caller() const {
  const int cpu = ::sched_getcpu();
  if (cpu < 0 || std::exchange(bound_to_, cpu) == cpu) return;
  const auto number = static_cast<unsigned>(cpu);
  thread_->run_on(CpuSet::of({&number, 1}));
}

void FileThread::run(FunctionRef<void()> job) const noexcept {
  const std::scoped_lock lock(turn_);
  if (!thread_) return job();
  if (cpu_ == Cpu::callers) follow_caller();
  job_ = &job;
  changed_.notify_all();
  changed_.await([&] { return job_ == nullptr; }, spin());
  errno = error_;
}

BriefFileJobs::BriefFileJobs() noexcept {
  if (__libc_single_threaded == 0) thread_.emplace();
}

void BriefFileJobs::run(FunctionRef<void()> job) const noexcept {
  if (!thread_ && __libc_single_threaded != 0) {
    const BlockedSignals held;
    errno = 0;
    job();
    if (errno != EMFILE) return;
  }
  if (!thread_) thread_.emplace();
  thread_->run(job);
}

}  // namespace tessera::os
