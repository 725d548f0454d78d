#include "runtime/collectors/concurrent/marking.hpp"

#include "runtime/trace/remembered/card_scanner.hpp"

namespace tessera::runtime::concurrent {
namespace {

constexpr std::size_t root_chunks_per_task = 8;  ///< Some hundreds of roots: a short task.
/// How much is scanned between two questions of whether to go on.
constexpr std::size_t card_stride = 8 * kib;
constexpr std::size_t card_range_bytes = 4 * mib;  ///< A task, so that threads share the table.

}  // namespace

/// Reads slots for a marking: heals the references that concern it, and passes on its seeds.
class Marking::Finder {
 public:
  Finder(Marking& marking, Generation generation, CopyBuffers& buffers)
      : geometry_(marking.space_.geometry),
        relocator_(marking.relocator_),
        buffers_(buffers),
        seed_(marking.old_, marking.snapshot(Generation::old)) {
    const Space& space = marking.space_;
    const Geometry& geometry = space.geometry;
    good_ = geometry.bit(space.colours.young) | geometry.bit(space.colours.old);
    seeds_ = generation == Generation::young && marking.seeds_old_;
    // At the old snapshot a stale young reference may be one to an object that has been promoted.
    const Word healed = marking.seeds_old_ ? geometry.colour_mask() : geometry.bits(generation);
    special_ = (healed & ~good_) | (seeds_ ? geometry.bits(Generation::old) : 0);
  }

  [[gnu::always_inline]] Word load(Word* slot) {
    const Word value = __atomic_load_n(slot, __ATOMIC_RELAXED);
    return geometry_.refers_to(value, special_) ? resolve(slot, value) : value;
  }

  /// For the slots of old objects, which may be dead. The old marking traces those that are not.
  void stop_seeding() { seeds_ = false; }

  /// For Marker.
  struct Scope : BelowMarkTop {
    [[gnu::always_inline]] [[nodiscard]] Word load(Address slot) const {
      return finder->load(memory_at(slot));
    }
    static void on_marked(Offset /*offset*/, const Object& /*object*/) {}
    void on_reached(numa::Node node) const { finder->reacher = node; }
    Finder* finder;
  };

  numa::Node reacher{};  ///< Of the slots that are being read.

 private:
  [[gnu::noinline]] Word resolve(Word* slot, Word value) {
    if ((value & good_) == 0) value = relocator_.heal(slot, value, buffers_);
    if (seeds_) seed_(value, reacher);
    return value;
  }

