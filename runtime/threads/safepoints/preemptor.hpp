#pragma once

#include <optional>
#include <span>

#include "os/clock.hpp"
#include "os/file_thread.hpp"
#include "os/metadata.hpp"

namespace tessera::runtime {

struct MutatorThread;

/// Finds the threads that leave a request unanswered because they are computing, and signals them
/// until they stop. It runs on the thread that made the request.
class Preemptor {
 public:
  /// A thread may compute for `patience` first. If that is zero it is never signalled.
  explicit Preemptor(os::Duration patience) : patience_(patience) {}

  [[nodiscard]] bool is_on() const { return patience_ != os::Duration::zero(); }

  /// As a request begins.
  void reset();

  [[nodiscard]] os::Duration time_to_next_look() const;

  /// Looks, if it is time to.
  void look(std::span<MutatorThread* const> threads) noexcept;

 private:
  /// What is known of the thread that has a record. Times are those of its CPU clock.
  struct Sighting {
    pid_t id = 0;
    bool was_stopped = false;
    os::Duration due{};
    os::Duration time{};
  };

  /// Returns how long to leave the thread before the next look.
  os::Duration look_at(const MutatorThread& thread, Sighting& sighting);
  [[nodiscard]] bool is_computing(const Sighting& sighting);

  const os::Duration patience_;
  os::Instant last_look_;
  os::Instant next_look_;
  os::Vector<Sighting> sightings_;
  std::optional<os::FileThread> files_;
};

}  // namespace tessera::runtime
