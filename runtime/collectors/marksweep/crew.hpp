#pragma once

#include <optional>

#include "runtime/collectors/marksweep/trace.hpp"
#include "runtime/collectors/marksweep/written_pages.hpp"
#include "runtime/workers/background_thread.hpp"
#include "runtime/workers/breakpoint.hpp"
#include "runtime/workers/suspension.hpp"

namespace tessera::runtime::marksweep {

/// The collector's own threads, and all that they may hold. Each is started when it is first
/// needed, and never in a pause, since a stopped thread may be inside `malloc`. A forked child has
/// none of them, so it leaves this behind and makes another.
class Crew : public os::Metadata {
 public:
  /// Where a test can hold the thread that marks beside the program.
  enum class Point : std::uint8_t { before_marking, has_run_dry };

  /// One for each CPU.
  static std::size_t usual_workers();

  /// With no `workers`, it has the usual number.
  Crew(const Space& space, std::size_t workers, Events::WorkObserver observer);

  // Before a pause.
  void start_workers();
  /// Null if the kernel refuses.
  WrittenPages* track_writes();
  /// Returns false if the thread cannot be started.
  bool start_marker();

  /// Outside a pause: has another CPU, if there is one, clear the pages that the heap is growing
  /// into. The kernel would otherwise do so in the program's page faults.
  void fill(os::Range pages);

  [[nodiscard]] Markers markers() { return {gang_, workers_}; }

  /// Has the marker go on with `cycle`, once the suspension ends.
  void wake_marker();
  /// Whether it has done all that it can, since then.
  [[nodiscard]] bool has_run_dry() const { return has_run_dry_; }
  /// In a suspension.
  void rest_marker() { has_run_dry_ = true; }

  Trace cycle;
  Suspension suspension;
  Breakpoint<Point> breakpoint;

 private:
  bool mark();
  bool fill_some();

  const Space& space_;
  Gang gang_;
  std::size_t workers_ = 1;
  bool has_started_workers_ = false;
  bool is_tracking_refused_ = false;
  std::optional<WrittenPages> written_;
  std::atomic<bool> has_run_dry_{true};
  std::optional<BackgroundThread> marker_;
  std::atomic<Word> fill_from_{0};
  std::atomic<Word> fill_to_{0};
  Word filled_ = 0;  ///< The filler's own.
  std::optional<BackgroundThread> filler_;
};

}  // namespace tessera::runtime::marksweep
