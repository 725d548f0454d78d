// What `tessera heap` has to say.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/heap/holders.hpp"
#include "tools/heap/paths.hpp"

namespace tessera::leaks {

struct Question {
  std::optional<std::string> earlier;
  std::string later;
  /// In each table.
  std::size_t rows;
  /// The id of an object to describe, in place of the largest.
  std::optional<std::uint64_t> object;
};

struct HolderRow {
  Holder holder;
  std::string type;
  /// Empty if the holder has no contents.
  std::string contents_type;
  /// To its sample.
  Path path{};
};

struct TypeRow {
  std::string type;
  Change change;
};

struct ObjectRow {
  Index index;
  TypeId type_id;
  std::uint64_t retained_bytes;
  std::string type{};
  std::uint64_t id = 0;
  std::uint64_t bytes = 0;
  Path path{};
};

struct Answer {
  Question question;
  /// What strong edges reach, without the groups of roots.
  Change reachable{};
  Amount unreachable{};
  // Each has the most growth, or the most bytes, first.
  std::vector<HolderRow> holders{};
  std::vector<TypeRow> types{};
  std::vector<ObjectRow> objects{};

  [[nodiscard]] bool compares() const { return question.earlier.has_value(); }
};

/// Throws if a snapshot cannot be read, or has no such object.
Answer answer(const Question& question);

}  // namespace tessera::leaks
