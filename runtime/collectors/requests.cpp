#include "runtime/collectors/requests.hpp"

#include <thread>

#include "runtime/runtime.hpp"

namespace tessera::runtime {
namespace {

/// While there are finalizers, one region in this many is kept for them to allocate in. Otherwise
/// a heap that is full of their objects could never be emptied.
constexpr std::size_t finalizers_share = 32;
constexpr std::size_t least_for_finalizers = 2;  ///< Regions.
/// Collections in a row that free nothing, because finalizers revive their objects, before memory
/// counts as run out. The first only finds the finalizers.
constexpr int most_fruitless_rounds = 3;
/// How often a thread looks whether a concurrent collection has ended.
constexpr os::Duration collection_look_interval = std::chrono::microseconds(500);

}  // namespace

/// Waits outside the heap, and counts that as time lost to the collector.
void Requests::wait(MutatorThread& thread, os::FunctionRef<void()> until) {
  const os::Instant start = os::Clock::now();
  {
    const SafeScope safe(runtime_.safepoints, thread);
    until();
  }
  const os::Duration lost = os::Clock::now() - start;
  runtime_.recorder.on_time_lost(lost);
  runtime_.telemetry.update([&](Statistics& statistics) { statistics.paced += lost; });
}

std::size_t Requests::admit(MutatorThread& thread, RegionKind kind, std::size_t least,
                            std::size_t wanted) {
  Cleaner& cleaner = runtime_.references.cleaner;
  const std::size_t added = std::exchange(thread.cleanups_added, 0);
  if (added != 0 && cleaner.has_backlog() && !Cleaner::is_in_cleanup())
    wait(thread, [&] { cleaner.await_backlog(added); });
  if (short_threads_ != 0 && !Cleaner::is_in_cleanup())
    wait(thread, [&] { const std::scoped_lock passed(shortage_); });
  return runtime_.collector->admit(thread, kind, least, wanted);
}

std::size_t Requests::withheld_regions() const {
  if (!runtime_.references.table.has_finalizers() || Cleaner::is_in_cleanup()) return 0;
  return std::max(least_for_finalizers, runtime_.space.frames.limit() / finalizers_share);
}

bool Requests::collect_for(MutatorThread& thread, std::size_t regions,
                           os::FunctionRef<bool()> take) {
  if (runtime_.collector->make_room(thread, regions, take, Merging::allowed)) return true;
  if (Cleaner::is_in_cleanup()) return as_last_resort(thread, regions, take);
  ++short_threads_;
  wait(thread, [&] { shortage_.lock(); });
  const bool has_room = take() || as_last_resort(thread, regions, take);
  --short_threads_;
  shortage_.unlock();
  return has_room;
}

bool Requests::as_last_resort(MutatorThread& thread, std::size_t regions,
                              os::FunctionRef<bool()> take) {
  References& references = runtime_.references;
  const auto trim = [&] {
    if (!runtime_.space.has_tails_to_trim()) return false;
    runtime_.collector->observe(thread, "allocation", [&](Pause& pause) {
      pause.name_as("trim");
      runtime_.allocator.close_eden();
      runtime_.space.trim_tails();
    });
    return take();
  };
  const auto collect = [&] {
    return runtime_.collector->make_room(thread, regions, take, Merging::never) || trim();
  };
  if (trim() || after_finalizers(thread, collect)) return true;
  return references.table.has_soft() &&
         references.without_soft([&] { return collect() || after_finalizers(thread, collect); });
}

/// Lets the finalizers that are due run, and collects, for as long as that may free something.
bool Requests::after_finalizers(MutatorThread& thread, os::FunctionRef<bool()> collect) {
  Cleaner& cleaner = runtime_.references.cleaner;
  std::uint64_t queued = 0;
  for (int fruitless = 0; fruitless < most_fruitless_rounds;) {
    if (std::exchange(queued, cleaner.finalizers_queued()) == cleaner.finalizers_queued()) break;
    bool have_run = false;
    wait(thread, [&] { have_run = cleaner.await_finalizers(); });
    const std::size_t used = runtime_.space.frames.used();
    if (collect()) return true;
    if (!have_run) break;
    fruitless = runtime_.space.frames.used() < used ? 0 : fruitless + 1;
  }
  return false;
}

void Requests::await_collection(MutatorThread& thread, Generation generation) {
  if (!runtime_.collector->is_collecting(generation)) return;
  wait(thread, [&] {
    while (runtime_.collector->is_collecting(generation))
      std::this_thread::sleep_for(collection_look_interval);
  });
}

/// Each time a step has been added, the threads that add more wait until the last such collection
/// has ended and its cleanups have run. So there are never more than two steps of young garbage.
void Requests::weigh_native_memory(MutatorThread& thread) {
  NativeBudget& native = runtime_.references.native;
  const std::size_t step = NativeBudget::step_for(runtime_.space.committed_bytes());

  if (!native.has_grown(step)) return;
  std::unique_lock turn(native_turn_, std::defer_lock);
  if (!Cleaner::is_in_cleanup()) {  // That would be waiting for itself.
    wait(thread, [&] { turn.lock(); });
    if (!native.has_grown(step)) return;
    await_collection(thread, Generation::young);
    if (native.outruns_old_collection(step)) await_collection(thread, Generation::old);
    Cleaner& cleaner = runtime_.references.cleaner;
    if (cleaner.pending() != 0) wait(thread, [&] { cleaner.await_due(); });
  }
  runtime_.collector->start_collection(thread, native.settle(step), "native memory");
}

void Requests::stress(MutatorThread& thread) {
  if (++stress_chances_ % runtime_.options.stress_interval == 0) runtime_.collector->stress(thread);
}

void Requests::collect_unattached(Effort effort, std::string_view cause) {
  const OwnThread own(runtime_.safepoints);
  runtime_.collector->collect(own.thread, effort, cause);
}

}  // namespace tessera::runtime
