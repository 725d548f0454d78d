#include "tools/heap/groups.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

namespace tessera::leaks {
namespace {

/// Fields are told apart only for large objects, since a dictionary has a field for each entry. An
/// object is large if it retains one part in this many of the heap.
constexpr std::uint64_t large_share = 10'000;
// Past these limits, which bound the memory, objects count towards the group that holds them.
constexpr std::size_t most_fields = 50'000;
/// The second half is kept for what large objects hold directly.
constexpr std::size_t most_groups = 200'000;
constexpr std::uint32_t most_detail = 8;
constexpr std::size_t most_depth = 200;

/// The field by which each rank hangs from its dominator.
class FieldReader {
 public:
  FieldReader(const Analysed& heap, const Fields& fields)
      : names_(heap.edge_names), ids_(fields.in(heap.snapshot)) {}

  FieldId operator[](Rank rank) {
    const Tagged<EdgeKind> name = names_[rank];
    const auto found = name.kind() == EdgeKind::indexed ? ids_.end() : ids_.find(name.number());
    return found == ids_.end() ? FieldId::any : found->second;
  }

 private:
  Column<Tagged<EdgeKind>>::Reader names_;
  std::unordered_map<std::uint32_t, FieldId> ids_;
};

/// Pretends that up to `from`'s loss had always been in `to`.
void transfer(Change& from, Change& to) {
  const Amount lost = from.before - from.now;
  const Amount moved{std::max<std::int64_t>(0, std::min(lost.objects, to.growth().objects)),
                     std::min(lost.bytes, to.growth().bytes)};
  from.before = from.before - moved;
  to.before += moved;
}

}  // namespace

Analysed::Analysed(const std::string& path, Types& known, ProgressBar& progress)
    : snapshot(Snapshot::read(path, progress)),
      tree(snapshot, progress),
      types(known.learn(snapshot)) {
  ranked_types = tree.by_rank(types, [](TypeId each) { return each; }).to_column();
  edge_names = tree.edge_names(snapshot);
}

std::size_t Groups::Hash::operator()(const Key& key) const noexcept {
  constexpr std::size_t large_prime = 1'000'003;
  return (key.parent * large_prime + static_cast<std::size_t>(key.type)) * large_prime +
         static_cast<std::size_t>(key.field);
}

Groups::Groups(const Analysed& later, const Column<std::uint64_t>& retained, ProgressBar& progress)
    : groups_{Group{.type = later.ranked_types.reader()[0]}},
      large_bytes_(retained.reader()[0] / large_share + 1) {
  group_large_objects(later, retained);
  const Table<GroupId> group_of = assign(later, progress);
  auto retained_by = retained.reader();
  auto dominator_of = later.tree.dominators.reader();
  auto type_of = later.ranked_types.reader();
  for (Rank rank = 0; rank < later.tree.size(); ++rank) {
    Group& group = groups_[group_of[rank]];
    if (type_of[rank] != group.type) continue;
    if (group.repeats != 0 && group_of[dominator_of[rank]] != group.parent) ++group.folded;
    if (group.largest_rank == no_index || retained_by[rank] > group.largest_bytes) {
      group.largest_bytes = retained_by[rank];
      group.largest_rank = rank;
    }
  }
  tally(later, group_of, true);
}

void Groups::add_earlier(const Analysed& earlier, ProgressBar& progress) {
  tally(earlier, assign(earlier, progress), false);
  cancel_moves();
}

/// Makes every group that has a field, before any small object has to choose its group.
void Groups::group_large_objects(const Analysed& later, const Column<std::uint64_t>& retained) {
  auto retained_by = retained.reader();
  auto name_of = later.edge_names.reader();
  std::unordered_set<std::uint32_t> names;
  for (Rank rank = 1; rank < later.tree.size() && names.size() < most_fields; ++rank) {
    if (retained_by[rank] >= large_bytes_ && name_of[rank].kind() != EdgeKind::indexed) {
      names.insert(name_of[rank].number());
    }
  }
  fields_.learn(later.snapshot, names);

  const Table<GroupId> group_of(later.tree.size());
  FieldReader field_of(later, fields_);
  auto dominator_of = later.tree.dominators.reader();
  auto type_of = later.ranked_types.reader();
  for (Rank rank = 1; rank < later.tree.size(); ++rank) {
    if (retained_by[rank] < large_bytes_) continue;
    group_of[rank] =
        find_or_add({group_of[dominator_of[rank]], type_of[rank], field_of[rank]}, true);
  }
}

Table<GroupId> Groups::assign(const Analysed& heap, ProgressBar& progress) {
  Table<GroupId> group_of(heap.tree.size());
  FieldReader field_of(heap, fields_);
  auto dominator_of = heap.tree.dominators.reader();
  auto type_of = heap.ranked_types.reader();
  for (Rank rank = 1; rank < heap.tree.size(); ++rank) {
    progress.tick(Step::grouping, rank, heap.tree.size());
    const Key key{group_of[dominator_of[rank]], type_of[rank], field_of[rank]};
    const auto exact = children_.find(key);
    group_of[rank] = exact != children_.end()
                         ? exact->second
                         : find_or_add({key.parent, key.type, FieldId::any}, false);
  }
  return group_of;
}

void Groups::tally(const Analysed& heap, const Table<GroupId>& group_of, bool is_later) {
  auto rank_of = heap.tree.ranks.reader();
  auto type_of = heap.types.reader();
  auto size_of = heap.snapshot.sizes.reader();
  auto id_of = heap.snapshot.ids.reader();
  for (Index object = 0; object < heap.snapshot.size(); ++object) {
    const Rank rank = rank_of[object];
    group_of.prefetch(rank_of.after(object));
    if (rank == no_index) continue;
    Group& group = groups_[group_of[rank]];
    const bool is_member = type_of[object] == group.type;
    (is_later ? group.members.now : group.members.before) +=
        {is_member ? 1 : 0, static_cast<std::int64_t>(size_of[object])};
    if (!is_later || !is_member) continue;
    if (rank == group.largest_rank) group.largest = object;
    if (id_of[object] >= group.newest_id) {
      group.newest_id = id_of[object];
      group.newest = object;
    }
  }
}

GroupId Groups::find_or_add(const Key& key, bool is_large) {
  if (const auto found = children_.find(key); found != children_.end()) return found->second;
  const std::uint32_t detail = is_large ? 0 : groups_[key.parent].detail + 1;
  if (detail > most_detail || children_.size() >= (detail == 1 ? most_groups : most_groups / 2)) {
    return key.parent;
  }
  GroupId repeated = 0;
  bool may_repeat = true;
  std::size_t depth = 0;
  for (GroupId id = key.parent; id != 0; id = groups_[id].parent, ++depth) {
    const Group& above = groups_[id];
    if (may_repeat && above.type == key.type && above.field == key.field) {
      repeated = id;
      may_repeat = false;
    }
    // Elements of one type under different fields are no sign of recursion.
    if (key.field == FieldId::any && above.field != FieldId::any) may_repeat = false;
  }
  if (depth >= most_depth) return children_[key] = key.parent;
  if (groups_[repeated].repeats != 0) return children_[key] = repeated;
  groups_.push_back({.parent = key.parent,
                     .type = key.type,
                     .field = key.field,
                     .detail = detail,
                     .repeats = repeated});
  return children_[key] = static_cast<GroupId>(groups_.size() - 1);
}

/// When a thread happens to refer to a structure in one snapshot and not the other, the structure
/// has another dominator, and so another group. That is not growth.
void Groups::cancel_moves() {
  const auto worth_it = static_cast<std::int64_t>(large_bytes_);
  std::map<TypeId, std::vector<Change*>> shrunk;
  std::map<TypeId, std::vector<Change*>> grown;
  for (Group& group : groups_) {
    const std::int64_t growth = group.members.growth().bytes;
    if (std::abs(growth) >= worth_it)
      (growth < 0 ? shrunk : grown)[group.type].push_back(&group.members);
  }
  for (auto& [type, sources] : shrunk) {
    struct Target {
      Change* change;
      bool is_new;
    };
    std::vector<Target> targets;
    for (Change* each : grown[type]) targets.push_back({each, each->before.objects == 0});
    for (Change* source : sources) {
      while (source->growth().bytes < 0) {
        // Best is a new group that gained about what this one lost.
        const auto misfit = [source](const Target& target) {
          return std::pair(!target.is_new,
                           std::abs(target.change->growth().bytes + source->growth().bytes));
        };
        const auto best = std::ranges::min_element(targets, {}, misfit);
        if (best == targets.end() || (!best->is_new && source->now.objects > 0)) break;
        transfer(*source, *best->change);
        if (best->change->growth().bytes == 0) targets.erase(best);
      }
    }
  }
}

}  // namespace tessera::leaks
