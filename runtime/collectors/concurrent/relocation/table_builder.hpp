#pragma once

#include <span>

#include "runtime/collectors/concurrent/relocation/relocator.hpp"

namespace tessera::runtime {

/// Gives each region of one generation that is to be emptied its forwarding table, from the marks.
/// Callers keep pauses away, as a running mutator or a member of the suspension does.
class TableBuilder {
 public:
  TableBuilder(const Space& space, os::Notifier& changed)
      : space_(space), tasks_(changed, space.topology) {}

  /// `moves` stay where they are until it is finished.
  void post(std::span<Move> moves);
  void work(GoOn go_on);
  [[nodiscard]] bool has_work() const { return tasks_.has_tasks(); }
  [[nodiscard]] bool is_finished() const { return tasks_.is_finished(); }

 private:
  struct Task {
    Move* move;
    Interval left;  ///< Its beginning is not inside an object.
  };

  void advance(Task& task) const;

  const Space& space_;
  SharedWork<Task> tasks_;
};

}  // namespace tessera::runtime
