#pragma once

#include <atomic>

#include "os/assert.hpp"
#include "os/futex.hpp"

namespace tessera::runtime {

/// Keeps a collector's concurrent work out of pauses. A thread does such work only as a member,
/// asks `is_requested` often, and when it is, puts its work back and leaves. So in a pause no job
/// is half done, and the pause can finish, change or drop whatever is left.
///
/// A member must not wait for the turn.
class Suspension {
 public:
  class Member {
   public:
    explicit Member(Suspension& suspension) : suspension_(suspension) { suspension_.join(); }
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    ~Member() { suspension_.leave(); }

   private:
    Suspension& suspension_;
  };

  [[nodiscard]] bool is_requested() const { return requested_; }

  // For the holder of the turn.
  /// Returns when every member has left.
  void begin() {
    requested_ = true;
    changed.notify_all();
    left_.await([&] { return members_ == 0; });
  }
  void end() {
    requested_ = false;
    changed.notify_all();
  }

  /// Members wait on this for whatever they wait for, so that a request wakes them.
  os::Notifier changed;

 private:
  void join() {
    for (++members_; requested_; ++members_) {
      leave();
      changed.await([&] { return !requested_; }, os::Duration::zero());
    }
  }
  void leave() {
    TESSERA_ASSERT("only-members-leave", members_ != 0);
    --members_;
    left_.notify_all();
  }

  std::atomic<bool> requested_{false};
  std::atomic<std::size_t> members_{0};
  os::Notifier left_;
};

}  // namespace tessera::runtime
