#pragma once

#include <atomic>

#include "runtime/collectors/pretenurer.hpp"
#include "runtime/trace/remembered/card_scanner.hpp"
#include "runtime/workers/background_thread.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace tessera::runtime {

/// Turns dirty cards into remembered slots beside the program, which a pause can use in a fraction
/// of the time. A sweep swaps the two card tables by handshake, after which no mutator touches the
/// one that was swapped out. That is why the store barrier needs no fence.
class Refinement {
 public:
  /// What sweeps have done since the last `restart`.
  struct Totals {
    std::size_t cards = 0;
    std::size_t slots = 0;  ///< With young references, on those cards.
    os::Duration time{};    ///< Summed over threads.
  };

  Refinement(const HeapParts& heap, Pretenurer& pretenurer, std::size_t most_threads);

  /// Asks for a sweep on `threads`, unless one is under way. `progress` is any measure that grows
  /// as the program runs.
  void request(std::size_t threads, std::size_t progress);
  /// Every card that was dirtied before this `progress` has been swept.
  [[nodiscard]] std::size_t swept_until() const { return swept_until_; }
  [[nodiscard]] bool is_idle() const { return !requested_; }
  /// Returns when the sweep that is asked for, if any, has ended. Not with the turn.
  void await_idle() {
    const std::uint64_t seen = ends_;
    ended_.await([&] { return is_idle() || ends_ != seen; });
  }

  // In a pause.
  /// Ends any sweep, moving the cards that it has not reached back to the table in use.
  void interrupt();
  /// Starts the measure of progress again from zero.
  Totals restart();

  void stop() { thread_.stop(); }

 private:
  bool sweep();
  void list_pieces();
  void refine_pieces();

  const HeapParts heap_;
  Space& space_;
  Pretenurer& pretenurer_;

  std::atomic<bool> requested_{false};
  std::atomic<std::uint64_t> ends_{0};
  os::Notifier ended_;
  std::atomic<std::size_t> threads_{1};
  std::atomic<std::size_t> requested_at_{0};
  std::atomic<std::size_t> swept_until_{0};

  TaskList<Interval> pieces_;  ///< Of the sweep under way. Changed with the turn, as is the next.
  bool sweeping_ = false;
  std::atomic<std::size_t> cards_{0};
  std::atomic<std::size_t> slots_{0};
  std::atomic<os::Duration::rep> time_{0};

  WorkerPool pool_;
  BackgroundThread thread_;
};

}  // namespace tessera::runtime
