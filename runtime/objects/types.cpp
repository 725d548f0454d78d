#include "runtime/objects/types.hpp"

#include <algorithm>
#include <limits>
#include <set>
#include <stdexcept>
#include <utility>

#include "os/error.hpp"
#include "os/leak_checker.hpp"
#include "os/mapping.hpp"
#include "os/metadata.hpp"
#include "os/process.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {

constinit Type* type_table = nullptr;

namespace {

constinit std::atomic<std::size_t> type_count{static_cast<std::size_t>(array_filler) + 1};
/// Of the entries below `type_count`, how many are unused, and the first of their list.
constinit std::atomic<std::size_t> unused_count{0};
constinit std::size_t first_unused = 0;

/// Copies into memory that lasts as long as the type: the module that described it may be unloaded.
template <class T>
std::span<T> keep(std::span<const T> values) {
  const std::span kept(os::MetadataAllocator<T>().allocate(values.size()), values.size());
  std::ranges::copy(values, kept.begin());
  return kept;
}

void discard(const void* kept) { os::free_metadata(const_cast<void*>(kept)); }

/// A slot that was listed twice must still be visited once.
std::span<const std::size_t> keep_slots(std::span<const std::size_t> slots, std::size_t shift) {
  const std::span kept = keep(slots);
  for (std::size_t& slot : kept) slot += shift;
  std::ranges::sort(kept);
  return {kept.begin(), std::unique(kept.begin(), kept.end())};
}

std::string_view keep_name(std::string_view name) {
  const std::span<char> kept = keep<char>(name);
  return {kept.data(), kept.size()};
}

/// In one block, with their text after them.
std::span<const abi::FieldName> keep_field_names(std::span<const abi::FieldName> fields) {
  if (fields.empty()) return {};
  std::size_t bytes = fields.size_bytes();
  for (const abi::FieldName& field : fields) bytes += field.name.size();
  auto* const kept =
      static_cast<abi::FieldName*>(os::allocate_metadata(bytes, alignof(abi::FieldName)));
  char* text = reinterpret_cast<char*>(kept + fields.size());
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const auto& [offset, size, name] = fields[i];
    new (kept + i) abi::FieldName{offset, size, {text, name.size()}};
    text += name.copy(text, name.size());
  }
  return {kept, fields.size()};
}

Shape shape_of(const TypeDetails& details, std::size_t element_bytes) {
  if (!details.element_slots.empty()) {
    const bool only_references = details.element_slots.size() * word_bytes == element_bytes;
    return only_references && details.slots.empty() ? Shape::reference_array : Shape::general;
  }
  if (details.slots.empty()) return Shape::no_slots;
  return details.slots.back() < 64 * word_bytes ? Shape::near_slots : Shape::general;
}

Type make_type(const abi::TypeDescription& description) {
  if (description.element_bytes > std::numeric_limits<std::uint32_t>::max()) {
    throw std::length_error("tessera: an array element must be smaller than 4 GiB");
  }
  const std::size_t prefix = description.element_bytes != 0 ? 2 * word_bytes : word_bytes;
  const TypeDetails details{
      keep_name(description.name),
      keep_slots(description.slots, prefix),
      keep_slots(description.element_slots, 0),
      description.base != nullptr ? Header(description.base->header).type() : TypeIndex{},
      description.dynamic,
      keep_field_names(description.field_names),
      keep_field_names(description.element_field_names)};
  Type type{prefix + barriers::round_to_words(description.bytes),
            static_cast<std::uint32_t>(description.element_bytes),
            shape_of(details, description.element_bytes),
            false,
            0,
            keep<TypeDetails>({&details, 1}).data()};
  if (type.shape == Shape::near_slots) {
    for (const std::size_t slot : details.slots) type.near_slots |= Word{1} << slot / word_bytes;
  }
  return type;
}

void open_page_of(const Type& entry) {
  if (!os::protect({reinterpret_cast<Word>(&entry), os::page_bytes}, os::Access::read_write))
    os::throw_error("tessera: growing the table of types (see ulimit -d and vm.max_map_count)");
}

void make_type_table(const os::ProcessLock& /*lock*/) {
  if (type_table != nullptr) return;
  os::Mapping memory(max_types * sizeof(Type), os::Access::none);
  auto* const table = static_cast<Type*>(memory.range().data());
  open_page_of(table[0]);
  static constexpr TypeDetails filler{"filler", {}, {}};
  table[static_cast<std::size_t>(word_filler)] = {word_bytes, 0, Shape::no_slots,
                                                  false,      0, &filler};
  table[static_cast<std::size_t>(array_filler)] = {2 * word_bytes, 1, Shape::no_slots,
                                                   false,          0, &filler};
  os::show_to_leak_checker(memory.range());
  memory.release();
  type_table = table;
}

}  // namespace

void register_fillers() {
  os::watch_forks(nullptr);
  make_type_table(os::ProcessLock());
}

bool add_type(barriers::TypeKey& key, const abi::TypeDescription& description) {
  os::watch_forks(nullptr);  // No heap may have done so yet.
  const os::ProcessLock lock;
  if (key.bytes != barriers::TypeKey::unregistered) return true;
  const bool reuses = unused_count != 0;
  const std::size_t next = reuses ? first_unused : type_count.load();
  if (next == max_types) return false;
  make_type_table(lock);
  Type& entry = type_table[next];
  if (!reuses && next * sizeof(Type) % os::page_bytes == 0) open_page_of(entry);
  const Type type = make_type(description);
  if (reuses) first_unused = entry.near_slots;
  entry = type;
  reuses ? --unused_count : ++type_count;
  if (description.base != nullptr) ++type_of(Header(type.details->base)).details->life.derived;
  key.header = Header(static_cast<TypeIndex>(next)).bits();
  key.bytes = type.fixed_bytes;
  return true;
}

void remove_type(const os::ProcessLock& /*lock*/, TypeIndex type) noexcept {
  Type& entry = type_table[static_cast<std::size_t>(type)];
  const TypeDetails& details = *entry.details;
  discard(details.name.data());
  discard(details.slots.data());
  discard(details.element_slots.data());
  discard(details.field_names.data());
  discard(details.element_field_names.data());
  discard(details.dynamic);
  discard(&details);
  entry = {};
  entry.near_slots = std::exchange(first_unused, static_cast<std::size_t>(type));
  ++unused_count;
}

std::size_t loaded_types() noexcept {
  const std::size_t unused = unused_count;  // First, since the other never falls.
  return type_count - unused;
}

std::string_view lasting_name(const Type& type) noexcept {
  const std::string_view name = type.details->name;
  if (type.details->dynamic == nullptr) return name;
  using Names = std::set<std::string_view, std::less<>, os::MetadataAllocator<std::string_view>>;
  struct Kept : Names, os::Metadata {};
  static constinit Kept* kept = nullptr;  // Never destroyed: threads may outlive static objects.
  const os::ProcessLock lock;
  try {
    if (kept == nullptr) kept = new Kept;
    const auto found = kept->find(name);
    return found != kept->end() ? *found : *kept->insert(keep_name(name)).first;
  } catch (const std::bad_alloc&) {
    return "[unnamed]";
  }
}

bool is_plausible(Header header) {
  const auto type = static_cast<std::size_t>(header.type());
  return !header.claimed() && !header.is_pinned() && type < type_count &&
         type_table[type].fixed_bytes != 0;
}

}  // namespace tessera::runtime
