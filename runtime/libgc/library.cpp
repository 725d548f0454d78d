// Starting, forking and exiting, and the calls that the collector makes to the host.
#include "runtime/libgc/library.hpp"

#include <unistd.h>

#include <cstdlib>

#include "os/host_state.hpp"
#include "runtime/collectors/marksweep/contents.hpp"
#include "runtime/libgc/debugging.hpp"
#include "runtime/libgc/environment.hpp"
#include "runtime/libgc/finalizers.hpp"
#include "runtime/libgc/snapshots.hpp"
#include "runtime/libgc/telemetry.hpp"
#include "runtime/libgc/threads.hpp"

namespace tessera::libgc {

constinit Settings settings;
constinit HeapLock heap_lock;
constinit const ms::Cursors no_cursors;
constinit thread_local const ms::Cursors* own_cursors = &no_cursors;
constinit thread_local std::size_t uncounted_freed = 0;
constinit std::size_t extra_bytes = 1;

namespace {

/// The host may call the three handlers itself around a `fork` that calls them too.
[[gnu::tls_model("initial-exec")]] constinit thread_local unsigned fork_depth = 0;

void before_fork() {
  if (fork_depth++ != 0) return;
  heap_lock.lock();
  Library::get().collector.before_fork();
}

void after_fork_in_parent() {
  if (--fork_depth != 0) return;
  Library::existing().collector.after_fork_in_parent();
  heap_lock.unlock();
}

void after_fork_in_child() {
  if (--fork_depth != 0) return;
  Library::existing().collector.notice_fork();
  std::construct_at(&heap_lock);  // Without its parent's waiters.
}

/// Ending the files frees metadata, which takes the lock. But the host may exit while it holds
/// that.
void finish_files() {
  if (recorded_events() == nullptr) return;
  const bool is_locked = heap_lock.try_lock_until(os::Clock::now() + std::chrono::seconds(1));
  finish_telemetry();
  if (is_locked) heap_lock.unlock();
}

[[gnu::destructor]] void at_exit() {
  if (Library::is_started()) Library::finish();
}

}  // namespace

Library& Library::get() {
  static constinit bool is_built = false;
  if (!std::exchange(is_built, true)) new (storage()) Library;
  return existing();
}

void Library::start_now() {
  const os::HostState host;
  // `tessera run` learns from this folder's absence that its program has used the library.
  if (const char* const folder = ::secure_getenv("TESSERA_RUN_WITNESS")) ::rmdir(folder);
  read_environment();
  const StartOptions options = start_telemetry();
  if (!collector.space.pages.open({settings.pages_are_executable != 0, options.has_huge_pages}))
    fail("the kernel refuses memory for the heap (see ulimit -v and -d)");
  if (const std::size_t bytes = initial_heap_bytes()) collector.planner.expand(0, bytes);
  const Word base = collector.space.layout().base;
  GC_least_plausible_heap_addr = reinterpret_cast<void*>(base);
  GC_greatest_plausible_heap_addr = reinterpret_cast<void*>(base + ms::PageHeap::most_bytes);
  collector.space.has_interior_pointers = GC_all_interior_pointers != 0;
  extra_bytes = GC_all_interior_pointers != 0 ? 1 : 0;

  ms::Thread& first = register_caller();
  if (GC_stackbottom == nullptr) GC_stackbottom = first.own_bottom;
  first.bottom = &GC_stackbottom;
  // After the first use of metadata, so that `fork` takes the allocator's locks after the heap's.
  if (settings.handles_fork >= 0)
    ::pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  await_snapshot_signal();
  is_started_ = true;
  if (settings.dumps_regularly) GC_dump_named("start");
}

ms::Thread& Library::register_caller() {
  ms::Thread& thread = collector.world.add_current();
  std::erase_if(joinable, [&](const Joinable& each) { return each.handle == thread.handle; });
  unregister_at_thread_exit();
  open_cursors();
  return thread;
}

/// A leak is told from a free slot only if no thread holds free slots.
ms::Cursors* Library::cursors_of_caller() const {
  ms::Thread* const thread = ms::World::current();
  return thread == nullptr || thread->is_blocking || GC_find_leak != 0 ? nullptr : &thread->cursors;
}

void Library::open_cursors() const {
  const ms::Cursors* const cursors = cursors_of_caller();
  own_cursors = cursors != nullptr ? cursors : &no_cursors;
}

std::size_t Library::heap_bytes() const {
  return std::max(collector.space.pages.committed_bytes(), collector.planner.floor());
}

void Library::count_own_frees() {
  collector.space.counts.freed += uncounted_freed;
  collector.space.counts.since_collection += std::exchange(uncounted_freed, 0);
}

void Library::note_size() {
  const auto tell = GC_on_heap_resize;
  if (tell != nullptr && std::exchange(noted_size_, heap_bytes()) != heap_bytes())
    tell(noted_size_);
}

ms::Wishes Library::wishes() const {
  ms::Wishes wishes = settings.wishes;
  wishes.most_bytes = std::min(wishes.most_bytes, settings.limit_of_options);
  wishes.collects = GC_dont_gc == 0;
  wishes.collects_unasked = settings.is_automatic_disabled == 0;
  wishes.grows = GC_dont_expand == 0;
  wishes.scans_libraries = GC_no_dls == 0;
  wishes.space_divisor = std::max<Word>(1, GC_free_space_divisor);
  if (settings.is_incremental) {
    wishes.most_young = static_cast<std::size_t>(std::max(0, GC_full_freq));
    if (GC_time_limit < unlimited_time) {
      constexpr os::Duration shortest = std::chrono::microseconds(100);
      wishes.pause = std::max(shortest, std::chrono::milliseconds(GC_time_limit) +
                                            os::Duration(settings.time_limit_nanoseconds));
    }
  }
  return wishes;
}

runtime::Events& Library::events() {
  runtime::Events* const heard = recorded_events();
  return heard != nullptr ? *heard : unheard_;
}

runtime::Events::WorkObserver Library::pause_observer() { return recorded_work(); }

void Library::update_toggles() {
  enum Verdict : int { drop, strong };
  const auto judge = settings.toggle;
  if (judge == nullptr) return;
  os::Vector<ms::Toggle> kept;
  for (const ms::Toggle toggle : collector.finalization.toggles) {
    const int verdict = judge(reinterpret_cast<void*>(toggle.object));
    if (verdict != drop) kept.push_back({toggle.object, verdict == strong});
  }
  collector.finalization.toggles = std::move(kept);
}

void Library::on(ms::Step step) {
  ms::Space& space = collector.space;
  GC_gc_no = collector.collections;
  if (step == ms::Step::start) {
    reopen_telemetry();
    count_own_frees();
    if (GC_find_leak == 0) {
      space.on_leak = nullptr;
    } else {
      space.on_leak = [this](const ms::Object& object) { leaked.push_back(object.begin); };
    }
    reclaimed_before +=
        bytes_at_collection - std::min(bytes_at_collection, space.counts.old.total());
    bytes_at_collection = space.counts.old.total() + space.counts.young;
  }
  if (step == ms::Step::reclaim_end) {
    if (GC_find_leak != 0) space.finish_sweeping();
    if (settings.dumps_regularly) GC_dump_named(nullptr);
    needs_attention = true;
  }
  if (const auto tell = settings.on_step) tell(static_cast<int>(step));
  if (step != ms::Step::start) return;
  if (const auto tell = settings.on_start) tell();
  update_toggles();
}

void Library::on(ms::Step step, const ms::Thread& thread) {
  if (const auto tell = settings.on_thread_step)
    tell(static_cast<int>(step), reinterpret_cast<void*>(thread.handle));
}

void Library::on_due(Word object) {
  if (const auto tell = settings.on_due) tell(reinterpret_cast<void*>(object));
}

void Library::on_forked() {
  leave_telemetry_to_parent();
  joinable.clear();
  GC_parallel = 0;
}

void Library::push_roots() {
  for (const Joinable& each : joinable) collector.shade(address_of(each.result));
  for (const Word object : leaked) collector.shade(object);
  if (const auto push = GC_push_other_roots) push();
}

/// A procedure marks through GC_mark_and_push. One that knows libgc's private entries may also put
/// work of its own on the stack that it is given.
void Library::call_procedure(Word object, Word descriptor) {
  constexpr std::size_t room = 32;
  const MarkProcedure procedure = procedures[ms::descriptor::procedure_of(descriptor)];
  if (procedure == nullptr)
    fail("an object's descriptor names a mark procedure that was never made");
  std::array<MarkEntry, room> entries;
  const MarkEntry* top = procedure(reinterpret_cast<Word*>(object), entries.data(),
                                   entries.data() + room, ms::descriptor::argument_of(descriptor));
  for (; top > entries.data() && top < entries.data() + room; --top) {
    ms::for_each_described(
        {top->object, SIZE_MAX / 2}, top->descriptor,
        [&](os::Range words) { collector.push(words); },
        [&](Word inner) { call_procedure(top->object, inner); });
  }
}

void Library::after_collecting() {
  if (!needs_attention || !needs_attention.exchange(false)) return;
  report_leaks();
  write_requested_snapshot();
  attend_to_finalizers();
}

void Library::finish() {
  write_snapshot_at_exit();
  if (GC_find_leak != 0) GC_gcollect();
  finish_files();
}

bool collect_now(StopFunction gives_up, bool unmaps) {
  bool has_collected = false;
  {
    const Locked library;
    ms::Collector& collector = library->collector;
    has_collected = settings.honours_requests &&
                    collector.collect({ms::Collector::Request::Depth::full, "explicit", gives_up});
    if (has_collected) {
      collector.tidy(unmaps);
      library->note_size();
      if (library->checks_guards) check_guards();
    }
  }
  Library::after_collecting();
  return has_collected;
}

}  // namespace tessera::libgc

