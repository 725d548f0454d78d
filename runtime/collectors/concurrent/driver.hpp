#pragma once

#include <array>
#include <mutex>

#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/concurrent/cycles.hpp"
#include "runtime/collectors/concurrent/director.hpp"
#include "runtime/workers/background_thread.hpp"
#include "runtime/workers/breakpoint.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace tessera::runtime::concurrent {

inline constexpr std::string_view stall_cause = "allocation stall";

/// The thread that starts cycles, takes their steps, and shares workers between the generations.
class Driver {
 public:
  Driver(const HeapParts& heap, Cycles& cycles, Director& director, Pacer& pacer);
  ~Driver() { stop(); }

  enum class Request : std::uint8_t {
    young,
    major,
    /// A young cycle that promotes everything, and then a major one. No dead old object is then
    /// left to keep a young one alive.
    thorough,
  };
  /// Numbers the cycles that fulfil one kind of request.
  struct Ticket {
    Request request;
    std::uint64_t number;
  };
  /// Asks for a collection that begins after this call. Requests that are waiting merge.
  Ticket ask(Request request, std::string_view cause);
  [[nodiscard]] bool is_fulfilled(Ticket ticket) const {
    return of(ticket.request).ended >= ticket.number;
  }
  /// Whether a collection of that kind has been asked for, and has yet to end.
  [[nodiscard]] bool is_awaited(Request request) const {
    return of(request).asked > of(request).ended;
  }
  /// For a thread that is safe.
  void await(Ticket ticket) {
    ended_.await([&] { return is_fulfilled(ticket); });
  }

  enum class Between : bool { steps, cycles };
  /// For a thread that is safe: has the driver call `look`, and waits for that. A time between
  /// cycles always comes, since an old one starts only when neither generation has one.
  void inspect(os::FunctionRef<void()> look, Between when);

  /// While one exists, a cycle starts only if it is asked for. A thread that has found no memory
  /// needs that, since each young cycle takes the holes away until it ends.
  class Stall {
   public:
    explicit Stall(Driver& driver) : driver_(driver) { ++driver_.stalls_; }
    Stall(const Stall&) = delete;
    Stall& operator=(const Stall&) = delete;
    ~Stall() {
      if (--driver_.stalls_ != 0) return;
      driver_.wake();
      driver_.pacer_.release();
    }

   private:
    Driver& driver_;
  };
  [[nodiscard]] bool has_stalls() const { return stalls_ != 0; }

  /// Says that one of the program's threads has offered to work.
  void on_help() {
    if (!is_helped_) is_helped_ = true;
  }

  /// Has the director consulted.
  void wake();
  void stop();

  /// For tests, by generation. While one cycle is held the other goes on. `wake` after a change.
  std::array<Breakpoint<Step>, 2> breakpoints;

 private:
  struct RequestCounts {
    std::atomic<std::uint64_t> asked{0};
    std::atomic<std::uint64_t> started{0};
    std::atomic<std::uint64_t> ended{0};
    std::string_view cause;

    [[nodiscard]] bool are_waiting() const { return asked > started; }
  };
  enum class Thorough : std::uint8_t { no, promoting, waiting, major };

  RequestCounts& of(Request request) { return requests_[static_cast<std::size_t>(request)]; }
  [[nodiscard]] const RequestCounts& of(Request request) const {
    return requests_[static_cast<std::size_t>(request)];
  }

  bool step();
  void start_what_is_due();
  void start(std::string_view cause, bool major, bool thorough);
  void on_end(Generation generation);
  [[nodiscard]] bool is_hurried() const;
  [[nodiscard]] os::CoreSharing::Share share_of_core(os::Instant now);
  void work(std::array<bool, 2> running);

  const HeapParts heap_;
  Cycles& cycles_;
  Director& director_;
  Pacer& pacer_;
  const std::size_t shared_cpus_;

  std::mutex mutex_;  ///< Orders asking against starting.
  std::array<RequestCounts, 3> requests_;
  std::atomic<std::uint64_t> last_urgent_{0};  ///< Of the thorough collections.
  os::Notifier ended_;
  Thorough thorough_ = Thorough::no;
  std::string_view thorough_cause_;
  std::uint64_t thorough_young_ = 0;  ///< The number of the young half of its major cycle.
  os::FairLock inspectors_;
  Between inspection_time_ = Between::steps;
  std::atomic<const os::FunctionRef<void()>*> inspection_{nullptr};
  std::atomic<std::size_t> stalls_{0};
  std::atomic<bool> is_helped_{false};
  std::atomic<os::Instant> last_helped_{};
  std::atomic<bool> woken_{false};
  std::atomic<bool> stopping_{false};
  std::array<std::atomic<os::Duration::rep>, 2> worked_{};

  WorkerPool pool_;
  BackgroundThread thread_;
};

}  // namespace tessera::runtime::concurrent
