#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "os/metadata.hpp"
#include "runtime/objects/types.hpp"

namespace tessera::runtime::snapshot {

/// The format's numbers for them.
enum class NodeType : std::uint8_t { array = 1, string = 2, object = 3, synthetic = 9 };
enum class EdgeType : std::uint8_t { element = 1, property = 2, internal = 3, weak = 6 };

/// What a snapshot calls the objects of one type, and their slots, as numbers of names.
struct TypeNames {
  NodeType node_type = NodeType::object;
  std::size_t name = 0;
  os::Vector<std::size_t> slots{};
  std::size_t slots_per_element = 0;
  os::Vector<std::size_t> element_slots{};  ///< Empty if those go by their element's index.
};

/// The names in a snapshot, each once. It copies them, and never calls the host's allocator.
class Names {
 public:
  std::size_t number_of(std::string_view name);
  /// The result lasts until the next call.
  const TypeNames& of(TypeIndex type) {
    const auto at = static_cast<std::size_t>(type);
    if (at >= by_type_.size() || by_type_[at] == 0) learn(type);
    return types_[by_type_[at] - 1];
  }

  /// In the order of their numbers.
  [[nodiscard]] const os::Vector<std::string_view>& all() const { return all_; }

 private:
  using Text = std::basic_string<char, std::char_traits<char>, os::MetadataAllocator<char>>;

  static Text plain_name(std::string_view type);
  void learn(TypeIndex type);
  os::Vector<std::size_t> name_slots(std::span<const std::size_t> slots, std::size_t shift,
                                     std::span<const abi::FieldName> fields);

  std::map<Text, std::size_t, std::less<>,
           os::MetadataAllocator<std::pair<const Text, std::size_t>>>
      numbers_;
  os::Vector<std::string_view> all_;
  os::Vector<TypeNames> types_;
  os::Vector<std::size_t> by_type_;  ///< One more than the index in `types_`.
};

}  // namespace tessera::runtime::snapshot
