package main

// The ring changes hands a group of slots at a time, so that wake-ups do not dominate.
const ringSlots, ringGroup = 64, 8

type message struct {
	next *message
	body []byte
	key  uint32
}

type handoff struct {
	base
	latest []*message
	ring   *[ringSlots]*message
	// Semaphores: each holds a token for a group.
	emptyGroups, fullGroups chan struct{}
	consumed                chan int64
	nextSlot                uint32
}

func newHandoff(live uint32) workload {
	w := &handoff{
		base:        newBase(),
		latest:      make([]*message, 400_000*live),
		ring:        new([ringSlots]*message),
		emptyGroups: make(chan struct{}, ringSlots/ringGroup),
		fullGroups:  make(chan struct{}, ringSlots/ringGroup),
		consumed:    make(chan int64),
	}
	for i := 0; i < ringSlots/ringGroup; i++ {
		w.emptyGroups <- struct{}{}
	}
	for key := range w.latest {
		w.latest[key] = w.makeMessage(uint32(key), nil)
	}
	go func() { w.consumed <- w.consume() }()
	return w
}

func (w *handoff) makeMessage(key uint32, next *message) *message {
	bits := w.random()
	body := make([]byte, 32+bits%256)
	fill(body, byte(bits>>8))
	return &message{next, body, key}
}

// A nil batch is the last.
func (w *handoff) send(batch *message) {
	if w.nextSlot%ringGroup == 0 {
		<-w.emptyGroups
	}
	w.ring[w.nextSlot] = batch
	w.nextSlot = (w.nextSlot + 1) % ringSlots
	if w.nextSlot%ringGroup == 0 || batch == nil {
		w.fullGroups <- struct{}{}
	}
}

func receive(m *message, latest []*message) (sum int64) {
	for i := 0; m != nil; i++ {
		next := m.next
		sum += int64(m.key) + int64(m.body[len(m.body)-1])
		if i%16 == 0 {
			sum += int64(len(latest[m.key].body))
			m.next = nil
			latest[m.key] = m
		}
		m = next
	}
	return sum
}

func (w *handoff) consume() (sum int64) {
	for slot := 0; ; slot = (slot + 1) % ringSlots {
		if slot%ringGroup == 0 {
			<-w.fullGroups
		}
		batch := w.ring[slot]
		if batch == nil {
			return sum
		}
		w.ring[slot] = nil
		sum += receive(batch, w.latest)
		if slot%ringGroup == ringGroup-1 {
			w.emptyGroups <- struct{}{}
		}
	}
}

func (w *handoff) steps() int { return 40_000 }

func (w *handoff) step(int) {
	var batch *message
	for i := 0; i < 512; i++ {
		batch = w.makeMessage(w.randomBelow(len(w.latest)), batch)
	}
	w.send(batch)
}

func (w *handoff) finish() int64 {
	w.send(nil)
	return w.checksum + <-w.consumed
}
