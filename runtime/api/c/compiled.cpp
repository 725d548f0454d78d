// The contract with generated code, and its registration.
#include "tessera/compiled.h"

#include <bit>

#include "os/in_library.hpp"
#include "os/processor.hpp"
#include "runtime/api/c/boundary.hpp"
#include "runtime/api/snapshot_barrier.hpp"
#include "runtime/threads/compiled/stubs.hpp"

namespace tessera::c {
namespace {

using runtime::StackMap;

constexpr unsigned stack_pointer = 1U << 4;

StackMap checked_copy(const tessera_stack_map& given, std::size_t code_bytes) {
  require(given.offset != 0 && given.offset <= code_bytes,
          "a stack map's offset is outside its code");
  require(((given.registers | given.saved) & stack_pointer) == 0,
          "a stack map lists the stack pointer");
  require((given.slots != nullptr || given.slot_count == 0) &&
              (given.saved_at != nullptr || given.saved == 0),
          "a stack map counts places that it does not list");
  StackMap map{given.offset,
               given.frame_bytes,
               given.registers,
               {given.slots, given.slots + given.slot_count},
               {}};
  os::Vector<std::uint32_t> places = map.slots;
  for (unsigned left = given.saved; left != 0; left &= left - 1) {
    places.push_back(given.saved_at[map.saved.size()]);
    map.saved.push_back({static_cast<std::uint8_t>(std::countr_zero(left)), places.back()});
  }
  std::ranges::sort(places);
  const auto is_word = [](std::uint32_t place) { return place % barriers::word_bytes == 0; };
  require(is_word(map.frame_bytes) && std::ranges::all_of(places, is_word) &&
              (places.empty() || places.back() < map.frame_bytes),
          "a stack map has a place that is not an aligned word of its frame");
  require(std::ranges::adjacent_find(places) == places.end(), "a stack map lists a place twice");
  return map;
}

/// Generated code has a type's size built in, so it would not see that the type is pretenured.
tessera_ref allocate_young(tessera_mutator* m, const tessera_type* of, std::size_t length) {
  return guarded(
      [&] { return abi::make_dynamic(block(m), type(of), length, barriers::Birth::young); });
}

}  // namespace
}  // namespace tessera::c

using namespace tessera;

tessera_status tessera_get_contract(const tessera_heap* heap, uint32_t version,
                                    tessera_contract* contract) {
  return c::guarded([&] {
    c::require(heap != nullptr, "the heap is null");
    c::require(version == TESSERA_CONTRACT_VERSION,
               "this library has only version 1 of the contract for compiled code");
    c::require(!barriers::single_view, "generated code cannot run under ThreadSanitizer");
    c::require(os::has_avx(), "generated code needs a processor with AVX");
    const Options& options = reinterpret_cast<const Heap*>(heap)->options();
    const CollectorKind collector = options.collector;
    const auto context = static_cast<int32_t>(tessera_detail_context());
    *contract = {.top = offsetof(tessera_mutator, top),
                 .limit = offsetof(tessera_mutator, limit),
                 .flags = offsetof(tessera_mutator, flags),
                 .polling_page = tessera_detail_poll_distance,
                 .bad = context + tessera_detail_bad,
                 .watched = context + tessera_detail_watched,
                 .diverted = context + tessera_detail_diverted,
                 .remembered = context + tessera_detail_remembered,
                 .cards = context + tessera_detail_cards,
                 .data = barriers::word_bytes,
                 .card_shift = barriers::card_shift,
                 .dirty_card = barriers::dirty_card,
                 .needs_load = collector == CollectorKind::concurrent ||
                               options.barrier == Barrier::scan_flipping,
                 .needs_card = collector != CollectorKind::none && options.barrier == Barrier::code,
                 .needs_diverted = collector == CollectorKind::concurrent ||
                                   collector == CollectorKind::regional ||
                                   options.preempt != os::Duration::zero(),
                 .heal = tessera_detail_heal,
                 .before_store = tessera_detail_before_store,
                 .call = tessera_call_stub,
                 .allocate = c::allocate_young,
                 .poll = [](tessera_mutator* m) { barriers::poll_slow(c::block(m)); }};
    if (!contract->needs_diverted)
      runtime::Runtime::of(*reinterpret_cast<const Heap*>(heap))
          .collector->standstill.do_without_barrier();
  });
}

bool tessera_get_shape(const tessera_type* type, size_t* bytes, uint64_t* header) {
  *bytes = c::type(type).key().bytes & ~barriers::TypeKey::pretenured;
  *header = type->header;
  return type->inline_bytes == *bytes;
}

tessera_status tessera_add_code(tessera_mutator* m, const tessera_code* code) {
  const os::InLibrary inside;
  return c::guarded([&] {
    const os::MayFail may_fail;
    runtime::Runtime& runtime = runtime::Runtime::of(c::thread(m));
    c::require(code != nullptr && code->start != nullptr && code->bytes != 0, "the code is empty");
    c::require((code->maps != nullptr || code->map_count == 0) &&
                   (code->references != nullptr || code->reference_count == 0),
               "the code counts stack maps or references that it does not list");
    runtime::CompiledCode copy{code->bytes, {}, {}};
    for (const tessera_stack_map& map : std::span(code->maps, code->map_count))
      copy.maps.push_back(c::checked_copy(map, code->bytes));
    std::ranges::sort(copy.maps, {}, &c::StackMap::offset);
    c::require(std::ranges::adjacent_find(copy.maps, {}, &c::StackMap::offset) == copy.maps.end(),
               "two stack maps have one offset");
    for (tessera_slot* slot : std::span(code->references, code->reference_count)) {
      c::require(
          slot != nullptr && reinterpret_cast<barriers::Word>(slot) % barriers::word_bytes == 0,
          "an embedded reference is not an aligned word");
      copy.references.push_back(&slot->word);
    }

    const os::Vector<barriers::Word*> references = copy.references;
    c::require(runtime.roots.embedded.add(references), "an embedded reference is registered twice");
    try {
      c::require(
          runtime.roots.code.add(reinterpret_cast<barriers::Word>(code->start), std::move(copy)),
          "the code overlaps code that is registered already");
    } catch (...) {
      runtime.roots.embedded.remove(references);
      throw;
    }
  });
}

tessera_status tessera_remove_code(tessera_mutator* m, const void* start) {
  const os::InLibrary inside;
  return c::guarded([&] {
    runtime::MutatorThread& thread = c::thread(m);
    const auto references =
        runtime::Runtime::of(thread).roots.code.remove(reinterpret_cast<barriers::Word>(start));
    if (!references) throw std::invalid_argument("tessera: no registered code starts there");
    for (const barriers::Word* slot : *references)
      runtime::keep_for_snapshot(thread, runtime::RootTable::load(slot));
    runtime::Runtime::of(thread).roots.embedded.remove(*references);
  });
}
