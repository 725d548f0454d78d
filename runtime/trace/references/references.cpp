#include "runtime/trace/references/references.hpp"

#include <limits>

#include "runtime/trace/marking/mark_packets.hpp"

namespace tessera::runtime {

References::References(const Options& options, Space& space, const Events& events,
                       Cleaner::Host& host)
    : cleaner(host, options.finalizers),
      space_(space),
      events_(events),
      soft_heap_(options.soft_heap),
      young_(space, table, cleaner, Generation::young),
      old_(space, table, cleaner, Generation::old) {
  space.on_awaited_marked = [this](Offset object) { old_.on_awaited_marked(object); };
}

/// Otherwise a heap that is full of their objects could never be emptied.
std::size_t References::regions_for_finalizers() const {
  constexpr std::size_t one_in = 32;  // Little enough not to be missed.
  constexpr std::size_t least = 2;    // So that one can be collected while another is filled.
  return table.has_finalizers() ? std::max(least, space_.frames.limit() / one_in) : 0;
}

WeakEntry& References::add(MutatorThread& thread, WeakEntry::Kind kind, Word owner, Word key,
                           Word value, abi::Cleanup* cleanup) {
  const Geometry& geometry = space_.geometry;
  std::optional<os::MayFail> may_fail(std::in_place);
  WeakEntry& entry = table.reserve(thread.weak_chunk);
  if (cleanup != nullptr) {
    cleaner.prepare(kind == WeakEntry::Kind::phantom ? abi::Timing::phantom
                                                     : abi::Timing::finalizer);
    ++thread.cleanups_added;
  }
  may_fail.reset();
  ++thread.weak_entries_added;
  if (key == 0) value = 0;
  // A marking that misses a flag set now will keep the value anyway: this thread holds it.
  if (kind == WeakEntry::Kind::soft || geometry.is_reference(value))
    Header::set_awaited(Address(owner));
  if (geometry.is_reference(value) && geometry.is_reference(key)) Header::set_awaited(Address(key));
  RootTable::store(&entry.owner, owner);
  RootTable::store(&entry.key, key);
  RootTable::store(&entry.value, value);
  entry.cleanup = cleanup;
  entry.read_at.store(old_traces_, std::memory_order_relaxed);
  const auto is_young = [&](Word word) {
    return geometry.refers_to(word, geometry.bits(Generation::young));
  };
  table.publish(entry, kind, is_young(owner) || is_young(key) || is_young(value));
  return entry;
}

Word References::load_slot(const MutatorThread& thread, Word& slot) const {
  // Acquire, as in a load of a field under ThreadSanitizer: another thread may have moved the
  // object.
  const Word value = __atomic_load_n(&slot, __ATOMIC_ACQUIRE);
  return space_.geometry.refers_to(value, thread.masks.bad) ? barriers::heal(&slot, value) : value;
}

/// The stages change only in pauses, so a running thread never sees a mark that a finalizer caused
/// before the entries that were judged without it are cleared.
bool References::is_condemned(Word key) const {
  const auto is_missed = [&](Generation generation) {
    return BelowMarkTop(space_, generation).misses(key, space_.live_map);
  };
  return (young_.is_deciding() && is_missed(Generation::young)) ||
         (old_.is_deciding() && is_missed(Generation::old));
}

Word References::load_key(MutatorThread& thread, WeakEntry& entry) const {
  const Word key = load_slot(thread, entry.key);
  if (entry.cleared || is_condemned(key)) return 0;
  if (entry.read_at.load(std::memory_order_relaxed) != old_traces_) {
    entry.read_at.store(old_traces_, std::memory_order_relaxed);  // Only a hint.
  }

  return key;
}

Word References::take_finalized(MutatorThread& thread, WeakEntry& entry) {
  const Word object = load_slot(thread, entry.key);
  remove(entry);
  return object;
}

void References::remove(WeakEntry& entry) {
  WeakChunk& chunk = WeakChunk::of(entry);
  const std::scoped_lock lock(chunk.mutex);
  table.remove(chunk, WeakChunk::bit(entry));
}

bool References::without_soft(os::FunctionRef<bool()> collect) {
  ++threads_out_of_memory_;
  const bool result = collect();
  --threads_out_of_memory_;
  return result;
}

ReferenceProcessor& References::begin(ReferenceProcessor::Scope scope) {
  const bool is_old = scope == ReferenceProcessor::Scope::old;
  const bool is_pressed =
      is_old && table.has_soft() && events_.totals().live_bytes > soft_heap_ / 4 * 3;
  ReferenceProcessor& processor = is_old ? old_ : young_;
  processor.begin(scope, threads_out_of_memory_ != 0 ? std::numeric_limits<std::uint32_t>::max()
                         : is_pressed                ? old_traces_
                                                     : 0);
  if (is_old) ++old_traces_;
  return processor;
}

}  // namespace tessera::runtime
