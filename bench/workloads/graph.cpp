#include <algorithm>

#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

struct Edge;

struct Vertex {
  std::uint32_t id;
  Field<Refs<Edge>> edges;
  static constexpr auto fields = tessera::fields<Vertex>(&Vertex::edges);
};

struct Edge {
  Field<Vertex> target;
  std::uint32_t weight;
  static constexpr auto fields = tessera::fields<Edge>(&Edge::target);
};

/// A vertex that a walk has seen, and what reaching it would cost.
struct Sighting {
  Field<Vertex> vertex;
  Field<Sighting> next;
  std::uint32_t cost;
  static constexpr auto fields = tessera::fields<Sighting>(&Sighting::vertex, &Sighting::next);
};

/// Marking and remembered sets with no locality: a random graph that is walked and rewired.
class Graph final : public HeapWorkload {
 public:
  explicit Graph(const Setting& setting)
      : HeapWorkload(setting.heap), vertices_(m.make_array<Field<Vertex>>(400'000 * setting.live)) {
    for (std::uint32_t i = 0; i < vertices_->size(); ++i) vertices_[i] = m.make<Vertex>(i);
    for (std::uint32_t i = 0; i < vertices_->size(); ++i) {
      const Ref<Refs<Edge>> edges = m.make_array<Field<Edge>>(degree());
      vertices_[i]->edges = edges;
      for (std::size_t slot = 0; slot < edges->size(); ++slot) edges[slot] = new_edge();
    }
  }

  void step(int /*index*/) override {
    m.poll();
    for (int i = 0; i < 10; ++i) walk();
  }

 private:
  std::uint32_t degree() { return 2 + random() % 8; }
  Ref<Vertex> any_vertex() { return vertices_[random_below(vertices_->size())]; }

  Ref<Edge> new_edge() {
    const std::uint32_t weight = random() % 100;
    return m.make<Edge>(any_vertex(), weight);
  }

  void resize(Ref<Vertex> vertex) {
    const Ref<Refs<Edge>> resized = m.make_array<Field<Edge>>(degree());
    const Refs<Edge>& edges = *vertex->edges;
    const std::size_t kept = std::min(edges.size(), resized->size());
    std::copy_n(edges.begin(), kept, resized->begin());
    for (std::size_t i = kept; i < resized->size(); ++i) resized[i] = new_edge();
    vertex->edges = resized;
  }

  /// Redirects an edge, replaces one, changes the degree, or does nothing.
  void rewire(Ref<Vertex> vertex) {
    const std::uint32_t slot = random_below(vertex->edges->size());
    switch (random() % 4) {
      case 0:
        vertex->edges[slot]->target = any_vertex();
        break;
      case 1:
        vertex->edges[slot] = new_edge();
        break;
      case 2:
        resize(vertex);
        break;
      default:
        break;
    }
  }

  /// Takes eight hops, then gives the start a shortcut to the costliest vertex seen on the way.
  void walk() {
    const Ref<Vertex> start = any_vertex();
    Ref<Vertex> at = start;
    Ref<Sighting> seen;
    std::uint32_t cost = 0;
    for (int hop = 0; hop < 8; ++hop) {
      rewire(at);
      const Ref<Refs<Edge>> edges = at->edges;
      const std::size_t count = edges->size();
      for (std::size_t i = 0; i < count; ++i) {
        const Ref<Edge> edge = edges[i];
        seen = m.make<Sighting>(edge->target, seen, cost + edge->weight);
      }
      const Ref<Edge> taken = edges[random_below(count)];
      cost += taken->weight;
      at = taken->target;
    }
    Ref<Sighting> costliest = seen;
    for (Ref<Sighting> sighting = seen; sighting; sighting = sighting->next) {
      if (sighting->cost > costliest->cost) costliest = sighting;
    }
    add_to_checksum(costliest->cost + costliest->vertex->id);
    start->edges[0]->target = costliest->vertex;
  }

  Ref<Refs<Vertex>> vertices_;
};

}  // namespace

void run_graph(Copy& copy, const Setting& setting) { run_workload<Graph>(copy, setting); }

}  // namespace tessera::bench
