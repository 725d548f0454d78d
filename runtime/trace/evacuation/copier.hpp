#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>

#include "runtime/trace/evacuation/plan.hpp"
#include "runtime/trace/evacuation/sorting_buffers.hpp"
#include "runtime/trace/pinning/pinning.hpp"
#include "runtime/trace/remembered/card_scanner.hpp"
#include "runtime/trace/remembered/remembered_sets.hpp"
#include "runtime/workers/work_queues.hpp"

namespace tessera::runtime {

/// What the workers of one evacuation have in common.
struct CopyContext {
  Space& space;
  const Fate* fates;  ///< By region.
  unsigned tenuring_threshold;
  std::size_t first_piece_bytes;  ///< Of each worker's buffers.
  CopySpace survivors;
  CopySpace old;
  RememberedSets& remembered;
  Pinning& pinning;
  FreeRuns* free_runs;  ///< Or null.
  bool follows_old;     ///< Some old region is in the collection set, or is tracked or watched.
  bool keeps;           ///< Some region of small objects stays in place.
  bool defers;          ///< Young slots that point to tracked regions are to be listed.
};

struct CopyTotals {
  AgeTable ages{};
  std::size_t promoted_bytes = 0;
  std::size_t objects = 0;
  std::size_t cards = 0;
  std::size_t slots_on_cards = 0;
  std::size_t cards_left = 0;
  std::size_t old_bytes = 0;  ///< Copied from old regions.
  os::Vector<Address> deferred;
  Traffic traffic;
  bool failed = false;  ///< Some object found no room.
};

/// One worker's part in an evacuation. A task is the address of a slot that points into the
/// collection set; the address's colour says whether the slot is old. A slot may be queued twice,
/// even by two workers, since updating it again changes nothing.
///
/// Headers are claimed with relaxed operations. That is enough because only the worker that claims
/// an object reads or writes its contents: the others need just its new address.
///
/// With `spread` nodes, a task goes to a worker on its object's node, and carries in its top bits
/// the node that the slot was reached from.
template <bool shared, bool spread>
class Copier {
 public:
  Copier(CopyContext& context, WorkQueue& queue, std::uint32_t* live)
      : space_(context.space),
        geometry_(space_.geometry),
        fates_(context.fates),
        young_(geometry_.bit(space_.colours.young)),
        old_(geometry_.bit(space_.colours.old)),
        writable_old_(geometry_.bit(space_.writable(space_.colours.old))),
        followed_(context.follows_old ? young_ | old_ : young_),
        young_test_(geometry_.fixed_bits | young_),
        young_pattern_(geometry_.base | young_),
        follows_old_(context.follows_old),
        keeps_(context.keeps),
        defers_(context.defers),
        threshold_(context.tenuring_threshold),
        queue_(queue),
        live_(live),
        own_buffers_(context, queue.node()),
        pinning_(context.pinning),
        remembered_(context.remembered),
        writer_(context.remembered) {
    if constexpr (spread) {
      totals_.traffic = Traffic(space_.topology);
      buffers_ = os::Vector<std::optional<Buffers>>(space_.topology.size());
      for (const numa::Node node : space_.topology.nodes())
        buffers_[numa::index(node)].emplace(context, node);
    } else if (context.free_runs != nullptr) {
      sorted_.emplace(space_, *context.free_runs, context.old, queue.node());
    }
  }

  void visit_root(Word& root, numa::Node reacher) {
    if constexpr (spread) reacher_ = reacher;
    if (geometry_.refers_to(root, followed_)) root = relocate_root(Address(root)).raw();
  }

  /// Whether a scan of cards may copy the objects that it finds, or only queues their slots.
  enum class Copying : bool { later, at_once };

  void scan(const CardTask& task, Copying copying = Copying::at_once) {
    totals_.cards += take_marked_cards(space_, space_.cards(), task, [&](Interval cards) {
      if constexpr (spread)
        reacher_ = space_.owner_of(geometry_.address(cards.begin, Colour::plain));
      const std::size_t queued = queue_.size();
      scan_cards(
          space_, task, cards, [&](Address slot) __attribute__((always_inline)) { visit(slot); });
      totals_.slots_on_cards += queue_.size() - queued;
      constexpr std::size_t most_queued = 256;  // Slots, so that their cards are still cached.
      if (queue_.size() >= most_queued && copying == Copying::at_once) drain();
    });
  }

