#include "runtime/safepoints/pause.hpp"

#include <algorithm>

#include "runtime/runtime.hpp"
#include "runtime/verify/verifier.hpp"

namespace tessera::runtime {

Pause::Pause(Runtime& runtime, const Safepoints::Turn& turn, std::string_view cause)
    : runtime_(runtime), turn_(turn), ledger_(runtime.ledger) {
  event_.cause = cause;
  event_.id = runtime_.telemetry.totals().pauses;
  runtime_.recorder.on_stopping();
  event_.start = os::Clock::now();
  // Other threads need not stand still while the collector's own threads put their work away.
  runtime_.suspension.begin();
  runtime_.safepoints.stop_all(turn_);
  event_.time_to_stop = os::Clock::now() - event_.start;
  event_.used_before = runtime_.space.less_trimmed(runtime_.space.frames.used());
  runtime_.recorder.on_stopped(runtime_.safepoints.last_to_stop(event_.start));
  runtime_.space.begin_pause();
  for (MutatorThread* thread : runtime_.safepoints.threads()) Allocator::retire_buffer(*thread);
  runtime_.collector->on_pause();
  verify();
}

void Pause::verify() {
  if (runtime_.options.verify != Verify::off)
    verifying_ += phase("verify", [&] { verify_heap(runtime_); });
}

Pause::~Pause() {
  verify();
  Space& space = runtime_.space;
  space.end_pause();
  event_.used_after = space.less_trimmed(space.frames.used());
  event_.committed = space.committed_bytes();
  runtime_.recorder.on_resuming();
  event_.duration = runtime_.safepoints.resume_all(turn_) - event_.start;

  runtime_.recorder.on_resumed(event_, events_);
  events_.push_back(event_);
  runtime_.telemetry.publish(events_);
  runtime_.telemetry.update([&](Statistics& statistics) {
    ++statistics.pauses;
    statistics.pause_total += event_.duration;
    statistics.pause_max = std::max(statistics.pause_max, event_.duration);
  });
  runtime_.telemetry.deliver();
  runtime_.suspension.end();
  space.service.resume();
}

}  // namespace tessera::runtime
