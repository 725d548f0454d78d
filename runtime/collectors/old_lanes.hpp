#pragma once

#include <cstring>
#include <optional>

#include "runtime/threads/mutator/mutator_thread.hpp"
#include "runtime/trace/evacuation/sorting_buffers.hpp"
#include "runtime/trace/remembered/remembered_sets.hpp"

namespace tessera::runtime {

/// The free runs that one thread makes pretenured objects in, sorted by size as promotion sorts
/// them. While they are open their rest cannot be walked. They belong to the thread, as its record
/// does. docs/regional.md has the rules that keep them safe.
class OldLanes final : public CollectorState {
 public:
  OldLanes(MutatorThread& thread, const Space& space, FreeRuns& runs, const RememberedSets& sets)
      : sample_point(thread.calls), thread_(thread), space_(space), runs_(runs), sets_(sets) {}

  /// Lets the thread make `credit` bytes of objects. Returns how many more runs wait to be marked.
  std::size_t open(std::size_t credit);
  /// Whether `make` has failed for want of a run, and not of credit, and how often since `open`.
  [[nodiscard]] std::size_t take_misses() {
    return std::exchange(has_missed_, false) ? misses_ : 0;
  }
  [[nodiscard]] std::size_t credit() const { return credit_; }
  /// It doubles while they are open, since pacing counts what is left at their closing as used.
  [[nodiscard]] std::size_t wanted_credit() const {
    constexpr std::size_t least = 2 * kib, most = 64 * kib;
    return std::clamp(granted_, least, most);
  }

  /// Returns an object with its header and length set and its slots null, or none. Reaches no
  /// safepoint.
  [[gnu::always_inline]] std::optional<Object> make(Header header, std::size_t length) {
    const Type& type = type_of(header);
    const std::size_t bytes =
        type.fixed_bytes + barriers::round_to_words(length * type.element_bytes);
    if (bytes > credit_) return std::nullopt;
    CopyRoom* room = &buffers_->lane_for(bytes);
    if (!room->holds(bytes) && (room = refill(bytes)) == nullptr) return std::nullopt;
    const Address address = room->top();
    room->advance(bytes);
    credit_ -= bytes;
    if (type.shape != Shape::no_slots) {
      clear_body(address, bytes);
      if (newest_ != Address()) remember_newest();
      newest_ = address;
    }
    store_word(address, header.bits());
    if (type.element_bytes != 0) store_word(address + word_bytes, length);
    space_.starts.record(space_.geometry.offset(address), bytes);
    return Object(address, type, bytes);
  }

  /// Makes the heap walkable, and hands back the runs that are left.
  void close();
  /// In a pause: closes them, and leaves their objects as promoted ones would be. Returns the
  /// credit that has lapsed since the last call.
  std::size_t settle();

  SamplePoint sample_point;

 private:
  /// Marking and card scans may meet the object before its constructor has run, or if that throws.
  [[gnu::always_inline]] static void clear_body(Address object, std::size_t bytes) {
    if (bytes > most_small_bytes)
      return void(std::memset(memory_at(object + word_bytes), 0, bytes - word_bytes));
    for (std::size_t at = word_bytes; at < bytes; at += word_bytes) store_word(object + at, 0);
  }

  /// Does what the store barrier would have done for the initialising stores.
  [[gnu::always_inline]] void remember_newest() const {
    const barriers::BarrierMasks& masks = thread_.masks;
    const Word colours = masks.remembered | masks.tracked;
    Object(newest_).for_each_slot([&](Address slot) __attribute__((always_inline)) {
      const Word value = load_word(slot);
      if (!space_.geometry.refers_to(value, colours)) return;
      if ((value & masks.remembered) != 0 ||
          sets_.is_tracked(space_.geometry.region(Address(value))))
        thread_.dirty_card_of(slot);
    });
  }

  CopyRoom* refill(std::size_t bytes);
  void mark_filled();
  void mark_unless_marking();

  MutatorThread& thread_;
  const Space& space_;
  FreeRuns& runs_;
  const RememberedSets& sets_;
  std::size_t credit_ = 0;   ///< Zero while they are closed.
  std::size_t granted_ = 0;  ///< Since they were last closed.
  std::size_t lapsed_ = 0;
  /// The last object with slots. It is remembered when the next is made, or in a pause.
  Address newest_;
  os::Vector<Interval> filled_;  ///< And not yet marked.
  std::size_t counted_ = 0;      ///< Of those, by `open`.
  std::size_t misses_ = 0;
  bool has_missed_ = false;
  std::optional<SortingBuffers> buffers_;
};

}  // namespace tessera::runtime
