#pragma once

#include <algorithm>
#include <iterator>
#include <utility>

#include "bench/harness/workload.hpp"
#include "bench/native/objects.hpp"

namespace tessera::bench::native {

template <class Memory>
class Graph final : public Workload {
  using New = Objects<Memory>;
  template <class T>
  using Ptr = Owner<Memory, T>;

 public:
  explicit Graph(std::uint32_t live) : vertices_(New::template make_array<Vertex>(400'000 * live)) {
    for (std::uint32_t i = 0; i < vertices_->size; ++i) {
      (*vertices_)[i] = New::template make<Vertex>(i, nullptr);
    }
    for (const Ptr<Vertex>& vertex : *vertices_) {
      vertex->edges = New::template make_array<Edge>(degree());
      for (Ptr<Edge>& edge : *vertex->edges) edge = new_edge();
    }
  }

  void step(int /*index*/) override {
    for (int i = 0; i < 10; ++i) walk();
  }

 private:
  struct Edge;
  using Edges = Array<Ptr<Edge>>;
  struct Vertex {
    std::uint32_t id;
    Ptr<Edges> edges;
  };
  struct Edge {
    Vertex* target;
    std::uint32_t weight;
  };
  struct Sighting {
    Vertex* vertex;
    Ptr<Sighting> next;
    std::uint32_t cost;
  };

  std::uint32_t degree() { return 2 + random() % 8; }
  Vertex* any_vertex() { return &*(*vertices_)[random() % vertices_->size]; }

  Ptr<Edge> new_edge() {
    const std::uint32_t weight = random() % 100;
    return New::template make<Edge>(any_vertex(), weight);
  }

  void resize(Vertex* vertex) {
    Edges& edges = *vertex->edges;
    Ptr<Edges> fresh = New::template make_array<Edge>(degree());
    Edges& resized = *fresh;
    std::copy_n(std::make_move_iterator(edges.begin()), std::min(edges.size, resized.size),
                resized.begin());
    for (std::uint32_t i = edges.size; i < resized.size; ++i) resized[i] = new_edge();
    for (std::uint32_t i = resized.size; i < edges.size; ++i) New::drop(edges[i]);
    New::drop(std::exchange(vertex->edges, std::move(fresh)));
  }

  void rewire(Vertex* vertex) {
    Edges& edges = *vertex->edges;
    const std::uint32_t slot = random() % edges.size;
    switch (random() % 4) {
      case 0:
        edges[slot]->target = any_vertex();
        break;
      case 1:
        New::drop(std::exchange(edges[slot], new_edge()));
        break;
      case 2:
        resize(vertex);
        break;
      default:
        break;
    }
  }

  void walk() {
    Vertex* start = any_vertex();
    Vertex* at = start;
    Ptr<Sighting> seen{};
    std::uint32_t cost = 0;
    for (int hop = 0; hop < 8; ++hop) {
      rewire(at);
      for (const Ptr<Edge>& edge : *at->edges) {
        seen = New::template make<Sighting>(edge->target, std::move(seen), cost + edge->weight);
      }
      const Edge* taken = &*(*at->edges)[random() % at->edges->size];
      cost += taken->weight;
      at = taken->target;
    }
    Sighting costliest{seen->vertex, nullptr, seen->cost};
    while (seen != nullptr) {
      if (seen->cost > costliest.cost) costliest = {seen->vertex, nullptr, seen->cost};
      New::drop(std::exchange(seen, std::move(seen->next)));
    }
    add_to_checksum(costliest.cost + costliest.vertex->id);
    (*start->edges)[0]->target = costliest.vertex;
  }

  Ptr<Array<Ptr<Vertex>>> vertices_;
};

}  // namespace tessera::bench::native
