// The semi-NCA algorithm, in steps that each free their tables before the next begins:
//   1. Search depth first, to rank the objects and give each a parent.
//   2. Find each one's semidominator: the lowest rank from which a path reaches it through higher
//      ranks than its own.
//   3. Its dominator is the nearest of its parent's dominators, or the parent, that is no higher.
#include "tools/heap/dominators.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "tools/heap/graph.hpp"

namespace tessera::leaks {
namespace {

/// An edge that the search did not follow.
struct Crossing {
  Rank from;
  Rank to;
};

struct Search {
  Column<Rank> ranks;
  Column<Rank> parents;
  Column<Crossing> crossings;
};

[[gnu::noinline]] Search search_depth_first(const Snapshot& snapshot, ProgressBar& progress) {
  struct Pending {
    Rank from;
    Index to;
  };
  const Graph graph(snapshot);
  Search search;
  Column<Pending> stack;
  for (stack.push({0, 0}); stack.size() > 0;) {
    if (const Pending* soon = stack.soon_popped()) graph.vertices.prefetch(soon->to);
    const auto [from, object] = stack.pop();
    Graph::Vertex& vertex = graph.vertices[object];
    if (vertex.mark != no_index) {
      search.crossings.push({from, vertex.mark});
      continue;
    }
    const Rank rank = vertex.mark = static_cast<Rank>(search.parents.size());
    progress.tick(Step::searching, rank, snapshot.size());
    search.parents.push(from);
    const std::uint32_t first = vertex.first_edge;
    const std::uint32_t end = graph.vertices[object + 1].first_edge;
    for (std::uint32_t edge = end; edge > first && end - edge < lookahead;) {
      graph.vertices.prefetch(graph.targets[--edge]);
    }
    // Backwards, so that the first edge is followed first: objects are often laid out that way.
    for (std::uint32_t edge = end; edge-- > first;) {
      if (edge - first >= lookahead) graph.vertices.prefetch(graph.targets[edge - lookahead]);
      const Graph::Vertex target = graph.vertices[graph.targets[edge]];
      if (target.mark == no_index) {
        graph.targets.prefetch(target.first_edge);
        stack.push({rank, graph.targets[edge]});
      } else if (target.mark != rank) {
        search.crossings.push({rank, target.mark});
      }
    }
  }
  for (Index object = 0; object < snapshot.size(); ++object) {
    search.ranks.push(graph.vertices[object].mark);
  }
  return search;
}

/// The search tree above the rank in hand, with its paths halved as they are walked.
class Forest {
 public:
  explicit Forest(const Column<Rank>& parents) : links_(parents.size()) {
    auto parent_of = parents.reader();
    for (Rank rank = 0; rank < parents.size(); ++rank) links_[rank].ancestor = parent_of[rank];
  }

  /// Until `rank` is added.
  [[nodiscard]] Rank parent(Rank rank) const { return links_[rank].ancestor; }
  void add(Rank rank, Rank semidominator) { links_[rank].least = semidominator; }

  /// Asks for the link `steps` up from `rank`. Those before it should have been asked for already.
  [[gnu::always_inline]] void prefetch(Rank rank, int steps, Rank floor) const {
    for (; steps > 0 && rank > floor; --steps) rank = links_[rank].ancestor;
    if (rank > floor) links_.prefetch(rank);
  }

  /// The least semidominator of `rank` and those of its ancestors that are higher than `floor`.
  Rank least_above(Rank rank, Rank floor) {
    Rank least = no_index;
    for (; rank > floor; rank = links_[rank].ancestor) {
      Link& link = links_[rank];
      if (link.ancestor > floor) {
        const Link& next = links_[link.ancestor];
        link = {next.ancestor, std::min(link.least, next.least)};
      }
      least = std::min(least, link.least);
    }
    return least;
  }

