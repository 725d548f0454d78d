#include "runtime/trace/walk/root_groups.hpp"

namespace tessera::runtime {

os::Vector<RootGroup> copy_roots(const TracedHeap& heap, const MovingHeap* moving) {
  using enum RootGroup::Kind;
  os::Vector<RootGroup> groups;
  os::Vector<Word> found;
  const auto add = [&](Word value) {
    if (heap.space.geometry.is_reference(value)) found.push_back(value);
  };
  const auto add_slot = [&](const Word& slot) { add(RootTable::load(&slot)); };
  const auto end_group = [&](RootGroup::Kind kind, pid_t thread = 0) {
    if (!found.empty()) groups.push_back({kind, thread, std::exchange(found, {})});
  };

  for (const auto& chunk : heap.roots.chunks.all()) {
    for_each_bit(chunk->used() & ~chunk->dying, [&](unsigned at) { add_slot(chunk->slots[at]); });
  }
  end_group(roots);
  for (const Generation generation : {Generation::young, Generation::old}) {
    heap.pinning.pins.for_each(generation,
                               [&](Offset object) { add(heap.space.known_address(object).raw()); });
  }
  end_group(pins);
  heap.roots.embedded.for_each(add_slot);
  end_group(code);
  heap.pinning.for_each_pointed_at_by(nullptr, moving, add);
  end_group(scanned_memory);

  for (MutatorThread* thread : heap.safepoints.threads()) {
    for (const Word local : thread->locals()) add(local);
    end_group(locals, thread->owner_id);
    heap.roots.for_each_foreign(*thread, add_slot);
    end_group(foreign, thread->owner_id);
    heap.pinning.for_each_pointed_at_by(thread, moving, add);
    end_group(stack_words, thread->owner_id);
  }
  return groups;
}

}  // namespace tessera::runtime
