#include "runtime/trace/walk/heap_walk.hpp"

#include <algorithm>
#include <array>
#include <memory>

namespace tessera::runtime {
namespace {

/// An array is scanned in parts, so that its elements are never all waiting at once.
constexpr std::size_t task_bytes = 4 * kib;
/// How many tasks ahead an object is prefetched, so that cache misses overlap.
constexpr std::size_t lookahead = 16;

/// Leaves out of `roots` one for each of `pins`. Both are in order.
void take_out_pins(os::Vector<Place>& roots, const os::Vector<Place>& pins) {
  os::Vector<Place> rest;
  std::ranges::set_difference(roots, pins, std::back_inserter(rest));
  roots = std::move(rest);
}

}  // namespace

void HeapWalk::begin(std::atomic<double>& progress) {
  progress_ = &progress;
  progress = 0;
  frozen.freeze();
  copied_roots_ = copy_roots(heap_, moving_);
  heap_.references.table.chunks.begin_pass();
}

void HeapWalk::trace() {
  const os::MayFail may_fail;
  read_weak_entries();
  reached_.emplace(frozen.places());
  held_by_words_.emplace(frozen.places());
  trace_from_roots();
  tidy_roots();
  tasks_ = os::Vector<Task>();
}

void HeapWalk::drain() {
  std::array<std::pair<Task, Address>, lookahead> fetching{};
  for (std::size_t added = 0, done = 0; done < added || !tasks_.empty();) {
    for (; added - done < lookahead && !tasks_.empty(); tasks_.pop_back()) {
      const Address address = frozen.address_of(tasks_.back().object.offset);
      __builtin_prefetch(memory_at(address));
      fetching[added++ % lookahead] = {tasks_.back(), address};
    }
    const auto& [task, address] = fetching[done++ % lookahead];
    bytes_done_ += scan(task, address);
    if (++tasks_done_ % objects_per_report == 0) report(bytes_done_ / word_bytes);
  }
}

/// An entry's references do not change until a collection has found its key dead, so they are read
/// after the pause. An entry that has been made since has an owner that is not frozen.
void HeapWalk::read_weak_entries() {
  using Table = ChunkTable<WeakChunk>;
  const std::unique_ptr<Table, void (*)(Table*)> table(&heap_.references.table.chunks,
                                                       [](Table* ended) { ended->end_pass(); });
  RootGroup due{RootGroup::Kind::finalizers};
  const auto read = [&](const WeakEntry& entry) {
    const WeakEntry::Kind kind = entry.kind;
    const Word key = RootTable::load(&entry.key);
    if (kind == WeakEntry::Kind::due) due.references.push_back(key);
    if ((kind != WeakEntry::Kind::weak && kind != WeakEntry::Kind::soft) || entry.cleared) return;
    const auto owner = frozen.find(RootTable::load(&entry.owner));
    if (!owner || key == 0) return;
    const Entry& added = entries_.emplace_back(Entry{*owner, frozen.find(key),
                                                     frozen.find(RootTable::load(&entry.value)),
                                                     kind == WeakEntry::Kind::soft});
    if (added.is_soft || added.value) awaited_.emplace_back(owner->place, entries_.size() - 1);
    if (added.key && added.value) awaited_.emplace_back(added.key->place, entries_.size() - 1);
  };
  for (std::size_t number = 0, count = table->size(); number < count; ++number) {
    WeakChunk& chunk = (*table)[number];
    const std::scoped_lock lock(chunk.mutex);
    chunk.for_each(chunk.used(), read);
  }
  std::ranges::sort(awaited_);
  copied_roots_.push_back(std::move(due));
}

/// Stack words come last, so that it is known which of them hold nothing by themselves.
void HeapWalk::trace_from_roots() {
  os::Vector<FrozenHeap::Found> pointed_at;
  for (const RootGroup& group : std::exchange(copied_roots_, {})) {
    os::Vector<Place> objects;
    for (const Word reference : group.references) {
      const auto object = frozen.find(reference);
      if (!object) continue;
      objects.push_back(object->place);
      group.kind == RootGroup::Kind::stack_words ? pointed_at.push_back(*object) : reach(*object);
    }
    std::ranges::sort(objects);
    roots_.push_back({group.kind, group.thread, std::move(objects)});
  }
  drain();
  for (const FrozenHeap::Found object : pointed_at) trace_from_stack_word(object);
}

/// An earlier word's object that this one leads to cannot lead back, or this would have been
/// reached. So taking it out of `held_by_words_` leaves everything reachable.
void HeapWalk::trace_from_stack_word(FrozenHeap::Found object) {
  if (reached_->has(object.place)) return;
  held_by_words_->add(object.place);
  latest_word_ = object.place;
  reach(object);
  drain();
}

void HeapWalk::tidy_roots() {
  const auto plain = std::ranges::find(roots_, RootGroup::Kind::roots, &Roots::kind);
  const auto pins = std::ranges::find(roots_, RootGroup::Kind::pins, &Roots::kind);
  if (plain != roots_.end() && pins != roots_.end()) take_out_pins(plain->objects, pins->objects);
  std::erase_if(roots_, [](const Roots& group) { return group.objects.empty(); });
  const auto is_held_anyway = [&](Place place) { return !held_by_words_->has(place); };
  for (auto& [kind, thread, objects, held_anyway] : roots_) {
    objects.erase(std::unique(objects.begin(), objects.end()), objects.end());
    if (kind != RootGroup::Kind::stack_words) continue;
    std::ranges::copy_if(objects, std::back_inserter(held_anyway), is_held_anyway);
    std::erase_if(objects, is_held_anyway);
  }
}

void HeapWalk::reach(FrozenHeap::Found object) {
  if (reached_->add(object.place)) tasks_.push_back({object, 0});
}

/// Returns how many bytes that has covered.
std::size_t HeapWalk::scan(const Task& task, Address address) {
  const Object object = frozen.object_at(address);
  const Place place = task.object.place;
  if (task.done == 0 && Header::of(address).is_awaited()) on_awaited(place);
  if (!object.has_slots()) return object.bytes;
  const std::size_t end = std::min(object.bytes, task.done + task_bytes);
  if (end < object.bytes) tasks_.push_back({task.object, end});
  object.for_each_slot_in(address + task.done, address + end, [&](Address slot) {
    const auto target = frozen.follow(object, place, slot);
    if (!target) return;
    if (!reached_->has(target->place)) return reach(*target);
    if (latest_word_ && latest_word_ != target->place) held_by_words_->remove(target->place);
  });
  return end - task.done;
}

void HeapWalk::on_awaited(Place place) {
  auto each = std::ranges::lower_bound(awaited_, std::pair(place, std::size_t{0}));
  for (; each != awaited_.end() && each->first == place; ++each) {
    const Entry& entry = entries_[each->second];
    if (!reached_->has(entry.owner.place)) continue;
    if (entry.is_soft && entry.key) reach(*entry.key);
    if (!entry.value || (entry.key && !reached_->has(entry.key->place))) continue;
    latest_word_.reset();  // The value hangs from its key, which may hang from an earlier word.
    reach(*entry.value);
  }
}

os::Vector<HeapWalk::Link> HeapWalk::links() const {
  using enum Link::Kind;
  os::Vector<Link> all;
  for (const auto& [owner, key, value, is_soft] : entries_) {
    if (!reached_->has(owner.place) || (key && !reached_->has(key->place))) continue;
    if (key) all.push_back({owner.place, key->place, is_soft ? soft : weak});
    if (!value || !reached_->has(value->place)) continue;
    if (key) all.push_back({owner.place, value->place, value_of_owner});
    all.push_back({key.value_or(owner).place, value->place, value_of_key});
  }
  std::ranges::sort(all, {}, &Link::from);
  return all;
}

}  // namespace tessera::runtime