  const Geometry& geometry_;
  Relocator& relocator_;
  CopyBuffers& buffers_;
  MarkPackets::Gatherer seed_;
  Word good_;
  Word special_;
  bool seeds_;
};

Marking::Marking(const HeapParts& heap, Relocator& relocator, std::size_t most_threads)
    : heap_(heap),
      space_(heap.space),
      relocator_(relocator),
      young_(space_, heap.suspension.changed, most_threads),
      old_(space_, heap.suspension.changed, most_threads),
      roots_(heap.suspension.changed, space_.topology),
      cards_(heap.suspension.changed, space_.topology) {
  space_.add_card_table();
}

void Marking::start(bool major, bool thaws, const MovingHeap& moving) {
  scans_all_cards_ = false;
  for (const Generation generation : {Generation::young, Generation::old}) {
    if (generation == Generation::old && !major) continue;
    // Only now can an object that is off colour take the present one: this marking heals the rest.
    if (!space_.off_colour[index(generation)].empty()) relocator_.expect_stale(generation);
    scans_all_cards_ |= heap_.pinning.find(generation, {.cemented = !thaws}, &moving);
    active_[index(generation)] = true;
    regions_[index(generation)].clear();
    relocator_.on_mark_start(generation);
    using Scope = ReferenceProcessor::Scope;
    heap_.references.begin(generation == Generation::old ? Scope::old : Scope::young);
  }
  seeds_old_ = major;
  space_.swap_cards();
  heap_.roots.begin_scan();
  young_roots_ = heap_.roots.chunks.take_young();
  root_chunks_ = major ? heap_.roots.chunks.size() : young_roots_.size();
  old_at_start_.clear();
  space_.for_each_region([&](RegionIndex at, Region& region) {
    const bool is_old = region.is_old();
    if (is_old) old_at_start_.push_back({at, space_.objects_of(at), region.is_large()});
    if (is_old && !major) return;
    region.mark_top.store(region.used,
                          std::memory_order_relaxed);  // The end of the pause publishes it.
    regions_[index(is_old ? Generation::old : Generation::young)].push_back(at);
  });
  for (const CardRange& whole : old_at_start_) {
    if (scans_all_cards_) space_.swapped_cards()->dirty(whole.left);
  }
}

void Marking::post() {
  for (const Generation generation : {Generation::young, Generation::old}) {
    if (generation == Generation::old && !seeds_old_) continue;
    MarkPackets::Gatherer gather(packets(generation), snapshot(generation));
    for (const PinnedObject& object : heap_.pinning.of(generation)) {
      if (object.is_root) gather(object.address.raw(), heap_.pinning.reacher_of(object));
    }
  }
  for (const CardRange& whole : old_at_start_) {
    for (Offset at = whole.left.begin; at < whole.left.end; at += card_range_bytes) {
      cards_.add(
          space_.node_of(at),
          {whole.head, {at, std::min(whole.left.end, at + card_range_bytes)}, whole.is_large});
    }
  }
  if (heap_.roots.embedded.size() != 0) roots_.add(numa::Node{}, {});
  for (std::size_t first = 0; first < root_chunks_; first += root_chunks_per_task) {
    roots_.add(node_of(root_chunk(first)),
               {first, std::min(root_chunks_, first + root_chunks_per_task)});
  }
}

void Marking::end(Generation generation) {
  active_[index(generation)] = false;
  if (generation == Generation::young) seeds_old_ = false;
  relocator_.on_mark_end(generation);
  heap_.pinning.drop_if(generation, [&](Word object) {
    return snapshot(generation).misses(object, space_.live_map);
  });
}

void Marking::take_locals(MutatorThread& thread) {
  relocator_.heal_locals(thread);
  const numa::Node node = space_.topology.node_of(thread.cpu);
  os::Vector<Word> foreign;
  heap_.roots.for_each_foreign(thread, [&](Word& root) { foreign.push_back(root); });
  for (const std::span<Word> roots : {thread.locals(), std::span(foreign)}) {
    young_.add_unmarked(roots, snapshot(Generation::young), node);
    if (seeds_old_) old_.add_unmarked(roots, snapshot(Generation::old), node);
  }
}

void Marking::keep_alive(std::span<Word> values) {
  // A generation that is marking has finished moving, so this only looks up.
  const Word good =
      space_.geometry.bit(space_.colours.young) | space_.geometry.bit(space_.colours.old);
  CopyBuffers unused;
  for (Word& value : values) {
    if ((value & good) == 0 && space_.geometry.is_reference(value))
      value = relocator_.resolve(value, unused);
  }
  for (const Generation generation : {Generation::young, Generation::old}) {
    if (is_active(generation)) packets(generation).add_unmarked(values, snapshot(generation));
  }
}

void Marking::scan_roots(RootRange range, CopyBuffers& buffers) {
  Finder finder(*this, Generation::young, buffers);
  MarkPackets::Gatherer gather(young_, snapshot(Generation::young));
  const auto scan = [&](Word& root) {
    const Word value = finder.load(&root);
    gather(value, finder.reacher);
    return space_.geometry.refers_to(value, space_.geometry.bits(Generation::young));
  };
  if (range.first == range.end) {
    EmbeddedRoots& embedded = heap_.roots.embedded;
    seeds_old_ ? embedded.for_each(scan) : embedded.for_each_young(scan);
  }
  for (; range.first < range.end; ++range.first) {
    RootChunk& chunk = root_chunk(range.first);
    finder.reacher = node_of(chunk);
    bool has_young = false;
    chunk.for_each_root([&](Word& root) { has_young |= scan(root); });
    if (has_young) heap_.roots.chunks.note_young(chunk);
  }
}

RootChunk& Marking::root_chunk(std::size_t number) const {
  return seeds_old_ ? heap_.roots.chunks[number] : *young_roots_[number];
}

void Marking::scan_cards(CardRange range, CopyBuffers& buffers, GoOn go_on) {
  const CardTable& table = *space_.swapped_cards();
  const Word young = space_.geometry.bits(Generation::young);
  Finder finder(*this, Generation::young, buffers);
  MarkPackets::Gatherer gather(young_, snapshot(Generation::young));
  finder.reacher = space_[range.head].owner;
  finder.stop_seeding();
  const auto visit = [&](Address slot) __attribute__((always_inline)) {
    // The object may be dead, and then its old references can be anything.
    if (!space_.geometry.refers_to(load_word(slot), young)) return;
    const Word value = finder.load(memory_at(slot));
    if (!space_.geometry.refers_to(value, young)) return;
    if (!heap_.pinning.cements(value))
      space_.cards().set(space_.geometry.offset(slot), Card::dirty);
    gather(value, finder.reacher);
  };

  for (Interval& left = range.left; left.begin < left.end;) {
    const bool emptying = relocator_.is_emptying(Generation::old, range.head);
    if (!emptying && (left.begin = table.next_marked(left.begin, left.end)) >= left.end) return;
    const Interval part{left.begin, std::min(left.end, left.begin + card_stride)};
    if (!emptying) {
      const CardTask task{
          part, range.is_large ? std::optional(space_.geometry.start(range.head)) : std::nullopt};
      take_marked_cards(space_, table, task,
                        [&](Interval run) { runtime::scan_cards(space_, task, run, visit); });
    } else if (!relocator_.move_carded(range.head, part, buffers)) {
      continue;
    }
    left.begin = part.end;
    if (left.begin < left.end && !go_on()) return cards_.add(space_.node_of(left.begin), range);
  }
}

void Marking::work(Generation generation, CopyBuffers& buffers, GoOn go_on) {
  if (generation == Generation::young) {
    roots_.work(go_on, WhenIdle::leave, [&](RootRange range) { scan_roots(range, buffers); });
    cards_.work(go_on, WhenIdle::leave,
                [&](CardRange range) { scan_cards(range, buffers, go_on); });
  }
  Finder finder(*this, generation, buffers);
  do {
    if (references(generation).has_work()) process_references(generation, buffers, go_on);
    packets(generation).mark(Finder::Scope{snapshot(generation), &finder}, go_on, WhenIdle::leave);
  } while (references(generation).has_work() && go_on());
}

ReferenceProcessor& Marking::references(Generation generation) const {
  return heap_.references.of(generation);
}

/// Unlike a Finder it seeds nothing: the old marking judges an entry's old references for itself.
void Marking::process_references(Generation generation, CopyBuffers& buffers, GoOn go_on) {
  const BelowMarkTop covered = snapshot(generation);
  const Word stale = covered.colours & ~space_.geometry.bit(space_.colours.of(generation));
  MarkPackets::Gatherer gather(packets(generation), covered);
  const auto heal = [&](Word& slot) {
    const Word value = RootTable::load(&slot);
    return space_.geometry.refers_to(value, stale) ? relocator_.heal(&slot, value, buffers) : value;
  };
  references(generation)
      .work_while({[&](Word value) { return !covered.misses(value, space_.live_map); },
                   [&](Word& slot) { gather(heal(slot)); }, false, heal},
                  go_on);
}

bool Marking::has_work(Generation generation) const {
  if (references(generation).has_work()) return true;
  if (generation == Generation::old) return old_.has_packets();
  return roots_.has_tasks() || cards_.has_tasks() || young_.has_packets();
}

bool Marking::has_run_dry(Generation generation) const {
  if (references(generation).has_work()) return false;
  if (generation == Generation::old) return !seeds_old_ && old_.has_run_dry();
  return roots_.is_finished() && cards_.is_finished() && young_.has_run_dry();
}

}  // namespace tessera::runtime::concurrent
