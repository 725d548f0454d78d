#include "runtime/trace/verify/verifier.hpp"

#include <algorithm>
#include <optional>
#include <sstream>

#include "os/fatal.hpp"
#include "runtime/objects/object.hpp"
#include "runtime/threads/roots/root_tasks.hpp"

namespace tessera::runtime {
namespace {

/// Where a reference was found.
struct Referrer {
  const Object* object = nullptr;  ///< Null for a root.
  Address slot;
};

class Verifier {
 public:
  Verifier(const TracedHeap& heap, const MovingHeap* moving, bool (*is_in_any_heap)(Word))
      : heap_(heap),
        space_(heap.space),
        geometry_(space_.geometry),
        moving_(moving),
        is_in_any_heap_(is_in_any_heap) {}

  void run() {
    list_remembered();
    space_.for_each_region([&](RegionIndex at, const Region& region) { walk(at, region); });
    RootTasks(heap_.safepoints, heap_.roots).run_all([&](Word root) { follow({}, root); });
    heap_.pinning.for_each_pointed_at(moving_, [&](Word root) { follow({}, root); });
    for (const Generation generation : {Generation::young, Generation::old}) {
      check_pinned(generation);
      check_holes(generation);
    }
    for (const auto& chunk : heap_.references.table.chunks.all())
      chunk->for_each_slot([&](Word value) { follow({}, value); });
    // A card scan reads old objects until they are known to be dead, so their references must be as
    // good as any.
    space_.for_each_region([&](RegionIndex at, const Region& region) {
      if (!region.is_old() || moving_ != nullptr) return;
      const Address from = space_.address_of(geometry_.start(at));
      for_each_object(from, from + region.used, [&](const Object& object) {
        if (object.has_slots() && !is_known_dead(geometry_.offset(object.address)))
          follow({}, object.address.raw());
      });
    });
    while (!pending_.empty()) {
      const Object object(pending_.back());
      pending_.pop_back();
      object.for_each_slot([&](Address slot) { follow({&object, slot}, load_word(slot)); });
    }
  }

 private:
  enum class WordState : std::uint8_t { inside, starts_object, visited };
  /// A slot, and the region whose set it is in; none for the young generation.
  using Remembered = std::pair<Offset, std::optional<RegionIndex>>;

  [[noreturn]] static void fail(std::string_view invariant, std::string_view problem, Word value,
                                Referrer from = {}) {
    std::ostringstream text;
    text << "verify: " << invariant << ": 0x" << std::hex << value << ' ' << problem;
    if (from.object != nullptr) {
      text << ", in the " << from.object->type->details->name << " at 0x"
           << from.object->address.raw() << " + " << std::dec << from.slot - from.object->address;
    }
    os::fatal(text.str());
  }

  void walk(RegionIndex at, const Region& region) {
    const Interval objects = space_.objects_of(at);
    words_.resize(index(at) + 1);  // Regions come in ascending order.
    auto& words = words_[index(at)];
    words.resize(region.is_large() ? 1 : objects.bytes() / word_bytes);
    for (Offset offset = objects.begin; offset < objects.end;) {
      const Address address = space_.address_of(offset);
      const Header header = Header::of(address);
      if (!is_plausible(header)) fail("walkable", "has no valid header", address.raw());
      const Object object(address);
      if (heap_.types.has_cleared(*object.type))
        fail("loaded-types", "has a released type that was found to have no objects",
             address.raw());
      if (object.bytes > objects.end - offset ||
          (region.is_large() && object.bytes != region.used)) {
        fail("walkable", "does not end where its region does", address.raw());
      }
      if (!is_filler(header) && !header.is_dead())
        words[(offset - objects.begin) / word_bytes] = WordState::starts_object;
      if (region.kind == RegionKind::old && !is_unsettled(at)) check_starts(offset, object);
      if (region.is_young() && !region.is_large()) check_landmarks(offset, object);
      offset += object.bytes;
    }
    if (is_unsettled(at)) return;
    const Offset end = region.is_large() ? objects.begin + word_bytes : space_.extent_of(at).end;
    if (const Offset marked = space_.live_map.next_marked(objects.begin + region.mark_top, end);
        marked < end) {
      fail("clear-marks", "is marked outside a trace", space_.address_of(marked).raw());
    }
  }

  void check_starts(Offset offset, const Object& object) const {
    for (Offset card = CardTable::align_up(offset); card < offset + object.bytes;
         card += card_bytes) {
      if (space_.starts.covering(card) != offset) {
        fail("object-starts", "is not found from a card that it covers", object.address.raw());
      }
    }
  }

  void check_landmarks(Offset offset, const Object& object) const {
    if (space_.landmarks.before(offset + (object.bytes - 1), offset) != offset)
      fail("landmarks", "has a landmark inside it", object.address.raw());
  }

  /// What this pause has pinned is still where it was.
  void check_pinned(Generation generation) {
    for (const PinnedObject& object : heap_.pinning.of(generation)) {
      if (!heap_.pinning.is_fresh(generation) || !object.is_root) continue;
      const Offset offset = geometry_.offset(object.address);
      const Word value =
          (object.keeps_colour ? object.address : space_.known_address(offset)).raw();
      if (space_[geometry_.region(offset)].kind == RegionKind::free ||
          (moving_ != nullptr && moving_->locate(value) != value) ||
          space_.known_address(offset).raw() != value ||
          Object(Address(value)).bytes != object.bytes) {
        fail("pinned-in-place", "is pinned, but has moved or changed colour", value);
      }
      follow({}, value);
    }
  }

