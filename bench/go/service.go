package main

const storiesOnPage = 8

type post struct {
	older *post
	text  []byte
	score uint32
}

type user struct {
	latest  *post
	name    []byte
	follows []*user
	id      uint32
}

type story struct {
	next  *story
	line  []byte
	score uint32
}

type tally struct {
	user  *user
	chain *tally
	count uint32
}

type service struct {
	base
	users []*user
}

func newService(live uint32) workload {
	w := &service{newBase(), make([]*user, 300_000*live)}
	for id := range w.users {
		w.users[id] = &user{id: uint32(id), name: w.newText(8, 16)}
		w.publish(w.users[id])
		w.publish(w.users[id])
	}
	for _, u := range w.users {
		w.chooseFollows(u)
	}
	return w
}

func (w *service) newText(least, spread uint32) []byte {
	bits := w.random()
	text := make([]byte, least+bits%spread)
	fill(text, byte('a'+bits%26))
	return text
}

func (w *service) publish(u *user) {
	if u.latest != nil {
		u.latest.older = nil
	}
	text := w.newText(16, 128)
	u.latest = &post{u.latest, text, w.random() % 1000}
}

func (w *service) chooseFollows(u *user) {
	follows := make([]*user, 4+w.random()%16)
	for i := range follows {
		id := w.random()
		if i%2 == 0 {
			id = u.id + 1 + id%32
		}
		follows[i] = w.users[id%uint32(len(w.users))]
	}
	u.follows = follows
}

func (reader *user) feed() *story {
	head := &story{}
	for _, author := range reader.follows {
		for p := author.latest; p != nil; p = p.older {
			line := make([]byte, len(author.name)+len(p.text))
			copy(line[copy(line, author.name):], p.text)
			before := head
			for before.next != nil && before.next.score > p.score {
				before = before.next
			}
			before.next = &story{before.next, line, p.score}
		}
	}
	return head.next
}

func (reader *user) suggest() *user {
	var buckets [128]*tally
	var best *tally
	for _, followed := range reader.follows {
		for _, u := range followed.follows {
			bucket := &buckets[u.id%128]
			t := *bucket
			for t != nil && t.user != u {
				t = t.chain
			}
			if t == nil {
				t = &tally{user: u, chain: *bucket}
				*bucket = t
			}
			if t.count++; best == nil || t.count > best.count {
				best = t
			}
		}
	}
	return best.user
}

func (first *story) render(suggestion []byte) []byte {
	size := len(suggestion)
	for i, s := 0, first; i < storiesOnPage; i, s = i+1, s.next {
		size += len(s.line)
	}
	page := append(make([]byte, 0, size), suggestion...)
	for s := first; len(page) < size; s = s.next {
		page = append(page, s.line...)
	}
	return page
}

func (w *service) steps() int { return 20_000 }

func (w *service) step(int) {
	for i := 0; i < 4; i++ {
		bound := 1 + w.randomBelow(len(w.users))
		u := w.users[w.random()%bound]
		switch w.random() % 32 {
		case 0:
			w.publish(u)
		case 1:
			w.chooseFollows(u)
		}
		page := u.feed().render(u.suggest().name)
		w.checksum += int64(len(page)) + int64(page[w.randomBelow(len(page))])
	}
}
