import java.util.Arrays;

/** Marking and remembered sets with no locality: a random graph that is walked and rewired. */
final class Graph extends Workloads.Workload {
  static final int VERTICES = 400_000 * Workloads.LIVE;

  static final class Vertex {
    int id;
    Edge[] edges;
  }

  static final class Edge {
    Vertex target;
    final int weight;

    Edge(Vertex target, int weight) {
      this.target = target;
      this.weight = weight;
    }
  }

  /** A vertex that a walk has seen, and what reaching it would cost. */
  record Sighting(Vertex vertex, Sighting next, int cost) {}

  final Vertex[] vertices = new Vertex[VERTICES];

  Graph() {
    for (int i = 0; i < VERTICES; i++) {
      vertices[i] = new Vertex();
      vertices[i].id = i;
    }
    for (Vertex vertex : vertices) {
      vertex.edges = new Edge[degree()];
      for (int i = 0; i < vertex.edges.length; i++) vertex.edges[i] = newEdge();
    }
  }

  int degree() {
    return 2 + random() % 8;
  }

  Vertex anyVertex() {
    return vertices[random() % VERTICES];
  }

  Edge newEdge() {
    int weight = random() % 100;
    return new Edge(anyVertex(), weight);
  }

  /** Redirects an edge, replaces one, changes the degree, or does nothing. */
  void rewire(Vertex vertex) {
    Edge[] edges = vertex.edges;
    int slot = random() % edges.length;
    switch (random() % 4) {
      case 0 -> edges[slot].target = anyVertex();
      case 1 -> edges[slot] = newEdge();
      case 2 -> {
        Edge[] resized = Arrays.copyOf(edges, degree());
        for (int i = edges.length; i < resized.length; i++) resized[i] = newEdge();
        vertex.edges = resized;
      }
      default -> {}
    }
  }

  /** Takes eight hops, then gives the start a shortcut to the costliest vertex seen on the way. */
  void walk() {
    Vertex start = anyVertex(), at = start;
    Sighting seen = null;
    int cost = 0;
    for (int hop = 0; hop < 8; hop++) {
      rewire(at);
      for (Edge edge : at.edges) seen = new Sighting(edge.target, seen, cost + edge.weight);
      Edge taken = at.edges[random() % at.edges.length];
      cost += taken.weight;
      at = taken.target;
    }
    Sighting costliest = seen;
    for (; seen != null; seen = seen.next) {
      if (seen.cost > costliest.cost) costliest = seen;
    }
    checksum += costliest.cost + costliest.vertex.id;
    start.edges[0].target = costliest.vertex;
  }

  int steps() {
    return 30_000;
  }

  void step(int index) {
    for (int i = 0; i < 10; i++) walk();
  }
}