  void check_holes(Generation generation) const {
    for (const Interval hole : heap_.space.holes(generation).list()) {
      const Region& region = space_[geometry_.region(hole.begin)];
      const Address address = space_.address_of(hole.begin);
      if (region.kind != (generation == Generation::young ? RegionKind::eden : RegionKind::old) ||
          region.mark_top != 0 || !is_filler(Header::of(address)) ||
          Object(address).bytes != hole.bytes()) {
        fail("holes", "is to be allocated in, but is not free", address.raw());
      }
    }
  }

  [[nodiscard]] bool is_unsettled(RegionIndex at) const {
    return moving_ != nullptr && moving_->is_unsettled(at);
  }

  [[nodiscard]] bool is_known_dead(Offset object) const {
    if (moving_ != nullptr) return moving_->was_missed(object);
    return object < space_.trusted_from(geometry_.region(object)) &&
           !space_.live_map.is_marked(object);
  }

  void list_remembered() {
    const RememberedSets& sets = heap_.remembered;
    const auto list = [&](const SlotSet& set, std::optional<RegionIndex> target) {
      for (const auto& chunk : set.chunks()) {
        chunk->for_each([&](Offset slot, Epoch epoch) {
          if (sets.is_valid(slot, epoch)) remembered_.emplace_back(slot, target);
        });
      }
    };
    list(sets.young(), std::nullopt);
    space_.for_each_region([&](RegionIndex at, const Region& /*region*/) {
      if (sets.is_tracked(at) && !sets.is_watched(at)) list(sets.of(at), at);
    });
    std::ranges::sort(remembered_);
    for (const auto& [slot, target] : remembered_) {
      const Region& region = space_[geometry_.region(slot)];
      if (region.kind == RegionKind::free || !space_[region.head].is_old() ||
          slot >= space_.objects_of(region.head).end) {
        fail("valid-entries", "is in a remembered set, but in no old object", slot.raw());
      }
    }
  }

  void check_remembered(Referrer from, Word value) const {
    const RegionIndex source = geometry_.region(from.object->address);
    const RegionIndex target = geometry_.region(Address(value));
    const Offset slot = geometry_.offset(from.slot);
    if (!space_[source].is_old() || space_.cards().get(slot) != Card::clean) return;
    if (moving_ != nullptr &&
        (space_.swapped_cards()->get(slot) != Card::clean || moving_->is_unsettled(source)))
      return;
    if (geometry_.refers_to(value, geometry_.bits(Generation::young))) {
      if (!heap_.pinning.needs_no_card(Address(value)) &&
          !std::ranges::binary_search(remembered_, Remembered(slot, std::nullopt))) {
        fail("remembered", "is young, and was stored with no barrier", value, from);
      }
    } else if (heap_.remembered.is_watched(target)) {
      if (space_.watches_large && target != geometry_.region(slot) &&
          !std::ranges::binary_search(remembered_, Remembered(slot, std::nullopt))) {
        fail("watched", "is watched, and was stored with no record", value, from);
      }
    } else if (heap_.remembered.tracking(target) == Tracking::complete && target != source &&
               !std::ranges::binary_search(remembered_, Remembered(slot, target))) {
      fail("complete-set", "is missing from its region's remembered set", value, from);
    }
  }

  void follow(Referrer from, Word value) {
    if (!geometry_.is_reference(value)) {
      if (is_in_any_heap_(value)) fail("valid-reference", "is in another heap", value, from);
      return;
    }
    const Word stored = value;
    if (moving_ != nullptr && (value = moving_->locate(stored)) == 0)
      fail("remapped", "is stale, although marking has ended since its colour was good", stored,
           from);
    const Offset offset = geometry_.offset(Address(value));
    const RegionIndex at = geometry_.region(offset);
    const auto words =
        index(at) < words_.size() ? std::span(words_[index(at)]) : std::span<WordState>();
    const std::size_t word = (offset - geometry_.start(at)) / word_bytes;
    if (word >= words.size() || words[word] == WordState::inside) {
      fail("valid-reference", "is not an object; was it kept across a collection unrooted?", value,
           from);
    }
    if (space_.known_address(offset) != Address(value)) {
      fail("one-colour", "is not the colour that its object is known by", value, from);
    }
    if (is_known_dead(offset))
      fail("marked", "is reachable, but marking has ended without it", value, from);
    if (from.object != nullptr) check_remembered(from, stored);
    if (std::exchange(words[word], WordState::visited) != WordState::visited) {
      pending_.emplace_back(value);
    }
  }

  const TracedHeap heap_;
  const Space& space_;
  const Geometry& geometry_;
  const MovingHeap* moving_;
  bool (*is_in_any_heap_)(Word);
  os::Vector<os::Vector<WordState>> words_;  ///< By region.
  os::Vector<Address> pending_;
  os::Vector<Remembered> remembered_;  ///< Sorted.
};

}  // namespace

void verify_heap(const TracedHeap& heap, const MovingHeap* moving, bool (*is_in_any_heap)(Word)) {
  Verifier(heap, moving, is_in_any_heap).run();
}

}  // namespace tessera::runtime
