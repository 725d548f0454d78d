#include "runtime/trace/references/processor.hpp"

#include <algorithm>

#include "runtime/memory/space.hpp"

namespace tessera::runtime {
namespace {

constexpr std::size_t chunks_per_task = 4;  ///< Some hundreds of entries: a short task.

}  // namespace

void ReferenceProcessor::begin(Scope scope, std::uint32_t keeps_soft_from) {
  scope_ = scope;
  keeps_soft_from_ = keeps_soft_from;
  stage_ = Stage::tracing;
  any_doomed_ = false;
  swept_ = left_young_ = 0;
}

bool ReferenceProcessor::advance() {
  switch (stage_) {
    case Stage::tracing: {
      const bool any =
          scope_ == Scope::young ? !table_.chunks.young().empty() : table_.chunks.size() != 0;
      enter(any ? Stage::retain : Stage::idle);
      break;
    }
    case Stage::retain:
      enter(table_.has_finalizers() ? Stage::judge : Stage::sweep);
      break;
    case Stage::judge:
      enter(any_doomed_ ? Stage::revive : Stage::sweep);
      break;
    case Stage::revive:
      enter(Stage::sweep);
      break;
    case Stage::sweep:
    case Stage::idle:
      enter(Stage::idle);
      break;
  }
  return stage_ != Stage::idle;
}

void ReferenceProcessor::enter(Stage stage) {
  ChunkTable<WeakChunk>& table = table_.chunks;
  if (stage == Stage::retain) table.begin_pass();
  if (stage == Stage::idle && stage_ >= Stage::retain) table.end_pass();
  stage_ = stage;
  // An entry that is added later refers only to what the program holds, which the trace keeps.
  if (stage == Stage::idle) young_chunks_ = ChunkTable<WeakChunk>::List();
  if (stage == Stage::retain && scope_ == Scope::young) young_chunks_ = table.take_young();
  chunks_ = stage == Stage::idle || scope_ == Scope::young ? young_chunks_.size() : table.size();
  chunk_tasks_ = divide_up(chunks_, chunks_per_task);
  next_ = 0;
  tasks_ = chunk_tasks_ + (stage == Stage::sweep && scope_ == Scope::old ? Awaited::shards : 0);
}

void ReferenceProcessor::abandon(const Tracer& tracer) {
  while (is_deciding() && work(tracer)) {
  }
  if (stage_ > Stage::tracing) {
    for (std::size_t shard = 0; shard < Awaited::shards; ++shard) awaited_.clear(shard);
    while (awaited_.take_ready() != nullptr) {
    }
  }
  enter(Stage::idle);
}

bool ReferenceProcessor::work(const Tracer& tracer) {
  std::size_t woken = 0;
  constexpr std::size_t most_woken = 64;  // Entries at a time, so that a call is short.
  for (WeakEntry* entry = nullptr; woken < most_woken && (entry = awaited_.take_ready()) != nullptr;
       ++woken) {
    retain(*entry, tracer);
  }
  if (woken != 0) return true;
  if (next_ >= tasks_) return false;
  const std::size_t task = next_++;
  if (task >= tasks_) return false;
  if (task >= chunk_tasks_) {
    awaited_.clear(task - chunk_tasks_);
    return true;
  }
  const std::size_t first = task * chunks_per_task;
  for (std::size_t at = first; at < std::min(chunks_, first + chunks_per_task); ++at) {
    pass_over(scope_ == Scope::young ? *young_chunks_[at] : table_.chunks[at], tracer);
  }
  return true;
}

void ReferenceProcessor::pass_over(WeakChunk& chunk, const Tracer& tracer) {
  Cleaner::Batch due(cleaner_);
  const std::scoped_lock lock(chunk.mutex);
  const SlotMask covered = scope_ == Scope::young ? chunk.young.load() : chunk.used();
  SlotMask& doomed = chunk.doomed[index(generation_)];
  if (stage_ == Stage::retain) {
    chunk.for_each(covered, [&](WeakEntry& entry) { retain(entry, tracer); });
  } else if (stage_ == Stage::judge) {
    doomed = 0;
    chunk.for_each(covered, [&](WeakEntry& entry) {
      if (tracer.has_reached(tracer.load(entry.key))) return;
      entry.cleared = true;
      if (entry.kind == WeakEntry::Kind::finalizer) doomed |= WeakChunk::bit(entry);
    });
    if (doomed != 0 && !any_doomed_) any_doomed_ = true;
  } else if (stage_ == Stage::revive) {
    chunk.for_each(std::exchange(doomed, 0), [&](WeakEntry& entry) {
      entry.kind = WeakEntry::Kind::due;
      tracer.keep(entry.key);
      due.add({entry.cleanup, &entry});
    });
  } else if (covered != 0) {
    sweep(chunk, covered, tracer, due);
  }
}

void ReferenceProcessor::retain(WeakEntry& entry, const Tracer& tracer) {
  const WeakEntry::Kind kind = entry.kind;
  const Word owner = tracer.load(entry.owner);
  const Word key = tracer.load(entry.key);
  const Word value = tracer.load(entry.value);
  if (kind == WeakEntry::Kind::due) return tracer.keep(entry.key);

  const bool holds_key = kind == WeakEntry::Kind::soft && !entry.cleared &&
                         entry.read_at.load(std::memory_order_relaxed) >= keeps_soft_from_;
  if (kind == WeakEntry::Kind::unused || tracer.has_reached(holds_key ? key : value)) return;
  if (scope_ == Scope::old &&
      (waits_for(owner, entry, tracer) || (!holds_key && waits_for(key, entry, tracer)))) {
    return;
  }
  tracer.keep(holds_key ? entry.key : entry.value);
}

bool ReferenceProcessor::waits_for(Word object, WeakEntry& entry, const Tracer& tracer) {
  const auto is_reached = [&] { return tracer.has_reached(object); };
  return !is_reached() && awaited_.wait(space_.geometry.offset(Address(object)), entry, is_reached);
}

void ReferenceProcessor::sweep(WeakChunk& chunk, SlotMask entries, const Tracer& tracer,
                               Cleaner::Batch& due) {
  SlotMask dead = 0;
  SlotMask old = 0;
  chunk.for_each(entries, [&](WeakEntry& entry) {
    if (!survives(entry, tracer, due)) return void(dead |= WeakChunk::bit(entry));
    Word colours = 0;
    for (Word* slot : {&entry.owner, &entry.key, &entry.value}) {
      if (tracer.moves) tracer.keep(*slot);
      if (const Word value = tracer.load(*slot); space_.geometry.is_reference(value))
        colours |= value;
    }
    if ((colours & space_.geometry.bits(Generation::young)) == 0) old |= WeakChunk::bit(entry);
  });
  if (dead != 0) table_.remove(chunk, dead);
  if ((chunk.young & old) != 0) chunk.young &= ~old;
  swept_ += static_cast<std::size_t>(std::popcount(entries));
  if (const SlotMask young = chunk.young; young != 0) {
    left_young_ += static_cast<std::size_t>(std::popcount(young));
    table_.chunks.note_young(chunk);
  }
}

/// Clears an entry whose key is dead, and queues its cleanup. Returns whether the entry stays.
bool ReferenceProcessor::survives(WeakEntry& entry, const Tracer& tracer,
                                  Cleaner::Batch& due) const {
  if (!tracer.has_reached(tracer.load(entry.owner))) return false;
  const Word key = tracer.load(entry.key);
  if (tracer.has_reached(key)) return true;
  if (entry.kind == WeakEntry::Kind::phantom) {
    save_remains(*entry.cleanup, Address(key));
    due.add({entry.cleanup, nullptr});
    return false;
  }
  RootTable::store(&entry.key, 0);
  RootTable::store(&entry.value, 0);
  return true;
}

}  // namespace tessera::runtime
