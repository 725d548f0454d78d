#include "runtime/pressure/pressure_watch.hpp"

#include <algorithm>
#include <exception>

#include "runtime/heap/capacity.hpp"
#include "runtime/pacing/rates.hpp"
#include "runtime/runtime.hpp"

namespace tessera::runtime {

PressureWatch::PressureWatch(Runtime& runtime)
    : runtime_(runtime), thread_("tessera-watch", [this] { return step(); }) {}

bool PressureWatch::matters() const {
  const Space& space = runtime_.space;
  return space.geometry.bytes_of(space.frames.committed()) > Capacity::initial_bytes &&
         !runtime_.options.pretouch;
}

void PressureWatch::on_allocation() {
  if (!awake_ && matters() && !awake_.exchange(true)) thread_.wake();
}

bool PressureWatch::step() {
  using namespace std::chrono_literals;
  try {
    look();
  } catch (const std::exception&) {
    // The process is short of memory or mappings even for this. The next look may do better.
  }
  thread_.sleep_until(os::Clock::now() +
                      std::clamp<os::Duration>(runtime_.options.uncommit_delay, 50ms, 1s));
  const bool goes_on = matters();
  if (!goes_on) runtime_.space.service.set_limit(SIZE_MAX);  // Or it would outlast the pressure.
  // An allocation that still sees the watch awake is not the last if the heap goes on growing.
  return awake_ = goes_on;
}

void PressureWatch::look() {
  if (!gauge_) gauge_.emplace();
  Space& space = runtime_.space;
  const double committed = real(space.geometry.bytes_of(space.frames.committed()));
  const auto [spare, is_stalling] = gauge_->read();
  const double bytes =
      std::clamp(committed + (is_stalling ? std::min(spare, -committed / 8) : spare), 0.0,
                 2 * real(runtime_.options.heap));
  const std::size_t limit = space.geometry.regions_for(
      std::max(static_cast<std::size_t>(bytes), Capacity::initial_bytes));
  space.service.set_limit(limit);

  const std::uint64_t allocated = runtime_.allocator.allocated_bytes();
  const bool is_idle = std::exchange(allocated_at_look_, allocated) == allocated;
  if (is_idle && space.frames.used() > limit && allocated != allocated_at_collection_) {
    collect();
    allocated_at_collection_ = allocated;
  }
}

void PressureWatch::collect() {
  Safepoints& safepoints = runtime_.safepoints;
  MutatorThread& thread = safepoints.attach();
  safepoints.become_running(thread);
  runtime_.requests.collect(thread, Effort::thorough, "memory pressure");
  safepoints.become_safe(thread);
  safepoints.detach(thread);
}

}  // namespace tessera::runtime