  /// Takes the slots in a remembered set that point to `colour` in the collection set.
  void scan(const SlotSet::Chunk& chunk, Colour colour) {
    std::array<Address, SlotSet::Chunk::capacity> slots;
    std::size_t count = 0;
    chunk.for_each([&](Offset slot, Epoch epoch) {
      if (!remembered_.is_valid(slot, epoch)) return;
      slots[count] = geometry_.address(slot, space_.colours.old);
      __builtin_prefetch(memory_at(slots[count++]));
    });
    scan(std::span(slots).first(count), colour);
  }

  void scan(std::span<const Address> slots, Colour colour) {
    const Word mask = geometry_.bit(colour);
    for (const Address slot : slots) {
      const Word value = load_word(slot);
      if (follows_old_ && is_watched(value)) remember(slot, value);
      if (!geometry_.refers_to(value, mask) || !is_collected(value)) continue;
      if constexpr (spread) reacher_ = space_.owner_of(slot);
      push(slot, value);
    }
    drain();
  }

  [[gnu::noinline]] void drain() {
    queue_.drain(
        [&](Word task)
            __attribute__((always_inline)) { prefetch(Address(load_word(slot_of(task)))); },
        [&](Word task) __attribute__((always_inline)) {
          if constexpr (spread) reacher_ = static_cast<numa::Node>(task >> reacher_shift);
          if constexpr (spread) {
            update(slot_of(task), load_word(slot_of(task)));
          } else {
            update_with_neighbours(Address(task));
          }
        },
        queue_.sharing());
  }

  [[nodiscard]] const CopyTotals& totals() const { return totals_; }

 private:
  static constexpr unsigned reacher_shift = 48;

  struct Buffers {
    Buffers(CopyContext& context, numa::Node node)
        : survivors(context.space.geometry, context.survivors, node, context.first_piece_bytes),
          promoted(context.space.geometry, context.old, node, context.first_piece_bytes) {}

    CopyBuffer survivors;
    CopyBuffer promoted;
  };

  struct Relocated {
    Address address;
    Word last_queued = 0;  ///< See `visit_slots`.
  };

  static Address slot_of(Word task) {
    return Address(spread ? task % (Word{1} << reacher_shift) : task);
  }

  [[gnu::always_inline]] void push(Address slot, Word value) {
    const Word task = spread ? slot.raw() | numa::index(reacher_) << reacher_shift : slot.raw();
    if constexpr (spread && shared) {
      queue_.router.send(task, space_.node_of(value));
    } else {
      queue_.push(task);
    }
  }

  [[gnu::always_inline]] Buffers& buffers_for(Address object, const Region& region) {
    if constexpr (!spread) return own_buffers_;
    return *buffers_[numa::index(
        space_.locality.for_copy(geometry_.offset(object), region.owner, reacher_))];
  }

  [[nodiscard]] bool is_collected(Word value) const {
    return fates_[index(geometry_.region(Address(value)))] != Fate::untouched;
  }

  [[nodiscard]] bool is_watched(Word value) const {
    return geometry_.refers_to(value, old_) &&
           remembered_.is_watched(geometry_.region(Address(value)));
  }

  [[gnu::always_inline]] void visit(Address slot) {
    const Word value = load_word(slot);
    if (!geometry_.refers_to(value, followed_)) return;
    if ((value & young_) != 0 || is_collected(value)) {
      push(slot, value);
    } else if (remembered_.is_tracked(geometry_.region(Address(value)))) {
      remember(slot, value);
    }
  }

  [[gnu::noinline]] void remember(Address slot, Word value) {
    remembered_.reach_if_watched(geometry_.region(Address(value)));
    if ((slot.raw() & young_) == 0) {
      writer_.add_if_tracked(slot, value);
    } else if (defers_) {
      totals_.deferred.push_back(slot);
    }
  }

  /// Queues the slots of `object`, which has the same contents as `source`. Returns the value in
  /// the last one that it has queued, or zero if it cannot say. Were that read back through the
  /// queue and the copy, each object of a depth-first trace would wait for several stores.
  [[gnu::always_inline]] Word visit_slots(const Object& object, Address source) {
    Word last = 0;
    const auto offer_slots = [&](auto offer) __attribute__((always_inline)) {
      return object.at(source).for_few_slots([&](Address slot) __attribute__((always_inline)) {
        const Word value = load_word(slot);
        const bool is_young = (value & young_test_) == young_pattern_;
        offer(object.address.raw() + (slot - source), is_young);
        last = is_young ? value : last;
      });
    };
    if (!spread && !follows_old_ && queue_.push_some(offer_slots)) [[likely]] {
      return last;
    }
    object.for_each_slot([&](Address slot) __attribute__((always_inline)) { visit(slot); });
    return 0;
  }

