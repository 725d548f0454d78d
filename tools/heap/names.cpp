#include "tools/heap/names.hpp"

#include <cstddef>

namespace tessera::leaks {

TypeId Types::intern(ObjectKind kind, std::string name) {
  Type::Role role = Type::Role::object;
  const std::size_t bracket = name.find('<');
  if (kind == ObjectKind::array || kind == ObjectKind::hidden ||
      (bracket != std::string::npos && name.substr(0, bracket).ends_with("Array"))) {
    role = Type::Role::storage;
  }
  if (kind == ObjectKind::roots) role = Type::Role::roots;
  if (kind == ObjectKind::closure) name += "()";
  if (kind == ObjectKind::nameless) name = name.ends_with("string") ? "(string)" : "(" + name + ")";
  if (name.empty() && kind == ObjectKind::roots) name = "(roots)";
  if (name.empty()) name = kind == ObjectKind::array ? "(array)" : "(unnamed)";
  const auto [entry, is_new] = ids_.try_emplace({name, role}, static_cast<TypeId>(types_.size()));
  if (is_new) types_.push_back({std::move(name), role});
  return entry->second;
}

Column<TypeId> Types::learn(const Snapshot& snapshot) {
  // Beyond this, names are not those of types: a browser's elements are named by their markup.
  constexpr std::size_t most_types = std::size_t{1} << 19;
  std::unordered_map<std::uint32_t, TypeId> ids;
  std::unordered_multimap<std::uint32_t, Tagged<ObjectKind>> wanted;
  auto type_of = snapshot.types.reader();
  for (Index object = 0; object < snapshot.size() && ids.size() < most_types; ++object) {
    const Tagged<ObjectKind> type = type_of[object];
    const auto [entry, is_new] = ids.try_emplace(type.bits());
    if (!is_new) continue;
    if (type.kind() == ObjectKind::nameless) {
      entry->second = intern(type.kind(), snapshot.node_types[type.number()]);
    } else {
      wanted.emplace(type.number(), type);
    }
  }
  snapshot.for_each_string([&](std::uint32_t number, std::string_view text) {
    for (auto [each, end] = wanted.equal_range(number); each != end; ++each) {
      ids[each->second.bits()] = intern(each->second.kind(), unescaped(text));
    }
  });
  const TypeId other = intern(ObjectKind::nameless, "other types");
  Column<TypeId> column;
  for (Index object = 0; object < snapshot.size(); ++object) {
    const auto found = ids.find(type_of[object].bits());
    column.push(found == ids.end() ? other : found->second);
  }
  return column;
}

void Fields::learn(const Snapshot& snapshot, const std::unordered_set<std::uint32_t>& numbers) {
  snapshot.for_each_string([&](std::uint32_t number, std::string_view text) {
    if (numbers.contains(number) && !is_index(text)) {
      ids_.emplace(text, static_cast<FieldId>(ids_.size() + 1));
    }
  });
}

std::unordered_map<std::uint32_t, FieldId> Fields::in(const Snapshot& snapshot) const {
  std::unordered_map<std::uint32_t, FieldId> found;
  snapshot.for_each_string([&](std::uint32_t number, std::string_view text) {
    if (const auto known = ids_.find(text); known != ids_.end()) found[number] = known->second;
  });
  return found;
}

}  // namespace tessera::leaks
