package main

type tree struct{ left, right *tree }

func buildTree(depth int) *tree {
	if depth == 0 {
		return &tree{}
	}
	return &tree{buildTree(depth - 1), buildTree(depth - 1)}
}

func (t *tree) count() int64 {
	if t.left == nil {
		return 1
	}
	return 1 + t.left.count() + t.right.count()
}

type trees struct {
	base
	kept []*tree
}

func newTrees(live uint32) workload {
	w := &trees{newBase(), make([]*tree, 1024*live)}
	for i := range w.kept {
		w.kept[i] = buildTree(10)
	}
	return w
}

func (w *trees) steps() int { return 120_000 }

func (w *trees) step(index int) {
	built := buildTree(10)
	w.checksum += built.count()
	if index%16 == 0 {
		slot := w.randomBelow(len(w.kept))
		w.checksum += w.kept[slot].count() + int64(slot)
		w.kept[slot] = built
	}
}
