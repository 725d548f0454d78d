#include "tools/heap/holders.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

namespace tessera::leaks {
namespace {

/// Objects are a crowd if none retains one part in this many of what all do.
constexpr std::int64_t crowd_size = 8;
/// A holder accounts for at least one part in this many of the growth.
constexpr std::int64_t holder_share = 200;

/// A group's children of one type, whatever their fields: their number, and the bytes they retain.
using Siblings = std::map<std::pair<GroupId, TypeId>, Change>;

Siblings siblings_in(const std::vector<Group>& groups) {
  Siblings siblings;
  std::vector<Change> below(groups.size());
  for (std::size_t id = groups.size() - 1; id > 0; --id) {
    const Group& group = groups[id];
    Change retained = group.members;
    retained.before.bytes += below[id].before.bytes;
    retained.now.bytes += below[id].now.bytes;
    for (Change* sum : {&below[group.parent], &siblings[{group.parent, group.type}]}) {
      sum->before += retained.before;
      sum->now += retained.now;
    }
  }
  return siblings;
}

/// Otherwise it is the same objects that retain more, and the cause is further down.
bool number_explains_growth(const Change& crowd) {
  if (crowd.before.objects <= 0) return true;
  const std::int64_t each = crowd.before.bytes / crowd.before.objects;
  const Amount growth = crowd.growth();
  return growth.objects > 0 && each >= growth.bytes / 2 / growth.objects;
}

class Blame {
 public:
  Blame(const std::vector<Group>& groups, const Types& types)
      : groups_(groups), types_(types), shares_(groups.size()) {
    find_contents();
    choose_holders();
  }

  [[nodiscard]] std::vector<Holder> holders() const;

 private:
  struct Share {
    /// It is the first level of a list or a tree.
    bool is_recursive = false;
    /// It is what a holder holds, or is under that, and so is no holder itself.
    bool is_contents = false;
    /// More of them came, so they are to blame only for contents of their own.
    bool is_growing_crowd = false;
    bool has_growing_contents = false;
    /// The most that a crowd that it holds directly has grown.
    std::int64_t crowd_growth = 0;
    bool is_holder = false;
    // Of the group and all under it, less the holders there.
    std::int64_t bytes = 0;
    std::int64_t growth = 0;
  };

  void find_contents() {
    for (const Group& group : groups_) {
      const std::int64_t members = group.members.now.objects;
      if (group.repeats != 0 && 2 * group.folded >= members &&
          members >= crowd_size * groups_[group.repeats].members.now.objects) {
        shares_[group.repeats].is_recursive = true;
      }
    }
    const Siblings siblings = siblings_in(groups_);
    for (std::size_t id = 1; id < groups_.size(); ++id) {
      const Group& group = groups_[id];
      const Change& all = siblings.at({group.parent, group.type});
      const bool was_there = group.field != FieldId::any && group.members.growth().objects == 0;
      const bool is_crowd =
          types_[group.type].role != Type::Role::roots && !was_there &&
          all.now.objects >= crowd_size &&
          static_cast<std::int64_t>(group.largest_bytes) * crowd_size < all.now.bytes;
      Share& share = shares_[id];
      share.is_contents = shares_[group.parent].is_contents || share.is_recursive ||
                          (is_crowd && number_explains_growth(all));
      share.is_growing_crowd = is_crowd && all.growth().objects > 0;
      std::int64_t& crowd_growth = shares_[group.parent].crowd_growth;
      if (is_crowd) crowd_growth = std::max(crowd_growth, all.growth().bytes);
    }
  }

