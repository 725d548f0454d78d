#pragma once

#include <optional>
#include <span>

#include "os/clock.hpp"
#include "os/file_thread.hpp"
#include "os/metadata.hpp"
#include "os/waits/blocked_call.hpp"
#include "runtime/workers/breakpoint.hpp"

namespace tessera::runtime {

struct MutatorThread;

/// Finds the threads that leave a request unanswered because they are waiting in the kernel, and
/// signals them. It runs on the thread that made the request.
class Sleepers {
 public:
  enum class Point : std::uint8_t { before_signal };

  explicit Sleepers(bool is_on) : is_on_(is_on) {}

  /// As a request begins.
  void reset();

  [[nodiscard]] os::Duration time_to_next_look() const;

  /// Looks, if it is time to. Returns true at every few looks, which show that the request is
  /// stuck.
  bool look(std::span<MutatorThread* const> threads) noexcept;

  Breakpoint<Point> breakpoint;

 private:
  /// What is known of the thread that has a record. Times are those of its CPU clock.
  struct Sighting {
    pid_t suspect = 0;       ///< The thread, if this look is to ask what it waits for.
    bool has_slept = false;  ///< From the look before.
    std::optional<os::Duration> time;
    std::optional<os::Duration> time_at_signal;
    std::optional<os::BlockedCall> call;
  };

  bool find_suspects(std::span<MutatorThread* const> threads);
  void ask_kernel();
  void signal(const MutatorThread& thread, Sighting& sighting);

  const bool is_on_;
  os::Instant began_;
  os::Instant next_look_;
  std::size_t looks_ = 0;
  os::Vector<Sighting> sightings_;
  std::optional<os::FileThread> files_;
};

}  // namespace tessera::runtime