// NOLINTBEGIN(readability-identifier-naming)
using namespace tessera::libgc;
TESSERA_BEGIN_EXPORTS

unsigned GC_get_version() { return 8U << 16 | 2U << 8 | 2U; }

void GC_init() {
  if (!Library::is_started()) const Locked library;
}
int GC_is_init_called() { return Library::is_started() ? 1 : 0; }

void GC_deinit() {
  if (!Library::is_started()) return;
  Locked()->collector.dismiss_crew();
  finish_files();
}

void GC_atfork_prepare() { before_fork(); }
void GC_atfork_parent() { after_fork_in_parent(); }
void GC_atfork_child() { after_fork_in_child(); }

void GC_gcollect() { collect_now(settings.gives_up, settings.unmaps_on_request != 0); }
void GC_gcollect_and_unmap() { collect_now(nullptr, true); }
int GC_try_to_collect(StopFunction gives_up) {
  return collect_now(gives_up, settings.unmaps_on_request != 0) ? 1 : 0;
}

int GC_collect_a_little() {
  bool has_more = false;
  {
    const Locked library;
    ms::Collector& collector = library->collector;
    collector.notice_fork();
    if (collector.is_due() || (collector.is_in_cycle() && collector.crew().has_run_dry()))
      collector.collect({.gives_up = settings.gives_up});
    has_more = collector.is_in_cycle() && GC_dont_gc == 0 && settings.gives_up == nullptr;
  }
  Library::after_collecting();
  return has_more ? 1 : 0;
}

