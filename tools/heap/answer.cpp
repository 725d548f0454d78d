#include "tools/heap/answer.hpp"

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <utility>

#include "tools/files/input.hpp"

namespace tessera::leaks {
namespace {

/// Adds the reachable objects to `when` of their types, and returns the others.
Amount count_types(const Analysed& heap, const Types& types, Amount Change::*when,
                   std::vector<Change>& changes) {
  changes.resize(types.size());
  Amount unreachable;
  auto rank_of = heap.tree.ranks.reader();
  auto type_of = heap.types.reader();
  auto size_of = heap.snapshot.sizes.reader();
  for (Index object = 0; object < heap.snapshot.size(); ++object) {
    const TypeId type = type_of[object];
    Amount& sum =
        rank_of[object] == no_index ? unreachable : changes[static_cast<std::size_t>(type)].*when;
    sum +=
        {types[type].role == Type::Role::roots ? 0 : 1, static_cast<std::int64_t>(size_of[object])};
  }
  return unreachable;
}

void add_types(const std::vector<Change>& changes, const Types& types, Answer& answer) {
  for (std::size_t id = 0; id < changes.size(); ++id) {
    const Change& change = changes[id];
    answer.reachable.before += change.before;
    answer.reachable.now += change.now;
    if (change.growth().bytes > 0)
      answer.types.push_back({types[static_cast<TypeId>(id)].name, change});
  }
  std::ranges::stable_sort(answer.types, std::greater(),
                           [](const TypeRow& row) { return row.change.growth().bytes; });
  answer.types.resize(std::min(answer.types.size(), answer.question.rows));
}

/// The objects that retain most.
std::vector<ObjectRow> largest_objects(const Analysed& heap, const Types& types,
                                       const Column<std::uint64_t>& retained, std::size_t rows) {
  // Or the head of one list would fill the table.
  constexpr std::ptrdiff_t most_of_a_type = 3;
  struct Candidate {
    Rank rank;
    TypeId type;
    std::uint64_t bytes;
  };
  std::vector<Candidate> best;
  // For each type, what an object has to exceed.
  std::vector<std::uint64_t> floors(types.size());
  auto retained_by = retained.reader();
  auto type_of = heap.ranked_types.reader();
  for (Rank rank = 1; rank < heap.tree.size(); ++rank) {
    const Candidate each{rank, type_of[rank], retained_by[rank]};
    std::uint64_t& floor = floors[static_cast<std::size_t>(each.type)];
    if (each.bytes <= floor || (best.size() == rows && each.bytes <= best.back().bytes) ||
        types[each.type].role == Type::Role::roots) {
      continue;
    }
    best.insert(std::ranges::upper_bound(best, each.bytes, std::greater(), &Candidate::bytes),
                each);
    if (std::ranges::count(best, each.type, &Candidate::type) > most_of_a_type) {
      const auto least = std::ranges::find(best.rbegin(), best.rend(), each.type, &Candidate::type);
      floor = least->bytes;
      best.erase(std::next(least).base());
    }
    if (best.size() > rows) best.pop_back();
  }

  std::unordered_map<Rank, std::size_t> places;
  std::vector<ObjectRow> objects;
  for (const Candidate& each : best) {
    places[each.rank] = objects.size();
    objects.push_back({no_index, each.type, each.bytes});
  }
  auto rank_of = heap.tree.ranks.reader();
  for (Index object = 0; object < heap.snapshot.size(); ++object) {
    if (const auto place = places.find(rank_of[object]); place != places.end()) {
      objects[place->second].index = object;
    }
  }
  return objects;
}

ObjectRow object_with(std::uint64_t id, const Analysed& heap, const Column<std::uint64_t>& retained,
                      const std::string& path) {
  auto id_of = heap.snapshot.ids.reader();
  Index object = 0;
  while (object < heap.snapshot.size() && id_of[object] != id) ++object;
  const std::string name = "object " + std::to_string(id);
  if (object == heap.snapshot.size())
    throw std::runtime_error(files::name_of(path) + " has no " + name);
  const Rank rank = heap.tree.ranks.reader()[object];
  if (rank == no_index)
    throw std::runtime_error("nothing keeps " + name + " alive: no strong path reaches it");
  return {object, heap.types.reader()[object], retained.reader()[rank]};
}

void add_paths(const Analysed& heap, const Types& types, Answer& answer, ProgressBar& progress) {
  std::vector<Index> targets;
  for (const HolderRow& row : answer.holders) targets.push_back(row.holder.sample);
  for (const ObjectRow& row : answer.objects) targets.push_back(row.index);
  std::vector<Path> paths = shortest_paths(heap, types, targets, progress);
  auto path = paths.begin();
  for (HolderRow& row : answer.holders) row.path = std::move(*path++);
  for (ObjectRow& row : answer.objects) row.path = std::move(*path++);
}

}  // namespace

Answer answer(const Question& question) {
  Answer result{question};
  ProgressBar progress;
  Types types;
  std::vector<Change> changes;

  // The later snapshot decides the groups, and its paths are found last.
  if (question.earlier) progress.begin_part("later snapshot: ", 0, 0.5);
  const Analysed later(question.later, types, progress);
  result.unreachable = count_types(later, types, &Change::now, changes);
  const Column<std::uint64_t> retained = later.tree.retained_sizes(later.snapshot);
  if (question.object) {
    result.objects = {object_with(*question.object, later, retained, question.later)};
  } else {
    result.objects = largest_objects(later, types, retained, question.rows);
  }
  for (ObjectRow& row : result.objects) {
    row.type = types[row.type_id].name;
    row.id = later.snapshot.ids.reader()[row.index];
    row.bytes = later.snapshot.sizes.reader()[row.index];
  }

  if (!question.object) {
    Groups groups(later, retained, progress);
    if (question.earlier) {
      progress.begin_part("earlier snapshot: ", 0.45, 1);
      const Analysed earlier(*question.earlier, types, progress);
      count_types(earlier, types, &Change::before, changes);
      groups.add_earlier(earlier, progress);
      progress.begin_part("", 0.45, 1);
    }
    for (const Holder& holder : holders_among(groups.all(), types)) {
      if (result.holders.size() == question.rows) break;
      result.holders.push_back({holder, types[holder.type].name,
                                holder.contents ? types[holder.contents->type].name : ""});
    }
  }
  add_types(changes, types, result);
  if (question.object) result.types.clear();
  add_paths(later, types, result, progress);
  return result;
}

}  // namespace tessera::leaks
