// The dominator tree, made small. Objects of one type that hang from one group by one field are a
// group: all the entries of a map are one, and all their keys another.
//
// Two snapshots share the groups, and that is how they are compared. Ids would not do: objects
// move, and a table that grows is a new object.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "tools/heap/dominators.hpp"
#include "tools/heap/names.hpp"

namespace tessera::leaks {

struct Amount {
  std::int64_t objects = 0;
  std::int64_t bytes = 0;

  Amount& operator+=(const Amount& other) {
    return *this = {objects + other.objects, bytes + other.bytes};
  }
  Amount operator-(const Amount& other) const {
    return {objects - other.objects, bytes - other.bytes};
  }
};

/// With one snapshot, all that was there `before` is zero.
struct Change {
  Amount before;
  Amount now;

  [[nodiscard]] Amount growth() const { return now - before; }
};

/// A snapshot and what has been worked out about it.
struct Analysed {
  Analysed(const std::string& path, Types& known, ProgressBar& progress);

  Snapshot snapshot;
  DominatorTree tree;
  /// For each object.
  Column<TypeId> types;
  // For each rank.
  Column<TypeId> ranked_types;
  Column<Tagged<EdgeKind>> edge_names;
};

using GroupId = std::uint32_t;

struct Group {
  /// Lower than its own id, but for the root's group, which is 0.
  GroupId parent = 0;
  TypeId type{};
  FieldId field{};
  /// How many groups lie between it and the nearest that has a large object.
  std::uint32_t detail = 0;
  /// Of the members themselves, not what they retain.
  Change members{};

  // Of the later snapshot.
  /// A list or a tree would make a group for each level, so from the third they are folded into the
  /// second. This is the first.
  GroupId repeats = 0;
  std::int64_t folded = 0;
  /// The member that retains most.
  std::uint64_t largest_bytes = 0;
  Rank largest_rank = no_index;
  Index largest = no_index;
  /// The member with the highest id.
  std::uint64_t newest_id = 0;
  Index newest = no_index;
};

class Groups {
 public:
  /// `retained` is for each rank.
  Groups(const Analysed& later, const Column<std::uint64_t>& retained, ProgressBar& progress);
  void add_earlier(const Analysed& earlier, ProgressBar& progress);

  [[nodiscard]] const std::vector<Group>& all() const { return groups_; }

 private:
  struct Key {
    GroupId parent;
    TypeId type;
    FieldId field;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept;
  };

  void group_large_objects(const Analysed& later, const Column<std::uint64_t>& retained);
  Table<GroupId> assign(const Analysed& heap, ProgressBar& progress);
  void tally(const Analysed& heap, const Table<GroupId>& group_of, bool is_later);
  GroupId find_or_add(const Key& key, bool is_large);
  void cancel_moves();

  std::vector<Group> groups_;
  std::unordered_map<Key, GroupId, Hash> children_;
  Fields fields_;
  /// An object that retains this much is large.
  std::uint64_t large_bytes_;
};

}  // namespace tessera::leaks
