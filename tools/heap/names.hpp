// Each snapshot numbers its strings in its own way. These give types and fields the same numbers in
// both.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "tools/heap/snapshot.hpp"

namespace tessera::leaks {

enum class TypeId : std::uint32_t {};
/// `any` is an index, or a field that is not worth telling from its neighbours.
enum class FieldId : std::uint32_t { any };

struct Type {
  enum class Role {
    object,
    /// An array or table that is part of the object that holds it.
    storage,
    /// A group of roots, which is no object of the program's.
    roots
  };
  std::string name;
  Role role;
};

class Types {
 public:
  /// The type of each of the snapshot's objects.
  Column<TypeId> learn(const Snapshot& snapshot);

  const Type& operator[](TypeId id) const { return types_[static_cast<std::size_t>(id)]; }
  [[nodiscard]] std::size_t size() const { return types_.size(); }

 private:
  TypeId intern(ObjectKind kind, std::string name);

  std::vector<Type> types_;
  std::map<std::pair<std::string, Type::Role>, TypeId> ids_;
};

class Fields {
 public:
  /// Gives ids to the snapshot's strings with these numbers.
  void learn(const Snapshot& snapshot, const std::unordered_set<std::uint32_t>& numbers);
  /// For the number of each of the snapshot's strings that has an id.
  [[nodiscard]] std::unordered_map<std::uint32_t, FieldId> in(const Snapshot& snapshot) const;

 private:
  std::map<std::string, FieldId, std::less<>> ids_;
};

/// V8 names the slots of its tables by their numbers.
inline bool is_index(std::string_view name) {
  return name.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace tessera::leaks
