#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "os/function_ref.hpp"
#include "os/futex.hpp"
#include "os/thread.hpp"

namespace tessera::os {

/// A thread with a descriptor table of its own, which starts empty. The host cannot close or
/// replace what is opened there, and its children do not inherit it.
///
/// Where the kernel refuses such a table (before Linux 5.9) or a thread, jobs use the host's table.
class FileThread {
 public:
  /// A job on its caller's CPU wakes no other, and what it does to page tables interrupts none.
  enum class Cpu : bool { any, callers };

  FileThread() noexcept : FileThread(-1) {}
  explicit FileThread(Cpu cpu) noexcept : FileThread(-1, cpu) {}
  /// Its table starts with a copy of the host's descriptor `kept`, at the same number.
  explicit FileThread(int kept, Cpu cpu = Cpu::any) noexcept;
  ~FileThread();

  /// Runs `job` there, waits for it, and takes over its errno. A job makes only system calls: any
  /// code of the host's, even malloc under a profiler, would find its descriptors gone.
  void run(FunctionRef<void()> job) const noexcept;

  /// The same for a job that has a result.
  template <class Job>
  auto ask(const Job& job) const noexcept {
    decltype(job()) result{};
    run([&] { result = job(); });
    return result;
  }

  /// For a job.
  [[nodiscard]] bool has_own_table() const { return has_own_table_; }

 private:
  void serve(int kept);
  void follow_caller() const;
  [[nodiscard]] Duration spin() const {
    return cpu_ == Cpu::any ? Notifier::default_spin : Duration::zero();
  }

  const Cpu cpu_;
  mutable int bound_to_ = -1;
  mutable std::mutex turn_;
  mutable std::atomic<const FunctionRef<void()>*> job_{nullptr};
  mutable Notifier changed_;
  int error_ = 0;
  bool has_own_table_ = false;
  std::atomic<bool> stopping_{false};
  std::optional<Thread> thread_;
};

/// For jobs that close whatever they open, from one thread at a time. A process that has never had
/// a second thread cannot touch their descriptors while its signals are held, so there they run on
/// the caller's thread, which saves starting a FileThread and keeps the process that way.
class BriefFileJobs {
 public:
  BriefFileJobs() noexcept;

  /// As FileThread::run. A job that finds the host's table full is run again on a FileThread.
  void run(FunctionRef<void()> job) const noexcept;

  /// For a job: whether the host cannot touch what it opens.
  [[nodiscard]] bool are_private() const { return !thread_ || thread_->has_own_table(); }

 private:
  mutable std::optional<FileThread> thread_;
};

}  // namespace tessera::os
