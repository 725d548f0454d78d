package main

type node struct {
	payload     *tree
	left, right *node
	key         uint32
}

type splay struct {
	base
	scratch, root *node
}

func newSplay(live uint32) workload {
	w := &splay{base: newBase(), scratch: &node{}}
	for i := uint32(0); i < 200_000*live; i++ {
		w.insertNew()
	}
	return w
}

// Top-down splay: brings the key, or a neighbour of it, to the root.
func (w *splay) splay(key uint32) {
	less, greater, at := w.scratch, w.scratch, w.root
	for key != at.key {
		if key < at.key {
			if child := at.left; child != nil && key < child.key {
				at.left = child.right
				child.right = at
				at = child
			}
			if at.left == nil {
				break
			}
			greater.left = at
			greater = at
			at = at.left
		} else {
			if child := at.right; child != nil && key > child.key {
				at.right = child.left
				child.left = at
				at = child
			}
			if at.right == nil {
				break
			}
			less.right = at
			less = at
			at = at.right
		}
	}
	less.right = at.left
	greater.left = at.right
	at.left = w.scratch.right
	at.right = w.scratch.left
	w.scratch.left, w.scratch.right = nil, nil
	w.root = at
}

func (w *splay) unusedKey() uint32 {
	for {
		key := w.random()
		if w.root == nil {
			return key
		}
		if w.splay(key); w.root.key != key {
			return key
		}
	}
}

func (w *splay) insertNew() {
	added := &node{key: w.unusedKey()}
	added.payload = buildTree(3)
	if root := w.root; root != nil && added.key < root.key {
		added.left = root.left
		added.right = root
		root.left = nil
	} else if root != nil {
		added.right = root.right
		added.left = root
		root.right = nil
	}
	w.root = added
}

func (w *splay) removeNear(key uint32) {
	w.splay(key)
	gone := w.root
	w.checksum += int64(gone.key) + gone.payload.count()
	if gone.left == nil {
		w.root = gone.right
		return
	}
	w.root = gone.left
	w.splay(gone.key)
	w.root.right = gone.right
}

func (w *splay) steps() int { return 50_000 }

func (w *splay) step(int) {
	for i := 0; i < 20; i++ {
		w.insertNew()
		w.removeNear(w.random())
	}
}
