package main

import "bytes"

const keyNames, mapBuckets, recentValues = 16, 4, 4

// A string, a list or a map, or a number when all three are nil.
type value struct {
	buckets *[mapBuckets]*member
	text    []byte
	items   []*value
	number  uint32
}

type member struct {
	value *value
	chain *member
	key   []byte
}

type session struct {
	token    *[32]byte
	recent   *[recentValues]*value
	requests uint32
}

type requests struct {
	base
	sessions []*session
	stateKey []byte
}

func newRequests(live uint32) workload {
	w := &requests{newBase(), make([]*session, 65_536*live), makeKey(keyNames)}
	for i := range w.sessions {
		w.sessions[i] = w.logIn()
	}
	return w
}

func makeString(length, letter uint32) []byte {
	text := make([]byte, length)
	fill(text, byte('a'+letter))
	return text
}

func makeKey(name uint32) []byte { return makeString(4+name%8, name) }

func bucketOf(key []byte) uint32 {
	var hash uint32
	for _, letter := range key {
		hash = hash*31 + uint32(letter)
	}
	return (hash >> 4) % mapBuckets
}

func (v *value) find(key []byte) *member {
	m := v.buckets[bucketOf(key)]
	for m != nil && !bytes.Equal(m.key, key) {
		m = m.chain
	}
	return m
}

func (v *value) put(key []byte, item *value) {
	m := v.find(key)
	if m == nil {
		bucket := bucketOf(key)
		m = &member{key: key, chain: v.buckets[bucket]}
		v.buckets[bucket] = m
	}
	m.value = item
}

func (w *requests) makeMap(members uint32, depth int) *value {
	made := &value{buckets: new([mapBuckets]*member)}
	for i := uint32(0); i < members; i++ {
		key := makeKey(w.random() % keyNames)
		made.put(key, w.parse(depth))
	}
	return made
}

// Makes what a parser would, with containers nested at most `depth` deep.
func (w *requests) parse(depth int) *value {
	kind := w.random() % 4
	if depth == 0 {
		kind %= 2
	}
	size := w.random()
	switch kind {
	case 0:
		return &value{number: size}
	case 1:
		return &value{text: makeString(4+size%64, size%26)}
	case 2:
		list := &value{items: make([]*value, 1+size%6)}
		for i := range list.items {
			list.items[i] = w.parse(depth - 1)
		}
		return list
	}
	return w.makeMap(1+size%6, depth-1)
}

// Copies the text to `out`, unless that is nil, and returns where it ends.
func appendText(text, out []byte, at int) int {
	if out != nil {
		copy(out[at:], text)
	}
	return at + len(text)
}

// Serialises the value as appendText does a string.
func (v *value) render(out []byte, at int) int {
	switch {
	case v.text != nil:
		return appendText(v.text, out, at)
	case v.items != nil:
		for _, item := range v.items {
			at = item.render(out, at)
		}
		return at
	case v.buckets != nil:
		for _, m := range v.buckets {
			for ; m != nil; m = m.chain {
				at = m.value.render(out, appendText(m.key, out, at))
			}
		}
		return at
	}
	if out != nil {
		out[at] = byte(v.number)
	}
	return at + 1
}

func (w *requests) logIn() *session {
	s := &session{token: (*[32]byte)(makeString(32, w.random()%26))}
	s.recent = new([recentValues]*value)
	for i := range s.recent {
		s.recent[i] = w.parse(1)
	}
	return s
}

// Answers with the token, a value the session kept, and the request. May keep part of that.
func (w *requests) serve() {
	bound := 1 + w.randomBelow(len(w.sessions))
	id := w.random() % bound
	if w.random()%64 == 0 {
		w.sessions[id] = w.logIn()
	}
	request := w.makeMap(8, 2)
	request.put(makeKey(keyNames), w.parse(1))

	s := w.sessions[id]
	slot := s.requests % recentValues
	s.requests++
	kept := s.recent[slot]
	response := make([]byte, request.render(nil, kept.render(nil, len(s.token))))
	request.render(response, kept.render(response, appendText(s.token[:], response, 0)))
	w.checksum += int64(len(response)) + int64(response[w.randomBelow(len(response))])

	if w.random()%2 == 0 {
		s.recent[slot] = request.find(w.stateKey).value
	}
}

func (w *requests) steps() int { return 40_000 }

func (w *requests) step(int) {
	for i := 0; i < 8; i++ {
		w.serve()
	}
}
