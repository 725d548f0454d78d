package main

type vertex struct {
	edges []*edge
	id    uint32
}

type edge struct {
	target *vertex
	weight uint32
}

// A vertex that a walk has seen, and what reaching it would cost.
type sighting struct {
	vertex *vertex
	next   *sighting
	cost   uint32
}

type graph struct {
	base
	vertices []*vertex
}

func newGraph(live uint32) workload {
	w := &graph{newBase(), make([]*vertex, 400_000*live)}
	for i := range w.vertices {
		w.vertices[i] = &vertex{id: uint32(i)}
	}
	for _, v := range w.vertices {
		v.edges = make([]*edge, w.degree())
		for i := range v.edges {
			v.edges[i] = w.newEdge()
		}
	}
	return w
}

func (w *graph) degree() uint32 { return 2 + w.random()%8 }

func (w *graph) anyVertex() *vertex { return w.vertices[w.randomBelow(len(w.vertices))] }

func (w *graph) newEdge() *edge {
	weight := w.random() % 100
	return &edge{w.anyVertex(), weight}
}

// Redirects an edge, replaces one, changes the degree, or does nothing.
func (w *graph) rewire(v *vertex) {
	edges := v.edges
	slot := w.randomBelow(len(edges))
	switch w.random() % 4 {
	case 0:
		edges[slot].target = w.anyVertex()
	case 1:
		edges[slot] = w.newEdge()
	case 2:
		resized := make([]*edge, w.degree())
		for i := copy(resized, edges); i < len(resized); i++ {
			resized[i] = w.newEdge()
		}
		v.edges = resized
	}
}

// Takes eight hops, then gives the start a shortcut to the costliest vertex seen on the way.
func (w *graph) walk() {
	start := w.anyVertex()
	at := start
	var seen *sighting
	var cost uint32
	for hop := 0; hop < 8; hop++ {
		w.rewire(at)
		for _, e := range at.edges {
			seen = &sighting{e.target, seen, cost + e.weight}
		}
		taken := at.edges[w.randomBelow(len(at.edges))]
		cost += taken.weight
		at = taken.target
	}
	costliest := seen
	for ; seen != nil; seen = seen.next {
		if seen.cost > costliest.cost {
			costliest = seen
		}
	}
	w.checksum += int64(costliest.cost + costliest.vertex.id)
	start.edges[0].target = costliest.vertex
}

func (w *graph) steps() int { return 30_000 }

func (w *graph) step(int) {
	for i := 0; i < 10; i++ {
		w.walk()
	}
}