  /// A region that is promoted in place has lost its young page tables already.
  [[gnu::always_inline]] void prefetch(Address object) const {
    if (keeps_) {
      const Fate fate = fates_[index(geometry_.region(object))];
      if (fate != Fate::copied) __builtin_prefetch(&space_.live_map[geometry_.offset(object)], 1);
      if (fate == Fate::kept_old) object = recolour(object, writable_old_);
    }
    __builtin_prefetch(memory_at(object), 1);
    __builtin_prefetch(memory_at(object + 3 * word_bytes), 1);
  }

  /// Goes on, depth first, to the objects that lie near the last one and that it leads to. They
  /// were made together, and will be used and die together, so they had best stay together. The
  /// line of prefetched tasks would shuffle them with others.
  [[gnu::always_inline]] void update_with_neighbours(Address slot) {
    constexpr std::size_t near_bytes = 32 * kib;  // The processor prefetches so far by itself.
    constexpr std::size_t most_at_once = 1024;    // Objects, before work is offered to others.
    const std::size_t others = queue_.size();
    Word from = load_word(slot);
    for (std::size_t left = most_at_once;;) {
      const Word last = update(slot, from);
      if (queue_.size() == others) return;
      if (--left == 0) return queue_.check_soon();
      slot = Address(queue_.pop());
      const Word before = std::exchange(from, last != 0 ? last : load_word(slot));
      if (from - before + near_bytes > 2 * near_bytes) return queue_.push(slot.raw());
    }
  }

  /// The slot holds `from`. Returns what `visit_slots` does, or zero.
  [[gnu::always_inline]] Word update(Address slot, Word from) {
    const auto [to, last] = relocate(Address(from));
    set(slot, to.raw());
    return last;
  }

  [[gnu::always_inline]] void set(Address slot, Word value) {
    store_word(slot, value);
    if ((slot.raw() & young_) == 0 && (value & young_) != 0) {
      if (pinning_.cements(value)) return;
      if (space_.lists_slots) return writer_.add_young(slot);
      const Offset card = geometry_.offset(slot);
      totals_.cards_left += space_.cards().get(card) == Card::clean ? 1U : 0U;
      space_.cards().set(card, Card::dirty);
    }
  }

  [[gnu::noinline]] Address relocate_root(Address object) {
    remembered_.reach_if_watched(geometry_.region(object));
    return relocate(object).address;
  }

  [[gnu::always_inline]] Relocated relocate(Address object) {
    const RegionIndex region = geometry_.region(object);
    const Fate fate = fates_[index(region)];
    if (fate == Fate::copied) [[likely]] {
      const Header header = Header::of(object);
      if (header.claimed()) return {destination(object, header)};
      if (header.is_pinned()) [[unlikely]] {
        return {leave(Object(object, header), header, region)};
      }
      return copy(object, header, region);
    }
    if (fate == Fate::untouched) return {object};
    const bool is_old = fate == Fate::kept_old;
    const Address known_as = recolour(object, is_old ? old_ : young_);
    if (space_.live_map.is_marked(geometry_.offset(object))) return {known_as};
    return {known_as, keep(Object(recolour(object, is_old ? writable_old_ : young_)), region)};
  }

  [[nodiscard]] Address recolour(Address object, Word colour) const {
    return Address((object.raw() & ~(young_ | old_)) | colour);
  }

  static Address destination(Address object, Header claimed) {
    return claimed.forwarded() ? claimed.forwardee() : object;
  }

