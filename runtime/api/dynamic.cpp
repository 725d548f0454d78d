// The slow paths behind types that are described at run time, and root callbacks.
#include <cstring>
#include <stdexcept>
#include <string>

#include "os/host_state.hpp"
#include "os/in_library.hpp"
#include "runtime/api/running.hpp"
#include "runtime/api/type_numbers.hpp"
#include "runtime/objects/types.hpp"
#include "runtime/objects/unloading.hpp"
#include "tessera/barriers/fast_paths.hpp"
#include "tessera/detail/dynamic_abi.hpp"

namespace tessera::runtime {
namespace {

void check_layout(const Layout& layout) {
  const auto require = [&](bool holds, std::string_view problem) {
    if (!holds)
      throw std::invalid_argument("tessera: type " + std::string(layout.name) + ": " +
                                  std::string(problem));
  };
  const auto lie_within = [](std::span<const std::size_t> slots, std::size_t begin,
                             std::size_t end) {
    return std::ranges::all_of(slots, [&](std::size_t slot) {
      return slot % word_bytes == 0 && slot >= begin && slot < end && end - slot >= word_bytes;
    });
  };
  const bool has_tail = layout.element_bytes != 0;
  // Collectors count on two words for each object.
  require(has_tail || layout.bytes != 0, "its size is zero");
  require(layout.bytes < 4 * gib && layout.element_bytes < 4 * gib,
          "its fixed part and its elements must be smaller than 4 GiB");
  require(!has_tail || (layout.bytes != 0 && layout.bytes % word_bytes == 0),
          "with a tail, its fixed part is a multiple of 8 bytes that begins with the length");
  require(lie_within(layout.slots, has_tail ? word_bytes : 0, layout.bytes),
          "a slot is not an aligned word of its fixed part, or is the length");
  require(lie_within(layout.element_slots, 0, layout.element_bytes) &&
              (layout.element_slots.empty() || layout.element_bytes % word_bytes == 0),
          "a slot is not an aligned word of each element");
  require((layout.slot_names.empty() || layout.slot_names.size() == layout.slots.size()) &&
              (layout.element_slot_names.empty() ||
               layout.element_slot_names.size() == layout.element_slots.size()),
          "it does not have a name for each slot");
  if (layout.base == nullptr) return;

  const Type& base = type_of(Header(layout.base->key().header));
  const auto is_in_base = [&](std::size_t slot) { return slot + word_bytes < base.fixed_bytes; };
  const auto is_base_slot = [&](std::size_t slot) {
    return std::ranges::binary_search(base.details->slots, slot + word_bytes);
  };
  require(base.element_bytes == 0 &&
              base.fixed_bytes <= word_bytes + barriers::round_to_words(layout.bytes),
          "its base has a tail, or is larger than it");
  require(
      std::ranges::all_of(
          layout.slots, [&](std::size_t slot) { return is_in_base(slot) == is_base_slot(slot); }) &&
          std::ranges::all_of(base.details->slots,
                              [&](std::size_t slot) {
                                return std::ranges::count(layout.slots, slot - word_bytes) != 0;
                              }),
      "it does not begin with the slots of its base");
}

std::vector<abi::FieldName> names_of_slots(std::span<const std::size_t> slots,
                                           std::span<const std::string> names) {
  std::vector<abi::FieldName> fields;
  for (std::size_t i = 0; i < names.size(); ++i) fields.push_back({slots[i], word_bytes, names[i]});
  return fields;
}

std::vector<std::string> copy_of(std::span<const std::string_view> names) {
  return {names.begin(), names.end()};
}

}  // namespace
}  // namespace tessera::runtime

