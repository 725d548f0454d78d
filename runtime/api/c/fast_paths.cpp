// The slow halves of the C API's inline paths.
#include <cstddef>

#include "runtime/api/c/boundary.hpp"

using namespace tessera;

static_assert(offsetof(tessera_mutator, top) == offsetof(barriers::ThreadBlock, top) &&
              offsetof(tessera_mutator, limit) == offsetof(barriers::ThreadBlock, limit) &&
              offsetof(tessera_mutator, locals_top) ==
                  offsetof(barriers::ThreadBlock, locals_top) &&
              offsetof(tessera_mutator, flags) == offsetof(barriers::ThreadBlock, flags));
static_assert(offsetof(tessera_mutator, reference_bits) ==
                  offsetof(barriers::ThreadBlock, reference_bits) &&
              offsetof(tessera_mutator, reference_base) ==
                  offsetof(barriers::ThreadBlock, reference_base));
static_assert(runtime::Header(runtime::TypeIndex{1}).bits() == 1U << tessera_detail_type_shift);
static_assert(offsetof(tessera_type, bytes) == offsetof(barriers::TypeKey, bytes) &&
              offsetof(tessera_type, header) == offsetof(barriers::TypeKey, header) &&
              sizeof(DynamicType) == sizeof(tessera_type) + sizeof(void*));
static_assert(tessera_detail_bad == offsetof(barriers::BarrierMasks, bad) &&
              tessera_detail_watched == offsetof(barriers::BarrierMasks, watched) &&
              tessera_detail_diverted == offsetof(barriers::BarrierMasks, diverted) &&
              tessera_detail_remembered == offsetof(barriers::BarrierMasks, remembered) &&
              tessera_detail_cards == offsetof(barriers::BarrierMasks, cards) &&
              tessera_detail_ignored == offsetof(barriers::ThreadContext, ignored));
static_assert(tessera_detail_store_fast == static_cast<int>(barriers::Path::store_fast) &&
              tessera_detail_card_mark == static_cast<int>(barriers::Path::card_mark) &&
              tessera_detail_poll_slow + 1 == barriers::path_count);
static_assert(tessera_detail_poll_distance == barriers::poll_distance &&
              tessera_detail_card_shift == barriers::card_shift && barriers::dirty_card == 1 &&
              TESSERA_IMMEDIATE == barriers::immediate_mask &&
              TESSERA_DETAIL_ONE_VIEW == barriers::single_view &&
              barriers::single_view_offset_bits == 34);

tessera_ref tessera_detail_new(tessera_mutator* m, const tessera_type* type, size_t length) {
  return c::guarded([&] {
    return abi::make_dynamic(c::block(m), c::type(type), length, barriers::Birth::either);
  });
}

tessera_ref tessera_detail_new_raw(tessera_mutator* m, const tessera_type* type) {
  return c::guarded([&] {
    c::require(type->inline_bytes != barriers::TypeKey::unregistered,
               "tessera_new_raw takes a type of at most 32,760 bytes with no tail");
    return abi::make_dynamic(c::block(m), c::type(type), 0, barriers::Birth::young);
  });
}

tessera_ref tessera_detail_heal(tessera_slot* slot, tessera_ref value) {
  return barriers::heal(&slot->word, value);
}

tessera_ref tessera_detail_coloured(const void* header) {
  const os::InLibrary inside;
  return barriers::coloured_slot(static_cast<const barriers::Word*>(header));
}

void tessera_detail_poll(tessera_mutator* m, bool trapped) {
  trapped ? barriers::poll_trapped(c::block(m)) : barriers::poll_slow(c::block(m));
}

void tessera_detail_before_store(tessera_slot* slot, tessera_ref value) {
  barriers::on_store<barriers::SlotKind::tagged>(&slot->word, value);
}

tessera_ref tessera_exchange(tessera_slot* slot, tessera_ref value) {
  const os::InLibrary inside;
  return c::Raw::word(reinterpret_cast<AtomicField<Value>*>(slot)->exchange(c::value(value)));
}

bool tessera_compare_exchange(tessera_slot* slot, tessera_ref* expected, tessera_ref desired) {
  Ref<Value> seen = c::value(*expected);
  const bool exchanged =
      reinterpret_cast<AtomicField<Value>*>(slot)->compare_exchange(seen, c::value(desired));
  *expected = c::Raw::word(seen);
  return exchanged;
}
