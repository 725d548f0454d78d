#include "runtime/api/snapshot/names.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace tessera::runtime::snapshot {

std::size_t Names::number_of(std::string_view name) {
  const auto [entry, is_new] = numbers_.try_emplace(Text(name), all_.size());
  if (is_new) all_.emplace_back(entry->first);
  return entry->second;
}

/// Without the library's inline namespaces, which GCC spells out.
Names::Text Names::plain_name(std::string_view type) {
  constexpr std::string_view library = "tessera::";
  constexpr std::string_view versioned = "tessera::v1::";
  Text plain;
  for (std::size_t at = type.find(versioned); at != type.npos; at = type.find(versioned)) {
    plain.append(type.substr(0, at)).append(library);
    type.remove_prefix(at + versioned.size());
    const std::size_t end = type.find("::");
    if (end != type.npos && (type.starts_with("fast_") || type.starts_with("checked_")))
      type.remove_prefix(end + 2);
  }
  return plain.append(type);
}

/// A slot is named by the members that hold it, from the outermost, or else by its offset. Those
/// of `slots` are `shift` more than those that the program knows.
os::Vector<std::size_t> Names::name_slots(std::span<const std::size_t> slots, std::size_t shift,
                                          std::span<const abi::FieldName> fields) {
  os::Vector<Text> texts(slots.size());
  for (const abi::FieldName& field : fields) {
    auto slot = std::ranges::lower_bound(slots, field.offset + shift);
    for (; slot != slots.end() && *slot - shift - field.offset < field.bytes; ++slot) {
      Text& text = texts[static_cast<std::size_t>(slot - slots.begin())];
      if (!field.name.empty()) text.append(text.empty() ? "" : ".").append(field.name);
    }
  }
  os::Vector<std::size_t> numbers;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (std::array<char, 24> digits{'+'}; texts[i].empty()) {
      texts[i].assign(digits.begin(),
                      std::to_chars(digits.begin() + 1, digits.end(), slots[i] - shift).ptr);
    }
    numbers.push_back(number_of(texts[i]));
  }
  return numbers;
}

void Names::learn(TypeIndex type) {
  const Type& layout = type_of(Header(type));
  const TypeDetails& details = *layout.details;
  const Text name = plain_name(details.name);
  TypeNames names{.name = number_of(name),
                  .slots = name_slots(details.slots, word_bytes, details.field_names),
                  .slots_per_element = details.element_slots.size()};
  if (details.element_slots.size() > 1 && !details.element_field_names.empty())
    names.element_slots = name_slots(details.element_slots, 0, details.element_field_names);
  // A type with a tail that the program has defined is one of its own, and not mere storage.
  if (layout.element_bytes != 0 && details.dynamic == nullptr)
    names.node_type = name == "tessera::String" ? NodeType::string : NodeType::array;
  types_.push_back(std::move(names));
  const auto at = static_cast<std::size_t>(type);
  if (at >= by_type_.size()) by_type_.resize(at + 1);
  by_type_[at] = types_.size();
}

}  // namespace tessera::runtime::snapshot
