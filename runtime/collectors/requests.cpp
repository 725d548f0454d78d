#include "runtime/collectors/requests.hpp"

#include <algorithm>
#include <thread>

namespace tessera::runtime {
namespace {

/// Collections in a row that free nothing, because finalizers revive their objects, before memory
/// counts as run out. The first only finds the finalizers.
constexpr int most_fruitless_rounds = 3;
/// How often a thread looks whether a concurrent collection has ended.
constexpr os::Duration collection_look_interval = std::chrono::microseconds(500);

}  // namespace

/// Waits outside the heap, and counts that as time lost to the collector.
void Requests::wait(MutatorThread& thread, os::FunctionRef<void()> until) {
  const DelayScope delay(thread.delays, &Delays::waiting);
  const SafeScope safe(heap_.safepoints, thread);
  until();
}

std::size_t Requests::admit(MutatorThread& thread, RegionKind kind, std::size_t least,
                            std::size_t wanted) {
  Cleaner& cleaner = heap_.references.cleaner;
  const std::size_t added = std::exchange(thread.cleanups_added, 0);
  if (added != 0 && cleaner.has_backlog() && !Cleaner::is_in_cleanup())
    wait(thread, [&] { cleaner.await_backlog(added); });
  if (short_threads_ != 0 && !Cleaner::is_in_cleanup())
    wait(thread, [&] { const std::scoped_lock passed(shortage_); });
  return collector_->admit(thread, kind, least,
                           collector_->standstill.admit(thread, least, wanted));
}

bool Requests::collect_for(MutatorThread& thread, std::size_t regions,
                           os::FunctionRef<bool()> take) {
  if (collector_->make_room(thread, regions, take, Merging::allowed)) return true;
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
  References& references = heap_.references;
  const auto trim = [&] { return collector_->trim(thread) && take(); };
  const auto collect = [&] {
    return collector_->make_room(thread, regions, take, Merging::never) || trim();
  };
  if (trim() || after_finalizers(thread, collect)) return true;
  return references.table.has_soft() &&
         references.without_soft([&] { return collect() || after_finalizers(thread, collect); });
}

/// Lets the finalizers that are due run, and collects, for as long as that may free something.
bool Requests::after_finalizers(MutatorThread& thread, os::FunctionRef<bool()> collect) {
  Cleaner& cleaner = heap_.references.cleaner;
  std::uint64_t queued = 0;
  // Freeing only what the finalizers have just allocated is no gain.
  std::size_t least_used = heap_.space.frames.used();
  for (int fruitless = 0; fruitless < most_fruitless_rounds;) {
    const std::uint64_t before = std::exchange(queued, cleaner.finalizers_queued());
    if (queued == before) break;
    bool have_run = false;
    wait(thread, [&] { have_run = cleaner.await_finalizers(); });
    if (collect()) return true;
    if (!have_run) break;
    const std::size_t used = heap_.space.frames.used();
    fruitless = used < least_used ? 0 : fruitless + 1;
    least_used = std::min(least_used, used);
  }
  return false;
}

void Requests::await_collection(MutatorThread& thread, Generation generation) {
  if (!collector_->is_collecting(generation)) return;
  wait(thread, [&] {
    while (collector_->is_collecting(generation))
      std::this_thread::sleep_for(collection_look_interval);
  });
}

/// Each time a step has been added, the threads that add more wait until the last such collection
/// has ended and its cleanups have run. So there are never more than two steps of young garbage.
void Requests::weigh_native_memory(MutatorThread& thread) {
  NativeBudget& native = heap_.references.native;
  const std::size_t step = NativeBudget::step_for(heap_.space.committed_bytes());

  if (!native.has_grown(step)) return;
  std::unique_lock turn(native_turn_, std::defer_lock);
  if (!Cleaner::is_in_cleanup()) {  // That would be waiting for itself.
    wait(thread, [&] { turn.lock(); });
    if (!native.has_grown(step)) return;
    await_collection(thread, Generation::young);
    if (native.outruns_old_collection(step)) await_collection(thread, Generation::old);
    Cleaner& cleaner = heap_.references.cleaner;
    if (cleaner.pending() != 0) wait(thread, [&] { cleaner.await_due(); });
  }
  collector_->start_collection(thread, native.settle(step), "native memory");
}

void Requests::stress(MutatorThread& thread) {
  if (++stress_chances_ % heap_.options.stress_interval == 0) collector_->stress(thread);
}

}  // namespace tessera::runtime
