#include "tools/heap/paths.hpp"

#include <algorithm>
#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "tools/heap/graph.hpp"

namespace tessera::leaks {
namespace {

/// Steps at each end of a path. A path into a list can have millions.
constexpr std::size_t kept_steps = 16;

struct Hop {
  Index from;
  Index to;
  std::uint64_t skipped = 0;
};
using Route = std::deque<Hop>;

/// Searches breadth first from `level`, until it has reached every target. A vertex's mark is the
/// one that it was reached from.
void search_breadth_first(const Graph& graph, Column<Index> level, std::span<const Index> targets,
                          ProgressBar& progress) {
  Column<Index> next;
  for (std::uint64_t visited = 0; level.size() > 0; std::swap(level, next)) {
    while (level.size() > 0) {
      while (!targets.empty() && graph.vertices[targets.front()].mark != no_index) {
        targets = targets.subspan(1);
      }
      if (targets.empty()) return;
      progress.tick(Step::paths, visited++, graph.vertices.size());
      if (const Index* soon = level.soon_popped()) graph.vertices.prefetch(*soon);
      const Index object = level.pop();
      const std::uint32_t end = graph.vertices[object + 1].first_edge;
      for (std::uint32_t edge = graph.vertices[object].first_edge; edge < end; ++edge) {
        Graph::Vertex& target = graph.vertices[graph.targets[edge]];
        if (target.mark != no_index) continue;
        target.mark = object;
        next.push(graph.targets[edge]);
      }
    }
  }
}

Route route_to(Index target, const Graph& graph) {
  Route route;
  std::uint64_t skipped = 0;
  Route start;
  for (Index at = target; at != 0; at = graph.vertices[at].mark) {
    (route.size() < kept_steps ? route : start).push_front({graph.vertices[at].mark, at});
    if (start.size() > kept_steps) {
      start.pop_back();
      ++skipped;
    }
  }
  if (skipped > 0) route.front().skipped = skipped;
  route.insert(route.begin(), start.begin(), start.end());
  return route;
}

std::vector<Route> routes_to(const Snapshot& snapshot, std::span<const Index> targets,
                             ProgressBar& progress) {
  const Graph graph(snapshot);
  graph.vertices[0].mark = 0;
  // V8 hangs the program's global object straight from the root, beside the groups of its own
  // roots. Those often hold an object for a moment, and a path from them would say nothing.
  auto type_of = snapshot.types.reader();
  for (const bool from_groups : {false, true}) {
    Column<Index> first;
    for (std::uint32_t edge = 0; edge < graph.vertices[1].first_edge; ++edge) {
      const Index object = graph.targets[edge];
      if (graph.vertices[object].mark != no_index ||
          (type_of[object].kind() == ObjectKind::roots) != from_groups) {
        continue;
      }
      graph.vertices[object].mark = 0;
      first.push(object);
    }
    search_breadth_first(graph, std::move(first), targets, progress);
  }
  std::vector<Route> routes;
  for (const Index target : targets) routes.push_back(route_to(target, graph));
  return routes;
}

/// For each object on a route, the edge that reaches it.
std::map<Index, std::string> name_edges(const Snapshot& snapshot,
                                        const std::vector<Route>& routes) {
  std::map<std::pair<Index, Index>, std::optional<Tagged<EdgeKind>>> edges;
  for (const Route& route : routes) {
    for (const Hop& hop : route) edges[{hop.from, hop.to}];
  }
  auto next = edges.begin();
  snapshot.for_each_strong_edge([&](Index source, const Edge& edge) {
    while (next != edges.end() && next->first.first < source) ++next;
    if (next == edges.end() || next->first.first != source) return;
    const auto wanted = edges.find({source, edge.target});
    if (wanted != edges.end() && !wanted->second) wanted->second = edge.name;
  });

  std::unordered_map<std::uint32_t, std::string> strings;
  for (const auto& [ends, name] : edges) {
    if (name->kind() != EdgeKind::indexed) strings[name->number()];
  }
  snapshot.for_each_string([&](std::uint32_t number, std::string_view text) {
    if (const auto wanted = strings.find(number); wanted != strings.end())
      wanted->second = unescaped(text);
  });
  std::map<Index, std::string> names;
  for (const auto& [ends, name] : edges) {
    const std::string text = name->kind() == EdgeKind::indexed ? std::to_string(name->number())
                                                               : strings[name->number()];
    names[ends.second] = is_index(text) ? "[" + text + "]" : "." + text;
    if (name->kind() != EdgeKind::indexed && snapshot.weak_tables.contains(name->number())) {
      names[ends.second] = "[its value in a WeakMap]";
    }
  }
  return names;
}

}  // namespace

std::vector<Path> shortest_paths(const Analysed& heap, const Types& types,
                                 std::span<const Index> targets, ProgressBar& progress) {
  const std::vector<Route> routes = routes_to(heap.snapshot, targets, progress);
  const std::map<Index, std::string> edges = name_edges(heap.snapshot, routes);
  auto type_of = heap.types.reader();
  auto id_of = heap.snapshot.ids.reader();
  std::vector<Path> paths;
  for (const Route& route : routes) {
    Path& path = paths.emplace_back();
    for (const Hop& hop : route) {
      path.push_back({edges.at(hop.to), types[type_of[hop.to]], id_of[hop.to], hop.skipped});
    }
  }
  return paths;
}

}  // namespace tessera::leaks
