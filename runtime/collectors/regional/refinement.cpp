#include "runtime/collectors/regional/refinement.hpp"

namespace tessera::runtime {
namespace {

/// A pause waits for at most one piece to be refined.
constexpr std::size_t piece_bytes = 512 * kib;

}  // namespace

Refinement::Refinement(const HeapParts& heap, Pretenurer& pretenurer, std::size_t most_threads)
    : heap_(heap),
      space_(heap.space),
      pretenurer_(pretenurer),
      pool_("tessera-refine", most_threads, WorkerPool::Sizing::always_all),
      thread_(
          "tessera-refine", [this] { return sweep(); }, BackgroundThread::Start::late) {
  pool_.observe(heap.events.work_observer("refine cards"));
  space_.add_card_table();
}

void Refinement::request(std::size_t threads, std::size_t progress) {
  // Without the thread, the cards are left to the next pause.
  if (!thread_.try_start() || requested_.exchange(true)) return;
  threads_ = std::min(threads, pool_.limit());
  requested_at_ = progress;
  thread_.wake();
}

bool Refinement::sweep() {
  const PhaseScope counted(heap_.events, "refine cards");
  std::optional<Suspension::Member> member;
  {
    const Safepoints::Turn turn = heap_.safepoints.take_turn();
    if (!requested_) return false;  // A pause came first.
    pretenurer_.suspend(turn);
    space_.swap_cards();
    heap_.safepoints.set_masks(turn, space_.barrier_masks());
    list_pieces();
    sweeping_ = true;
    member.emplace(heap_.suspension);
  }
  pool_.run(threads_, [&](WorkerId /*worker*/) { refine_pieces(); });
  if (pieces_.is_claimed()) {
    sweeping_ = false;
    pretenurer_.resume();
    swept_until_ = std::max(swept_until_.load(), requested_at_.load());
    requested_ = false;
    ++ends_;
    ended_.notify_all();
  }
  return false;
}

/// Mutators may be bringing large objects into use meanwhile, so this reads only regions' kinds.
void Refinement::list_pieces() {
  const Geometry& geometry = space_.geometry;
  const std::size_t step = std::min(piece_bytes, geometry.region_bytes());
  pieces_.clear();
  space_.for_each_index([&](RegionIndex at) {
    if (space_[at].kind < RegionKind::old) return;
    for (Offset piece = geometry.start(at); piece < geometry.start(at + 1); piece += step) {
      pieces_.add({piece, piece + step});
    }
  });
}

void Refinement::refine_pieces() {
  const os::Instant start = os::Clock::now();
  const CardTable& table = *space_.swapped_cards();
  const Word young = space_.geometry.bit(space_.colours.young);
  const Word old = space_.geometry.bit(space_.colours.old);
  RememberedSets::Writer writer(heap_.remembered);
  std::size_t slots = 0;
  const auto refine = [&](Address slot) __attribute__((always_inline)) {
    const Word value = load_word(slot);
    if (space_.geometry.refers_to(value, young)) {
      writer.add_young(slot);
      ++slots;
    } else if (space_.geometry.refers_to(value, old)) {
      writer.add_if_tracked(slot, value);
    }
  };

  std::size_t cards = 0;
  os::CoreSharing sharing;
  for (const Interval* piece = nullptr;
       !heap_.suspension.is_requested() && (piece = pieces_.claim()) != nullptr;) {
    // A card here was dirtied before the swap, so its region was set up before the swap too.
    const Offset first = table.next_marked(piece->begin, piece->end);
    if (first >= piece->end) continue;
    const RegionIndex head = space_[space_.geometry.region(first)].head;
    const Interval objects = space_.objects_of(head);
    const CardTask task{{first, std::min(piece->end, objects.end)},
                        space_[head].is_large() ? std::optional(objects.begin) : std::nullopt};
    cards += take_marked_cards(space_, table, task,
                               [&](Interval run) { scan_cards(space_, task, run, refine); });
    if (!heap_.suspension.is_requested()) sharing.offer_core();
  }
  cards_ += cards;
  slots_ += slots;
  time_ += (os::Clock::now() - start).count();
}

void Refinement::interrupt() {
  requested_ = false;
  ++ends_;
  ended_.notify_all();
  if (!std::exchange(sweeping_, false)) return;
  const CardTable& table = *space_.swapped_cards();
  const std::size_t bytes = table.bytes_for(pieces_.size() * piece_bytes);
  heap_.gang.run(heap_.gang.merited(rough_trace_time(bytes / 4)), [&](WorkerId /*worker*/) {
    while (const Interval* piece = pieces_.claim()) {
      for (Offset card = piece->begin; (card = table.next_marked(card, piece->end)) < piece->end;
           card += card_bytes) {
        table.set(card, Card::clean);
        space_.cards().set(card, Card::dirty);
      }
    }
  });
}

Refinement::Totals Refinement::restart() {
  swept_until_ = 0;
  return {cards_.exchange(0), slots_.exchange(0), os::Duration(time_.exchange(0))};
}

}  // namespace tessera::runtime
