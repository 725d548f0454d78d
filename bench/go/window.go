package main

type window struct {
	base
	ring []*[1024]byte
	next uint32
}

func newWindow(live uint32) workload {
	w := &window{base: newBase(), ring: make([]*[1024]byte, 200_000*live)}
	for range w.ring {
		w.push()
	}
	return w
}

func (w *window) push() {
	message := new([1024]byte)
	fill(message[:], byte(w.random()))
	if old := w.ring[w.next]; old != nil {
		w.checksum += int64(old[w.next%1024])
	}
	w.ring[w.next] = message
	w.next = (w.next + 1) % uint32(len(w.ring))
}

func (w *window) steps() int { return 40_000 }

func (w *window) step(int) {
	for i := 0; i < 100; i++ {
		w.push()
	}
}