void GC_start_incremental_collection() {
  if (!settings.is_incremental) return;
  if (const Locked library; !library->collector.is_in_cycle())
    library->collector.collect({ms::Collector::Request::Depth::cycle, "explicit"});
  Library::after_collecting();
}

void GC_enable_incremental() {
  const Locked library;
  settings.is_incremental = settings.wishes.tracks_writes && GC_find_leak == 0;
}

void GC_disable() {
  const Locked library(Locked::Start::not_yet);
  ++GC_dont_gc;
}
void GC_enable() {
  const Locked library(Locked::Start::not_yet);
  --GC_dont_gc;
}
int GC_is_disabled() { return GC_dont_gc != 0 ? 1 : 0; }

int GC_expand_hp(std::size_t bytes) {
  const Locked library;
  const std::size_t limit = std::min(library->wishes().most_bytes, ms::PageHeap::most_bytes);
  if (bytes > limit - std::min(limit, library->heap_bytes())) return 0;
  library->collector.planner.expand(library->heap_bytes(), bytes);
  library->note_size();
  return 1;
}

void GC_alloc_lock() { heap_lock.lock(); }
void GC_alloc_unlock() { heap_lock.unlock(); }
void* GC_call_with_alloc_lock(Function function, void* data) {
  heap_lock.lock();
  void* const result = function(data);
  heap_lock.unlock();
  return result;
}

TESSERA_END_EXPORTS
// NOLINTEND(readability-identifier-naming)
