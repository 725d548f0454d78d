#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "numa/topology.hpp"
#include "os/function_ref.hpp"
#include "os/futex.hpp"
#include "os/metadata.hpp"
#include "os/thread.hpp"
#include "runtime/events/events.hpp"

namespace tessera::runtime {

/// Threads that help with one parallel job at a time. They are started when first needed.
///
/// Each has a *seat*, and is bound to that seat's node. Seats go round the nodes, and a job for n
/// workers invites the first n, less one on the caller's node, which the caller takes itself.
class WorkerPool {
 public:
  using Job = os::FunctionRef<void(WorkerId)>;

  /// Called by each worker as it leaves a job, before the job returns.
  using Observer = Events::WorkObserver;

  enum class Sizing : bool { by_work, always_all };

  WorkerPool(const char* name, std::size_t limit, Sizing sizing,
             const numa::Topology& topology = numa::Topology::uniform());
  ~WorkerPool();

  [[nodiscard]] std::size_t limit() const { return limit_; }

  /// Only before the first job.
  void observe(Observer observer) { observer_ = std::move(observer); }

  /// How many workers a job merits that would take one of them `work`.
  [[nodiscard]] std::size_t merited(os::Duration work) const;

  /// Starts every helper now, for a caller that cannot start one in a job. Returns how many workers
  /// a job on one node can then have without starting any.
  std::size_t start_all();

  /// Runs `job` on this thread, and on up to `workers` - 1 others if they wake before it returns
  /// here. So a job must get finished by whichever workers turn up, and a short one waits for no
  /// thread to be scheduled. Returns when all that joined have left.
  void run(std::size_t workers, Job job);

 private:
  struct alignas(8) Invitation {
    std::uint32_t job;
    std::uint16_t seats;  ///< None once the job has closed.
    std::uint16_t callers_seat;

    [[nodiscard]] bool includes(std::size_t seat) const {
      return seat < seats && seat != callers_seat;
    }
  };

  [[nodiscard]] numa::Node node_of(std::size_t seat) const { return nodes_[seat % nodes_.size()]; }
  [[nodiscard]] std::size_t callers_seat(std::size_t seats) const;
  void start_helpers(Invitation invitation);
  void help(std::size_t seat);
  void work(Job job, WorkerId worker) const;

  const char* name_;
  std::size_t limit_;
  Sizing sizing_;
  /// Those of the pool's maker. The thread that starts the helpers may be pinned to one.
  os::CpuSet cpus_ = os::CpuSet::of_this_thread();
  Observer observer_;
  std::optional<Job> job_;
  const PhaseScope* charge_ = nullptr;  ///< Helpers count for the phase of the job's own thread.
  const numa::Topology& topology_;
  os::Vector<unsigned> cpu_numbers_;  ///< Of `cpus_`, if there are several nodes.
  os::Vector<numa::Node> nodes_;
  std::atomic<Invitation> invitation_{};
  std::atomic<bool> stopping_{false};
  /// By the bit width of a seat's number, so that a small job wakes few, and a big one makes few
  /// system calls.
  std::array<os::Notifier, 17> opened_;
  alignas(os::cache_line_bytes) std::atomic<std::size_t> present_{0};
  os::Notifier left_;
  os::Vector<std::optional<os::Thread>> helpers_;  ///< By seat.
};

}  // namespace tessera::runtime
