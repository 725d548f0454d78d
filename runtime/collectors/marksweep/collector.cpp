// What the collector does between pauses. pause.cpp has the collection itself.
#include "runtime/collectors/marksweep/collector.hpp"

#include <unistd.h>

#include "os/host_state.hpp"
#include "runtime/threads/roots/heap_words.hpp"

namespace tessera::runtime::marksweep {

bool Collector::is_due(std::size_t bytes) const {
  // Once the marker has run dry, the sooner the next pause comes the less is left for it.
  constexpr std::size_t haste_divisor = 8;
  const Wishes wishes = host_.wishes();
  if (!wishes.collects || !wishes.collects_unasked) return false;
  std::size_t budget = planner.budget(space.counts.old, is_tracked_, wishes);
  if (cycle_ && crew_->has_run_dry()) budget /= haste_divisor;
  budget += put_off_;
  constexpr std::size_t finalizer_bytes =
      4 * sizeof(Finalizer);  // In its table, and then in queues.
  const std::size_t young =
      space.counts.young + finalization.finalizers.recent_count() * finalizer_bytes;
  return young >= budget || (young >= budget / 2 && bytes >= budget - young);
}

void* Collector::try_allocate(Cursor* cursor, std::size_t bytes, KindIndex kind) {
  const std::size_t limit = host_.wishes().most_bytes;
  if (cursor == nullptr) return space.allocate_large(bytes, kind, limit);
  return space.refill(*cursor, kind, class_of(bytes), limit) ? cursor->take() : nullptr;
}

void* Collector::allocate(Cursors* own, std::size_t bytes, KindIndex kind, int (*gives_up)()) {
  Cursor* cursor = nullptr;
  if (bytes <= largest_small) {
    const bool is_central = own == nullptr || space.kinds[index(kind)].is_centralised();
    cursor = &(is_central ? central_ : *own).get(kind, class_of(bytes));
    if (cursor->free != 0 || cursor->advance(space.layout())) return cursor->take();
    space.retire(*cursor);
  }
  if (is_due(bytes) && !collect({.gives_up = gives_up})) put_off_ += space.counts.young / 2;
  const std::size_t committed = space.pages.committed_bytes();
  void* object = try_allocate(cursor, bytes, kind);
  if (object == nullptr && bytes <= PageHeap::most_bytes &&
      collect({.depth = Request::Depth::full})) {
    space.finish_sweeping();
    object = try_allocate(cursor, bytes, kind);
  }
  if (space.pages.committed_bytes() > committed) {
    if (const os::Range ahead = space.pages.take_pages_ahead(); ahead.bytes != 0)
      crew().fill(ahead);
  }
  // A large object that fits no gap makes the heap grow, however much of that is free.
  needs_release_ |= cursor == nullptr && space.pages.committed_bytes() > committed;
  if (needs_release_ && !space.is_sweeping()) release_memory();
  return object;
}

void Collector::release_memory() {
  needs_release_ = false;
  if (std::exchange(needs_opening_, false)) {
    const os::HostState host;
    notice_fork();
    if (WrittenPages* const tracker = crew_ ? crew_->track_writes() : nullptr)
      tracker->open_free_pages();
  }
  const Wishes wishes = host_.wishes();
  if (!wishes.releases_memory) return;
  space.pages.release_down_to(
      std::max(planner.retained_bytes(),
               space.pages.used_bytes() + planner.budget(space.counts.old, is_tracked_, wishes)));
}

void Collector::tidy(bool keeps_nothing) {
  space.finish_sweeping();
  release_memory();
  if (!keeps_nothing) return;
  space.pages.release_down_to(0);
  os::release_free_metadata();
}

void Collector::put_link(AddressTable<Link>& links, Link link) {
  links.put(link);
  if (const Object holder = space.layout().find(link.key))
    __atomic_store_n(&space.layout().spans[holder.page.span].has_had_links, true, __ATOMIC_RELAXED);
}

/// No collection may see them before the slot has another owner, whose word they would clear.
void Collector::drop_links_in(const Object& object) {
  const os::Range range{object.begin, object.bytes};
  for (AddressTable<Link>* const links : {&finalization.short_links, &finalization.long_links}) {
    if (links->size() < range.bytes / word_bytes) {
      links->erase_if(Entries::all, [&](const Link& link) { return range.contains(link.key); });
      continue;
    }
    for (Word at = 0; at < range.bytes; at += word_bytes) links->erase(range.begin + at);
  }
}

void Collector::free(const Object& object) {
  if (space.layout().spans[object.page.span].has_had_links) drop_links_in(object);
  if (!cycle_ || !object.is(&Bits::old)) return space.free(object);
  // Its descriptor, or its procedure, may lead to memory that the host is about to free too.
  if (object.page.scan == Scan::described) std::memset(object.data(), 0, object.bytes);
  cycle_->freed.push_back(object.begin);
  space.counts.freed += object.bytes;  // The pause that does free it starts this count again.
}

void Collector::remove(Thread& thread) {
  thread.cursors.for_each([&](Cursor& cursor) { space.retire(cursor); });
  world.remove(thread);
}

void Collector::take_back_idle_spans() {
  const auto retire = [&](Cursor& cursor) { space.retire(cursor); };
  central_.for_each(retire);
  for (Thread* const thread : os::Vector<Thread*>(world.threads())) {
    if (thread->has_ended) {
      remove(*thread);
    } else if (thread->is_blocking) {
      thread->cursors.for_each(retire);
    }
  }
}

void Collector::push(os::Range range) {
  if (is_gathering_) return roots_.scan(range);
  for_each_host_word(range, [&](Word /*at*/, Word value) {
    if (diversion_) return (*diversion_)(value);
    if (marking_ != nullptr) marking_->shade_root(value);
  });
}

void Collector::push_stacks() {
  if (!is_gathering_) return;
  has_pushed_stacks_ = true;
  const auto push_stack = [&](const Thread& thread) {
    roots_.begin_group(RootWords::Source::stack, thread.id);
    thread.for_each_stack([&](os::Range range) { roots_.scan(range); });
  };
  for (const Thread* const thread : world.threads()) push_stack(*thread);
  if (caller_ != World::current()) push_stack(*caller_);
  roots_.begin_group(RootWords::Source::host);
}

void Collector::shade(Word value) {
  if (diversion_) return (*diversion_)(value);
  if (is_gathering_) return roots_.add(value);
  if (marking_ != nullptr) marking_->shade(value);
}

void Collector::divert_procedure(Word object, Word descriptor, os::FunctionRef<void(Word)> visit) {
  diversion_ = visit;
  host_.call_procedure(object, descriptor);
  diversion_.reset();
}

void Collector::recognise_interior_pointers() {
  abandon_cycle();
  space.has_interior_pointers = true;
  is_tracked_ = false;
}

void Collector::recognise_displacement(std::size_t displacement) {
  if (space.displacements[displacement]) return;
  abandon_cycle();
  space.displacements[displacement] = true;
  is_tracked_ = false;
}

bool Collector::is_marked(const Object& object) const {
  if (space.kind_of(object).is_uncollectable) return object.is(&Bits::allocated);
  return marking_ != nullptr ? marking_->is_marked(object)
                             : object.is(space.survivors_of(object.page.span));
}

void Collector::set_mark(const Object& object) {
  if (marking_ != nullptr) {
    if (diversion_) return (*diversion_)(object.begin);
    if (is_gathering_) roots_.add(object.begin);
    return marking_->shade_root(object.begin);
  }
  const Field survivors = space.survivors_of(object.page.span);
  if (!object.is(&Bits::allocated) || object.is(survivors)) return;
  notice_fork();
  if (cycle_) crew_->suspension.begin();
  object.bits->*survivors |= object.bit;
  space.counts.old.of(object.page.scan) += object.bytes;
  if (cycle_) crew_->suspension.end();
}

/// An old object that is no longer marked breaks `sticky`, so the next collection is a full one.
void Collector::clear_mark(const Object& object) {
  if (marking_ == nullptr) abandon_cycle();
  const Field field =
      marking_ != nullptr ? mark_of(marking_->present_aim()) : space.survivors_of(object.page.span);
  object.bits->*field &= ~object.bit;
  is_tracked_ = false;
}

Crew& Collector::crew() {
  if (!crew_) crew_ = std::make_unique<Crew>(space, host_.wishes().workers, host_.pause_observer());
  return *crew_;
}

/// The marker is suspended, or gone.
void Collector::drop_cycle() {
  if (!cycle_) return;
  if (crew_) crew_->rest_marker();
  space.clear_traced();
  for (const Word address : cycle_->freed) {
    if (const Object object = space.layout().find(address)) space.free(object);
  }
  cycle_.reset();
  host_.events().on_cycle(std::nullopt);
}

void Collector::abandon_cycle() {
  notice_fork();
  if (!cycle_) return;
  crew_->suspension.begin();
  drop_cycle();
  crew_->suspension.end();
}

void Collector::dismiss_crew() {
  const os::HostState host;
  abandon_cycle();
  crew_.reset();
  is_tracked_ = false;
}

void Collector::before_fork() {
  notice_fork();
  if (crew_) crew_->suspension.begin();
}

void Collector::after_fork_in_parent() {
  if (crew_) crew_->suspension.end();
}

void Collector::notice_fork() {
  if (const pid_t now = ::getpid(); std::exchange(process_, now) == now) return;
  const os::HostState host;
  [[maybe_unused]] const Crew* const left_behind = crew_.release();
  is_tracked_ = false;  // The kernel keeps no record for a child.
  host_.on_forked();
  drop_cycle();
  for (Thread* const thread : os::Vector<Thread*>(world.threads())) {
    if (thread != World::current()) remove(*thread);
  }
  if (Thread* const self = World::current()) self->id = ::gettid();
}

}  // namespace tessera::runtime::marksweep
