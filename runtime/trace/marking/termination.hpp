#pragma once

#include "runtime/threads/safepoints/safepoints.hpp"
#include "runtime/workers/shared_work.hpp"

namespace tessera::runtime {

/// Ends a concurrent marking, which is complete when it has run dry and no thread's snapshot
/// barrier has a reference to report. Handshakes take in most of those, and a pause proves the end.
///
/// A `Marking` has `keep_alive(std::span<Word>)`, `has_run_dry()`, and `find_more()`, which says
/// whether weak references give it more to do.
class MarkTermination {
 public:
  /// A busy program always has more to report, so each pause follows at most `most_flushes`.
  explicit MarkTermination(std::size_t most_flushes) : most_flushes_(most_flushes) {}

  void restart() { flushes_ = 0; }

  /// When it has run dry: takes in the threads' buffers, and returns whether to try to end now.
  template <class Marking>
  bool flush(Safepoints& safepoints, const Safepoints::Turn& turn, Marking&& marking) {
    if (flushes_++ >= most_flushes_) return true;
    safepoints.handshake_all(
        turn, [&](MutatorThread& thread) { marking.keep_alive(thread.overwritten.take()); });
    return marking.has_run_dry();
  }

  /// In a pause: calls `mark(GoOn)` for about `limit` at most, and returns whether that ended it.
  template <class Marking>
  bool try_to_end(Safepoints& safepoints, Marking&& marking, os::Duration limit,
                  os::FunctionRef<void(GoOn)> mark) {
    for (MutatorThread* each : safepoints.threads()) marking.keep_alive(each->overwritten.take());
    os::Instant deadline = os::Clock::now() + limit;
    std::size_t strides = 0;
    do {
      mark([&] { return ++strides < least_strides || os::Clock::now() < deadline; });
      deadline = std::min(deadline, os::Clock::now() + weak_reference_time);
    } while (marking.has_run_dry() && marking.find_more());
    restart();
    return marking.has_run_dry();
  }

 private:
  /// Each try does some work, however late it is.
  static constexpr std::size_t least_strides = 8;
  /// Weak references that would take longer are left to the collector's threads.
  static constexpr os::Duration weak_reference_time = std::chrono::microseconds(200);

  std::size_t most_flushes_;
  std::size_t flushes_ = 0;
};

}  // namespace tessera::runtime