  void choose_holders() {
    std::int64_t all_growth = 0;
    for (const Group& group : groups_)
      all_growth += std::max<std::int64_t>(0, group.members.growth().bytes);
    const std::int64_t least = all_growth / holder_share + 1;
    for (std::size_t id = groups_.size(); id-- > 0;) {
      const Group& group = groups_[id];
      Share& share = shares_[id];
      share.bytes += group.members.now.bytes;
      share.growth += group.members.growth().bytes;
      // V8 hangs an array's elements from the array, beside the storage that they are in.
      const bool stores_siblings = is_part(group) && !share.has_growing_contents &&
                                   shares_[group.parent].crowd_growth >= share.growth;
      share.is_holder = share.growth >= least && group.largest != no_index && !share.is_contents &&
                        !stores_siblings && (!share.is_growing_crowd || share.has_growing_contents);
      if (share.is_holder || id == 0) continue;
      Share& parent = shares_[group.parent];
      parent.bytes += share.bytes;
      parent.growth += share.growth;
      parent.has_growing_contents |= share.is_contents && share.growth >= least;
    }
  }

  /// Whether its members are the storage of their holders, as a table is of a map.
  [[nodiscard]] bool is_part(const Group& group) const {
    return types_[group.type].role == Type::Role::storage &&
           types_[groups_[group.parent].type].role == Type::Role::object;
  }
  [[nodiscard]] Holder describe(GroupId id, const std::vector<GroupId>& held) const;

  const std::vector<Group>& groups_;
  const Types& types_;
  std::vector<Share> shares_;
};

/// `held` is the groups under it that have no other holder.
Holder Blame::describe(GroupId id, const std::vector<GroupId>& held) const {
  const Group& group = groups_[id];
  const Group& named = is_part(group) ? groups_[group.parent] : group;
  const Share& share = shares_[id];
  const bool was_there = group.members.before.objects > 0;
  const bool one_has_most = static_cast<std::int64_t>(group.largest_bytes) > share.bytes / 4 * 3;
  Holder holder{.type = named.type,
                .count = one_has_most ? 1 : named.members.now.objects,
                .bytes = share.bytes,
                .growth = share.growth,
                .contents = {},
                // Of several arrays, the one that grew is the one that was made again.
                .sample = was_there && is_part(group) ? group.newest : group.largest};

  std::map<TypeId, std::int64_t> growths;
  for (const GroupId each : held) {
    if (groups_[each].parent == id) growths[groups_[each].type] += shares_[each].growth;
  }
  const auto most =
      std::ranges::max_element(growths, {}, [](const auto& each) { return each.second; });
  if (most == growths.end() || most->second * crowd_size < holder.growth) return holder;

  GroupId main = 0;
  for (const GroupId each : held) {
    if (groups_[each].parent == id && groups_[each].type == most->first &&
        (main == 0 || shares_[each].growth > shares_[main].growth)) {
      main = each;
    }
  }
  const bool is_recursive = shares_[main].is_recursive;
  Contents contents{most->first, 0, 0};
  for (const GroupId each : held) {
    const Group& part = groups_[each];
    if (part.type != contents.type || (part.parent != id && !is_recursive)) continue;
    contents.objects += part.members.now.objects;
    contents.more_objects += part.members.growth().objects;
  }
  // The newest of a list may be millions of steps away.
  const Index sample = was_there && !is_recursive ? groups_[main].newest : groups_[main].largest;
  if (sample == no_index) return holder;
  holder.contents = contents;
  holder.sample = sample;
  return holder;
}

std::vector<Holder> Blame::holders() const {
  std::vector<GroupId> holder_of(groups_.size());
  std::map<GroupId, std::vector<GroupId>> held;
  if (shares_[0].is_holder) held[0];
  for (GroupId id = 1; id < groups_.size(); ++id) {
    holder_of[id] = shares_[id].is_holder ? id : holder_of[groups_[id].parent];
    if (shares_[id].is_holder) {
      held[id];
    } else if (shares_[holder_of[id]].is_holder) {
      held[holder_of[id]].push_back(id);
    }
  }
  std::vector<Holder> holders;
  holders.reserve(held.size());
  for (const auto& [id, groups] : held) holders.push_back(describe(id, groups));
  std::ranges::stable_sort(holders, std::greater(), &Holder::growth);
  return holders;
}

}  // namespace

std::vector<Holder> holders_among(const std::vector<Group>& groups, const Types& types) {
  return Blame(groups, types).holders();
}

}  // namespace tessera::leaks