namespace tessera::inline v1 {

using namespace runtime;

const DynamicType& DynamicType::define(const Layout& layout) {
  const os::HostState host;
  check_layout(layout);
  // Everything is copied first, since it may lie in objects that are about to move.
  const std::string name(layout.name);
  const std::size_t element_bytes = layout.element_bytes;
  const std::vector<std::size_t> element_slots(layout.element_slots.begin(),
                                               layout.element_slots.end());
  const std::vector<std::string> slot_names = copy_of(layout.slot_names);
  const std::vector<std::string> element_slot_names = copy_of(layout.element_slot_names);
  // The runtime counts the length as part of the header.
  const std::size_t length = element_bytes != 0 ? word_bytes : 0;
  std::vector<std::size_t> slots(layout.slots.begin(), layout.slots.end());
  for (std::size_t& slot : slots) slot -= length;

  void* const memory = os::allocate_metadata(sizeof(DynamicType), alignof(DynamicType));
  std::unique_ptr<void, void (*)(void*)> owner(memory, os::free_metadata);
  DynamicType& type = *new (memory) DynamicType;
  type.data_ = layout.data;
  add_dynamic_type(type.key_, {name, layout.bytes - length, slots, element_bytes, element_slots,
                               layout.base != nullptr ? &layout.base->key() : nullptr, &type,
                               names_of_slots(layout.slots, slot_names),
                               names_of_slots(element_slots, element_slot_names)});
  type.element_bytes_ = element_bytes;
  if (const std::size_t fixed = type.key_.bytes; fixed <= barriers::always_young_bytes) {
    if (length == 0) type.inline_bytes_ = fixed;
    if (length != 0)
      type.inline_lengths_ = (barriers::always_young_bytes - fixed) / element_bytes + 1;
  }
  return *static_cast<const DynamicType*>(owner.release());
}

void DynamicType::release(void (*on_unload)(void* data)) const noexcept {
  const os::HostState host;
  release_type(*this, on_unload);
}

std::size_t DynamicType::count() noexcept {
  const std::uint64_t unloaded = type_totals.unloaded;
  return type_totals.defined - unloaded;
}

barriers::Word abi::make_dynamic(ThreadBlock& block, const DynamicType& type, std::size_t length,
                                 barriers::Birth birth) {
  const runtime::Type& layout = type_of(Header(type.key().header));
  if (length != 0 && layout.element_bytes == 0) {
    throw std::invalid_argument("tessera: type " + std::string(layout.details->name) +
                                " has no tail to give a length");
  }
  const os::InLibrary inside;
  ++running_thread(block).calls;
  constexpr std::size_t small = barriers::always_young_bytes;
  const std::size_t tail =
      barriers::round_to_words(std::min(length, small + 1) * layout.element_bytes);
  const bool is_small = layout.fixed_bytes + tail <= small;
  const auto clear = [&](Word object) {
    Word* const body = memory_at(Address(object) + word_bytes);
    std::memset(body, 0, layout.fixed_bytes + tail - word_bytes);
    if (layout.element_bytes != 0) *body = length;
  };
  Word object = 0;
  if (!is_small || !barriers::try_allocate(block, type.key(), tail, object)) {
    if (birth == barriers::Birth::either &&
        (object = barriers::allocate_old(block, type.key(), length)) != 0) {
      if (layout.shape == Shape::no_slots) clear(object);  // Any other is zeroed already.
      barriers::finish_old(block);
      return object;
    }
    const TypeInUse kept(&MutatorThread::of(block), &layout);
    object = barriers::allocate_slow(block, type.key(), length, {}, birth);
    if (object == 0) throw_out_of_memory(block, type.key(), length);
  }
  if (is_small) clear(object);
  return object;
}

bool abi::has_type(Word value, const TypeKey& key) noexcept {
  if (key.bytes == TypeKey::unregistered ||
      !Runtime::of(running_thread()).space.geometry.is_reference(value))
    return false;
  const TypeIndex wanted = Header(key.header).type();
  if (Header::of(Address(value)).type() == wanted) return true;
  const os::InLibrary inside;  // Or the object might die, and its type go, during the search.
  TypeIndex type = Header::of(Address(value)).type();
  while (type != wanted && type != TypeIndex{}) type = type_of(Header(type)).details->base;
  return type == wanted;
}

const DynamicType* abi::dynamic_type_of(Word value) noexcept {
  const os::InLibrary inside;
  if (!Runtime::of(running_thread()).space.geometry.is_reference(value)) return nullptr;
  return type_of(Header::of(Address(value))).details->dynamic;
}

void abi::add_root_callback(ThreadBlock& block, ListRoots list, void* data) {
  const os::InLibrary inside;
  const os::MayFail may_fail;
  running_thread(block).root_callbacks.emplace_back(list, data);
}

void abi::remove_root_callback(ThreadBlock& block, ListRoots list, void* data) noexcept {
  const os::InLibrary inside;
  auto& callbacks = own_thread(block).root_callbacks;
  const auto found = std::ranges::find(callbacks, std::pair(list, data));
  if (found == callbacks.end())
    os::fatal("a root callback was removed that its thread does not have");
  callbacks.erase(found);
}

}  // namespace tessera::inline v1
