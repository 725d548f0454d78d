#pragma once

#include <optional>

#include "runtime/trace/evacuation/free_runs.hpp"
#include "runtime/trace/remembered/remembered_sets.hpp"
#include "runtime/workers/shared_work.hpp"

namespace tessera::runtime {

/// One concurrent pass over the old regions after marking. It scrubs dead objects, making them
/// fillers and free runs, and adds the live ones' references to the remembered sets of tracked
/// regions.
class Rebuilder {
 public:
  Rebuilder(const Space& space, RememberedSets& sets, FreeRuns& runs, os::Notifier& changed)
      : space_(space), sets_(sets), runs_(runs), tasks_(changed, space.topology) {}

  /// In the pause that ends marking. It covers each region up to its top at this moment: whatever
  /// is copied or stored later is recorded as that happens. If it `thaws` cemented objects, it also
  /// lists the cards that hold young references.
  void start(bool thaws);
  void work(GoOn go_on, WhenIdle when_idle);
  [[nodiscard]] bool is_finished() const { return tasks_.is_finished(); }
  /// In a pause.
  void dirty_cards();
  void abandon() {
    tasks_.clear();
    cards_ = {};
  }

 private:
  struct Task {
    Interval left;
    std::optional<Offset> large_object;
    bool gives_runs;
  };

  Offset advance(const Task& task, RememberedSets::Writer& writer, FreeRuns::Cache& runs,
                 os::Vector<Offset>& cards) const;

  const Space& space_;
  RememberedSets& sets_;
  FreeRuns& runs_;
  SharedWork<Task> tasks_;
  bool scans_ = false;
  bool thaws_ = false;
  std::mutex cards_mutex_;
  os::Vector<Offset> cards_;  ///< Not dirtied at once, since the card tables may be being swapped.
};

}  // namespace tessera::runtime
