package main

type entry struct {
	chain, newer, older *entry
	value               []byte
	key                 uint32
}

func (e *entry) unlink() {
	e.older.newer = e.newer
	e.newer.older = e.older
}

type lru struct {
	base
	buckets []*entry
	head    *entry
}

func newLru(live uint32) workload {
	w := &lru{newBase(), make([]*entry, live<<20), &entry{}}
	w.head.newer, w.head.older = w.head, w.head
	for key := range w.buckets {
		w.insert(uint32(key))
	}
	return w
}

func (w *lru) bucket(key uint32) **entry {
	return &w.buckets[uint64(key*0x9E3779B1)*uint64(len(w.buckets))>>32]
}

func (w *lru) linkAsNewest(e *entry) {
	e.older = w.head.older
	e.newer = w.head
	w.head.older.newer = e
	w.head.older = e
}

func (w *lru) insert(key uint32) {
	e := &entry{key: key}
	e.value = make([]byte, 32+w.random()%256)
	e.value[0] = byte(key)
	bucket := w.bucket(key)
	e.chain = *bucket
	*bucket = e
	w.linkAsNewest(e)
}

func (w *lru) evictOldest() {
	victim := w.head.newer
	victim.unlink()
	link := w.bucket(victim.key)
	for *link != victim {
		link = &(*link).chain
	}
	*link = victim.chain
}

func (w *lru) steps() int { return 60_000 }

func (w *lru) step(int) {
	for i := 0; i < 100; i++ {
		bound := 1 + w.randomBelow(4*len(w.buckets))
		key := w.random() % bound
		e := *w.bucket(key)
		for e != nil && e.key != key {
			e = e.chain
		}
		if e == nil {
			w.evictOldest()
			w.insert(key)
		} else {
			w.checksum += int64(len(e.value)) + int64(e.value[0])
			e.unlink()
			w.linkAsNewest(e)
		}
	}
}