  /// On failure, sets `header` to the winner's.
  [[gnu::always_inline]] static bool claim(Address object, Header& header, Header mine) {
    Word seen = header.bits();
    if constexpr (!shared) {
      store_word(object, mine.bits());
    } else if (!__atomic_compare_exchange_n(memory_at(object), &seen, mine.bits(), false,
                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      header = Header(seen);
      return false;
    }
    return true;
  }

  [[gnu::always_inline]] Relocated copy(Address from, Header header, RegionIndex region) {
    const Object object(from, header);
    const unsigned age = std::max<unsigned>(header.age(), space_[region].age);
    const bool was_young = (from.raw() & young_) != 0;
    Buffers& buffers = buffers_for(from, space_[region]);
    const bool stays_young =
        was_young && age < threshold_ && buffers.survivors.reserve(object.bytes);
    CopyRoom* const room = stays_young ? &buffers.survivors : old_room(buffers, object.bytes);
    if (room == nullptr) [[unlikely]] {
      totals_.failed = true;
      return {leave(object, header, region)};
    }
    const Address to = room->top();
    const Address known_as = stays_young ? to : Address(to.raw() | old_);
    if (!claim(from, header, Header::forwarding_to(known_as))) return {destination(from, header)};
    room->advance(object.bytes);
    ++totals_.objects;
    copy_body(memory_at(to), memory_at(from), object.bytes / word_bytes);
    live_[index(region)] += static_cast<std::uint32_t>(object.bytes);
    if (stays_young) {
      *memory_at(to) = header.with_age(age + 1).bits();
      totals_.ages[age + 1] += object.bytes;
    } else {
      *memory_at(to) = header.bits();
      space_.starts.record(geometry_.offset(to), object.bytes);
      (was_young ? totals_.promoted_bytes : totals_.old_bytes) += object.bytes;
    }
    if constexpr (spread) {
      totals_.traffic.copied(space_[region].node, space_.node_of(to.raw())) += object.bytes;
      totals_.traffic.count_scan(space_[region].node, queue_.node());
    }
    return {known_as, visit_slots(object.at(to), from)};
  }

  [[gnu::always_inline]] CopyRoom* old_room(Buffers& buffers, std::size_t bytes) {
    if (!spread && sorted_) return sorted_->room_for(bytes);
    return buffers.promoted.reserve(bytes) ? &buffers.promoted : nullptr;
  }

  /// Copies all but the header. Most objects are too short for a call to memcpy to pay.
  [[gnu::always_inline]] static void copy_body(Word* to, const Word* from, std::size_t words) {
    constexpr std::size_t pair = 2 * word_bytes;
    constexpr std::size_t most_inline_words = 17;  // The header and two cache lines.
    if (words > most_inline_words)
      return void(std::memcpy(to + 1, from + 1, (words - 1) * word_bytes));
    if (words == 2) return void(to[1] = from[1]);
    for (std::size_t at = 1; at + 2 < words; at += 2) {
      std::memcpy(to + at, from + at, pair);
      asm("");  // Keeps the compiler from making this loop that call.
    }
    std::memcpy(to + words - 2, from + words - 2, pair);
  }

  [[gnu::noinline]] Address leave(Object object, Header header, RegionIndex region) {
    if (!claim(object.address, header, header.kept())) {
      return destination(object.address, header);
    }
    keep(object, region);
    std::atomic_ref(space_[region].holds_kept).store(true, std::memory_order_relaxed);
    return object.address;
  }

  [[gnu::always_inline]] Word keep(const Object& object, RegionIndex region) {
    const Offset offset = geometry_.offset(object.address);
    if (geometry_.is_large(object.bytes)) [[unlikely]] {
      space_.live_map.template try_mark<shared>(offset, word_bytes);  // It has no slots.
      return 0;
    }
    if (!space_.live_map.template try_mark<shared>(offset, object.bytes)) return 0;
    ++totals_.objects;
    live_[index(region)] += static_cast<std::uint32_t>(object.bytes);
    if ((object.address.raw() & young_) == 0) space_.starts.record(offset, object.bytes);
    if constexpr (spread) {
      space_.locality.note(offset, reacher_);
      totals_.traffic.count_scan(space_[region].node, queue_.node());
    }
    return visit_slots(object, object.address);
  }

  Space& space_;
  const Geometry geometry_;
  const Fate* fates_;
  const Word young_;
  const Word old_;
  const Word writable_old_;
  const Word followed_;
  const Word young_test_;  ///< Leaves `young_pattern_` of a young reference, and of no other word.
  const Word young_pattern_;
  const bool follows_old_;
  const bool keeps_;
  const bool defers_;
  const unsigned threshold_;
  WorkQueue& queue_;
  std::uint32_t* live_;
  Buffers own_buffers_;                         ///< With one node.
  os::Vector<std::optional<Buffers>> buffers_;  ///< With several.
  std::optional<SortingBuffers> sorted_;        ///< In place of `own_buffers_.promoted`.
  numa::Node reacher_{};                        ///< Of the slot or object in hand.
  CopyTotals totals_;
  Pinning& pinning_;
  RememberedSets& remembered_;
  RememberedSets::Writer writer_;
};

}  // namespace tessera::runtime
