#include "runtime/collectors/regional/rebuilder.hpp"

#include "runtime/trace/remembered/card_scanner.hpp"

namespace tessera::runtime {
namespace {

constexpr std::size_t stride = 16 * kib;  ///< Bytes scanned between looks for a pause.

}  // namespace

void Rebuilder::start(bool thaws) {
  thaws_ = thaws;
  scans_ = thaws || sets_.any_tracked();
  space_.for_each_region([&](RegionIndex at, const Region& region) {
    if (!region.is_old() || (!scans_ && region.live == region.used)) return;
    // A candidate is to be emptied, and part of a hollow frame has gone back to the kernel.
    const bool gives_runs = !space_.topology.is_spread() && !sets_.is_tracked(at) &&
                            !space_.frames.is_hollow(region.frame);
    list_card_tasks(space_, at, [&](numa::Node node, CardTask task) {
      tasks_.add(node, {task.objects, task.large_object, gives_runs});
    });
  });
}

void Rebuilder::work(GoOn go_on, WhenIdle when_idle) {
  tasks_.work(go_on, when_idle, [&](Task task) {
    // They flush before the task counts as done.
    RememberedSets::Writer writer(sets_);
    FreeRuns::Cache runs(runs_);
    os::Vector<Offset> cards;
    while ((task.left.begin = advance(task, writer, runs, cards)) < task.left.end && go_on()) {
    }
    if (!cards.empty()) {
      const std::scoped_lock lock(cards_mutex_);
      cards_.insert(cards_.end(), cards.begin(), cards.end());
    }
    if (task.left.begin < task.left.end) tasks_.add(space_.node_of(task.left.begin), task);
  });
}

void Rebuilder::dirty_cards() {
  for (const Offset card : std::exchange(cards_, {})) space_.cards().set(card, Card::dirty);
}

/// Does about a stride, and returns where it got to.
Offset Rebuilder::advance(const Task& task, RememberedSets::Writer& writer, FreeRuns::Cache& runs,
                          os::Vector<Offset>& cards) const {
  const Address view = space_.geometry.address(Offset(), space_.colours.old);
  const Word old = space_.geometry.bit(space_.colours.old);
  const auto record = [&](Address slot) __attribute__((always_inline)) {
    const Word value = load_word(slot);
    if (space_.geometry.refers_to(value, old)) {
      // The barrier has seen every reference to a watched object.
      if (sets_.has_set(space_.geometry.region(Address(value)))) writer.add_if_tracked(slot, value);
    } else if (thaws_ && space_.geometry.is_reference(value)) {
      const Offset card = CardTable::align_down(space_.geometry.offset(slot));
      if (cards.empty() || cards.back() != card) cards.push_back(card);
    }
  };
  Offset at = task.left.begin;
  const Offset stop = std::min(task.left.end, at + stride);
  if (task.large_object) {
    Object(view + task.large_object->raw())
        .for_each_slot_in(view + at.raw(), view + stop.raw(), record);
    return stop;
  }

  const Offset trusted = space_.trusted_from(space_.geometry.region(at));
  // Both ends of each gap are about to be used, and the bitmap says where they are.
  space_.live_map.for_each_run({at, std::min(stop, trusted)}, [&](Interval run) {
    __builtin_prefetch(memory_at(view + run.begin.raw()));
    __builtin_prefetch(memory_at(view + run.end.raw()), 1);
    __builtin_prefetch(memory_at(view + run.end.raw() + least_run_bytes - 1), 1);
  });
  while (at < stop) {
    if (at < trusted) {
      const Offset live = space_.live_map.next_marked(at, trusted);
      if (task.gives_runs && at < live) {
        runs.release({at, live}, live < trusted ? Object(view + live.raw()).bytes : 0);
      } else {
        fill_old(space_, {at, live}, space_.colours.old);
      }
      if ((at = live) == trusted) continue;
    }
    // A run of live objects. Only a scan needs to go through them one by one.
    const Offset end = at < trusted ? space_.live_map.next_unmarked(
                                          at, scans_ ? std::min(trusted, at + stride) : trusted)
                       : scans_ ? stop
                                : task.left.end;
    if (!scans_) at = end;
    for_each_object(
        view + at.raw(),
        view + end.raw(), [&](const Object& object) __attribute__((always_inline)) {
          object.for_each_slot(record);
          at += object.bytes;
        });
  }
  return at;
}

}  // namespace tessera::runtime
