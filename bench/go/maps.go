package main

import "math/bits"

// A leaf has a value, and its key's hash in `bits`. A branch has a child for each set bit.
type trie struct {
	value    []byte
	children []*trie
	bits     uint32
}

func bitAt(hash uint32, shift uint) uint32 { return 1 << (hash >> shift & 31) }

func (t *trie) index(bit uint32) int { return bits.OnesCount32(t.bits & (bit - 1)) }

func (t *trie) child(bit uint32) *trie {
	if t.bits&bit == 0 {
		return nil
	}
	return t.children[t.index(bit)]
}

func (t *trie) with(bit uint32, child *trie) *trie {
	set := t.bits &^ bit
	if child != nil {
		set |= bit
	}
	if set == 0 {
		return nil
	}
	to := make([]*trie, bits.OnesCount32(set))
	next := copy(to, t.children[:t.index(bit)])
	if child != nil {
		to[next] = child
		next++
	}
	copy(to[next:], t.children[len(t.children)-(len(to)-next):])
	return &trie{children: to, bits: set}
}

func (t *trie) put(shift uint, leaf *trie) *trie {
	if t == nil || (t.value != nil && t.bits == leaf.bits) {
		return leaf
	}
	if t.value != nil {
		t = &trie{children: []*trie{t}, bits: bitAt(t.bits, shift)}
	}
	bit := bitAt(leaf.bits, shift)
	return t.with(bit, t.child(bit).put(shift+5, leaf))
}

func (t *trie) remove(shift uint, hash uint32) *trie {
	if t == nil || (t.value != nil && t.bits == hash) {
		return nil
	}
	if t.value == nil {
		bit := bitAt(hash, shift)
		child := t.child(bit)
		if rest := child.remove(shift+5, hash); rest != child {
			return t.with(bit, rest)
		}
	}
	return t
}

type maps struct {
	base
	keys     int
	versions [8]*trie
	current  *trie
}

func newMaps(live uint32) workload {
	w := &maps{base: newBase(), keys: 400_000 * int(live)}
	for key := 0; key < w.keys; key += 2 {
		w.current = w.current.put(0, w.newLeaf(hashKey(uint32(key))))
	}
	for i := range w.versions {
		w.versions[i] = w.current
	}
	return w
}

func hashKey(key uint32) uint32 {
	mixed := key * 0x9E3779B1
	return mixed ^ mixed>>15
}

func (w *maps) anyHash() uint32 { return hashKey(w.randomBelow(w.keys)) }

func (w *maps) newLeaf(hash uint32) *trie {
	value := make([]byte, 32+w.random()%128)
	fill(value, byte(hash))
	return &trie{value: value, bits: hash}
}

func (w *maps) lookUp(node *trie) {
	hash := w.anyHash()
	for shift := uint(0); node != nil && node.value == nil; shift += 5 {
		node = node.child(bitAt(hash, shift))
	}
	if node != nil && node.bits == hash {
		w.checksum += int64(len(node.value)) + int64(node.value[0])
	}
}

func (w *maps) steps() int { return 50_000 }

func (w *maps) step(index int) {
	for i := 0; i < 8; i++ {
		w.current = w.current.put(0, w.newLeaf(w.anyHash()))
		w.current = w.current.remove(0, w.anyHash())
		w.lookUp(w.current)
		w.lookUp(w.versions[w.randomBelow(len(w.versions))])
	}
	if index%256 == 0 {
		w.versions[w.randomBelow(len(w.versions))] = w.current
	}
}
