#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>

#include "os/function_ref.hpp"
#include "os/futex.hpp"
#include "os/metadata.hpp"
#include "os/this_thread.hpp"
#include "os/thread.hpp"

namespace tessera::runtime {

class Charge;

/// A worker's number in a job. Zero is the thread that runs the job.
enum class WorkerId : std::uint32_t {};
constexpr std::size_t index(WorkerId worker) { return static_cast<std::size_t>(worker); }

/// One worker's part in one job.
struct Shift {
  WorkerId worker;
  os::Instant start;
  os::Instant end;
  os::CpuTime helper_cpu;  ///< None for worker zero.
};

/// Threads that help with one parallel job at a time. They are started when first needed.
class WorkerPool {
 public:
  using Job = os::FunctionRef<void(WorkerId)>;

  /// Called by each worker as it leaves a job, before the job returns.
  using Observer = std::function<void(const Shift&)>;

  enum class Sizing : bool { by_work, always_all };

  WorkerPool(const char* name, std::size_t limit, Sizing sizing)
      : name_(name), limit_(limit), sizing_(sizing) {}
  ~WorkerPool();

  [[nodiscard]] std::size_t limit() const { return limit_; }

  /// Only before the first job.
  void observe(Observer observer) { observer_ = std::move(observer); }

  /// How many workers a job merits that would take one of them `work`.
  [[nodiscard]] std::size_t merited(os::Duration work) const;

  /// Runs `job` on this thread, and on up to `workers` - 1 others if they wake before it returns
  /// here. So a job must get finished by whichever workers turn up, and a short one waits for no
  /// thread to be scheduled. Returns when all that joined have left.
  void run(std::size_t workers, Job job);

 private:
  /// Changed as a whole, so that nobody joins a job that has closed.
  struct alignas(8) State {
    std::uint16_t generation;
    std::uint16_t seats;  ///< Helpers that may still join.
    std::uint16_t joined;
    std::uint16_t present;
  };

  template <class Change>
  std::optional<State> update(Change change);
  void start_helpers(std::size_t count);
  void help();
  void work(Job job, WorkerId worker) const;

  const char* name_;
  std::size_t limit_;
  Sizing sizing_;
  /// Those of the pool's maker. The thread that starts the helpers may be pinned to one.
  os::CpuSet cpus_ = os::CpuSet::of_this_thread();
  Observer observer_;
  std::optional<Job> job_;
  const Charge* charge_ = nullptr;  ///< Helpers count for the phase of the job's own thread.
  std::atomic<State> state_{};
  std::atomic<bool> stopping_{false};
  os::Notifier opened_;
  os::Notifier left_;
  os::Deque<os::Thread> helpers_;
};

}  // namespace tessera::runtime
