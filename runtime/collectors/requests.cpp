#include "runtime/collectors/requests.hpp"

#include "runtime/runtime.hpp"

namespace tessera::runtime {

/// Returns whether it paused.
template <class Work>
bool Requests::pause_unless_merged(MutatorThread& thread,
                                   const std::atomic<std::uint64_t>& merges_with,
                                   std::string_view cause, Work&& work) {
  // No pause is under way while this thread runs, so any later count is of a later collection.
  const std::uint64_t seen = merges_with;
  Safepoints::Turn turn;  // Outlives the safe scope, so this thread runs before the next pause.
  const SafeScope safe(runtime_.safepoints, thread);
  turn = runtime_.safepoints.take_turn();
  if (merges_with != seen) return false;

  pause_for(turn, cause, work);
  return true;
}

void Requests::pause_for(const Safepoints::Turn& turn, std::string_view cause,
                         os::FunctionRef<void(Pause&)> work) {
  const std::size_t reserve = runtime_.collector->copy_reserve();
  runtime_.space.service.hold();  // Or it might give the reserve back as fast as it is committed.
  runtime_.space.frames.prepare(reserve);
  [&]() noexcept {  // A half-collected heap cannot go on.
    Pause pause(runtime_, turn, cause);
    work(pause);
  }();
}

void Requests::run(Pause& pause, Effort effort, std::size_t wanted_regions) {
  ++collections_;
  if (effort == Effort::thorough) ++thorough_collections_;
  runtime_.allocator.close_eden();
  runtime_.collector->collect(pause, effort, wanted_regions);
}

bool Requests::collect_for(MutatorThread& thread, std::size_t regions,
                           os::FunctionRef<bool()> take) {
  if (!runtime_.collector->collects()) return take();
  if (Background* background = runtime_.collector->background())
    return background->stall(thread, take);
  bool has_room = true;
  pause_unless_merged(thread, collections_, "allocation", [&](Pause& pause) {
    run(pause, Effort::usual, regions);
    if (take()) return;
    pause.verify();
    run(pause, Effort::thorough, regions);
    has_room = take();
  });
  return has_room;
}

void Requests::collect(MutatorThread& thread, Collection extent) {
  if (!runtime_.options.explicit_gc) return;
  collect(thread, extent == Collection::full ? Effort::thorough : Effort::young, "explicit");
}

void Requests::collect(MutatorThread& thread, Effort effort, std::string_view cause) {
  if (!runtime_.collector->collects()) return;
  if (Background* background = runtime_.collector->background()) {
    return background->await_collection(thread, effort, cause);
  }
  pause_unless_merged(thread, effort == Effort::thorough ? thorough_collections_ : collections_,
                      cause, [&](Pause& pause) { run(pause, effort, 0); });
}

void Requests::collect_early(MutatorThread& thread, std::string_view cause) {
  pause_unless_merged(thread, collections_, cause,
                      [&](Pause& pause) { run(pause, Effort::usual, 0); });
}

void Requests::weigh_native_memory(MutatorThread& thread) {
  const Space& space = runtime_.space;
  const auto due =
      runtime_.references.native.take_due(space.geometry.bytes_of(space.frames.committed()));
  if (!due || !runtime_.collector->collects()) return;
  constexpr std::string_view cause = "native memory";
  if (Background* background = runtime_.collector->background())
    return background->start_collection(*due, cause);
  if (due == Generation::old) runtime_.collector->ask_for_old_collection();
  collect_early(thread, cause);
}

void Requests::inspect(MutatorThread& thread, std::string_view cause,
                       os::FunctionRef<void(Pause&)> look) {
  const bool compacts = runtime_.collector->compacts_in_pause();
  observe(thread, cause, [&](Pause& pause) {
    if (compacts) run(pause, Effort::thorough, 0);
    look(pause);
  });
}

void Requests::observe(MutatorThread& thread, std::string_view cause,
                       os::FunctionRef<void(Pause&)> look) {
  if (Background* background = runtime_.collector->background()) {
    const SafeScope safe(runtime_.safepoints, thread);
    return background->between_steps([&] {
      const Safepoints::Turn turn = runtime_.safepoints.take_turn();
      pause_for(turn, cause, look);
    });
  }
  const std::atomic<std::uint64_t> never_merges{0};
  pause_unless_merged(thread, never_merges, cause, look);
}

void Requests::collect(const Safepoints::Turn& turn, std::string_view cause) {
  pause_for(turn, cause, [&](Pause& pause) { run(pause, Effort::usual, 0); });
}

void Requests::stress(MutatorThread& thread) {
  if (++chances_ % runtime_.options.stress_interval != 0 || !runtime_.collector->collects()) return;
  if (Background* background = runtime_.collector->background()) {
    return background->await_collection(thread, Effort::thorough, "stress");
  }
  // The young collection exposes a missing barrier; the full one moves or recolours everything.
  pause_unless_merged(thread, thorough_collections_, "stress", [&](Pause& pause) {
    run(pause, Effort::young, 0);
    pause.verify();
    run(pause, Effort::thorough, 0);
  });
}

}  // namespace tessera::runtime