 private:
  struct Link {
    Rank ancestor;
    /// Of the semidominators from here up to the ancestor, which is left out.
    Rank least;
  };
  Table<Link> links_;
};

[[gnu::noinline]] Table<Rank> semidominators(const Search& search, ProgressBar& progress) {
  const auto size = static_cast<Rank>(search.parents.size());
  const auto crossings = static_cast<std::uint32_t>(search.crossings.size());
  // For each rank: where its predecessors begin, and once those are done with, its semidominator.
  Table<Rank> slots(size);
  const Table<Rank> predecessors(crossings);
  auto crossing = search.crossings.reader();
  for (std::uint32_t i = 0; i < crossings; ++i) {
    ++slots[crossing[i].to];
    slots.prefetch(crossing.after(i).to);
  }
  for (Rank rank = 1; rank < size; ++rank) slots[rank] += slots[rank - 1];
  for (std::uint32_t i = 0; i < crossings; ++i) {
    const auto [from, to] = crossing[i];
    slots.prefetch(crossing.after(i, 2 * lookahead).to);
    predecessors.prefetch(slots[crossing.after(i).to] - 1);
    predecessors[--slots[to]] = from;
  }

  Forest forest(search.parents);
  std::uint32_t unread = crossings;
  for (Rank rank = size - 1; rank > 0; --rank) {
    progress.tick(Step::dominators, size - rank, size);
    Rank least = forest.parent(rank);
    while (unread > slots[rank]) {
      const Rank from = predecessors[--unread];
      // Halving keeps most walks this short.
      constexpr int steps = 7;
      for (int step = 0; step < steps && unread > steps * lookahead; ++step) {
        forest.prefetch(predecessors[unread - static_cast<unsigned>(steps - step) * lookahead / 2],
                        step, rank);
      }
      least = std::min(least, from < rank ? from : forest.least_above(from, rank));
    }
    forest.add(rank, least);
    slots[rank] = least;
  }
  return slots;
}

/// Turns semidominators into dominators.
[[gnu::noinline]] void climb(const Table<Rank>& dominators, const Column<Rank>& parents) {
  // Skew-binary jumps reach any ancestor in log N steps. One step at a time is quadratic when the
  // tail of a long list refers to many objects that something else holds too.
  struct Jump {
    Rank to;
    std::uint32_t depth;
  };
  const Table<Jump> jumps(dominators.size());
  auto parent_of = parents.reader();
  dominators[0] = 0;
  for (Rank rank = 1; rank < dominators.size(); ++rank) {
    const Rank semidominator = dominators[rank];
    Rank at = parent_of[rank];
    while (at > semidominator) at = jumps[at].to > semidominator ? jumps[at].to : dominators[at];
    dominators[rank] = at;
    const Jump first = jumps[at];
    const Jump second = jumps[first.to];
    const bool equal = first.depth - second.depth == second.depth - jumps[second.to].depth;
    jumps[rank] = {equal ? second.to : at, first.depth + 1};
  }
}

}  // namespace

DominatorTree::DominatorTree(const Snapshot& snapshot, ProgressBar& progress) {
  Search search = search_depth_first(snapshot, progress);
  const Table<Rank> table = semidominators(search, progress);
  climb(table, search.parents);
  ranks = std::move(search.ranks);
  dominators = table.to_column();
}

Column<std::uint64_t> DominatorTree::retained_sizes(const Snapshot& snapshot) const {
  const Table<std::uint64_t> sizes =
      by_rank(snapshot.sizes, [](std::uint64_t each) { return each; });
  auto dominator_of = dominators.reader();
  for (Rank rank = size() - 1; rank > 0; --rank) sizes[dominator_of[rank]] += sizes[rank];
  return sizes.to_column();
}

Column<Tagged<EdgeKind>> DominatorTree::edge_names(const Snapshot& snapshot) const {
  const Table<Rank> rank_of(ranks);
  const Table<Rank> dominator_of(dominators);
  const Table<Tagged<EdgeKind>> names(size());
  // Edges are taken in batches, in which their cache misses overlap.
  struct Named {
    Rank from;
    Index to;  ///< Its rank, after the first loop.
    Tagged<EdgeKind> name;
  };
  std::vector<Named> batch;
  const auto finish_batch = [&] {
    for (Named& edge : batch) {
      edge.to = rank_of[edge.to];
      dominator_of.prefetch(edge.to);
    }
    std::erase_if(batch, [&](const Named& edge) { return dominator_of[edge.to] != edge.from; });
    for (const Named& edge : batch) names[edge.to] = edge.name;
    batch.clear();
  };
  snapshot.for_each_strong_edge([&](Index source, const Edge& edge) {
    if (edge.name.kind() == EdgeKind::indexed || rank_of[source] == no_index) return;
    rank_of.prefetch(edge.target);
    batch.push_back({rank_of[source], edge.target, edge.name});
    if (batch.size() == lookahead * lookahead) finish_batch();
  });
  finish_batch();
  return names.to_column();
}

}  // namespace tessera::leaks
