package main

import (
	"bytes"
	"strconv"
	"strings"
)

const numberKind, stringKind, listKind, objectKind = '0', '"', '[', '{'

var memberNames = strings.Fields("id title author _revision price tags comments location")

func closer(kind byte) byte {
	if kind == listKind {
		return ']'
	}
	return '}'
}

// A JSON value, with its name if it is a member of an object.
type element struct {
	name, text string
	items      []*element
	number     uint32
	kind       byte
}

type document struct {
	base
	sections, next                        int
	texts                                 [256][]byte
	pending                               []*element
	parsed, source, transformed, finished []*element
	in, out                               []byte
	read                                  int
}

func newDocument(live uint32) workload {
	w := &document{base: newBase(), sections: 1024 * int(live)}
	for i := range w.texts {
		w.texts[i] = w.generate(nil, objectKind, 40, 3)
	}
	for i := 0; i < 2*w.sections; i++ {
		w.step(i)
	}
	return w
}

func quote(out []byte, text string) []byte { return append(append(append(out, '"'), text...), '"') }

func (w *document) generate(out []byte, kind byte, count uint32, depth int) []byte {
	choices := uint32(8)
	if depth == 0 {
		choices = 6
	}
	for before := kind; count > 0; before, count = ',', count-1 {
		out = append(out, before)
		if kind == objectKind {
			out = append(quote(out, memberNames[w.random()%8]), ':')
		}
		switch choice, size := w.random()%choices, w.random(); {
		case choice < 3:
			out = strconv.AppendUint(out, uint64(size%100_000), 10)
		case choice < 6:
			out = quote(out, strings.Repeat(string(rune('a'+size%26)), int(4+size%24)))
		case choice == 6:
			out = w.generate(out, listKind, 1+size%8, depth-1)
		default:
			out = w.generate(out, objectKind, 1+size%8, depth-1)
		}
	}
	return append(out, closer(kind))
}

func (w *document) take() byte {
	w.read++
	return w.in[w.read-1]
}

func (w *document) atDigit() bool { return w.in[w.read]-'0' <= 9 }

func (w *document) readString() string {
	rest := w.in[w.read+1:]
	length := bytes.IndexByte(rest, '"')
	w.read += length + 2
	return string(rest[:length])
}

func (w *document) push(e *element) { w.pending = append(w.pending, e) }

// Makes a container of the pending elements from `first` on.
func (w *document) close(kind byte, name string, first int) *element {
	items := make([]*element, len(w.pending)-first)
	copy(items, w.pending[first:])
	w.pending = w.pending[:first]
	return &element{kind: kind, name: name, items: items}
}

func (w *document) parse(name string) *element {
	if w.atDigit() {
		number := uint32(0)
		for w.atDigit() {
			number = number*10 + uint32(w.take()-'0')
		}
		return &element{kind: numberKind, name: name, number: number}
	}
	kind, first := w.in[w.read], len(w.pending)
	if kind == stringKind {
		return &element{kind: kind, name: name, text: w.readString()}
	}
	for w.take() != closer(kind) {
		key := ""
		if kind == objectKind {
			key = w.readString()
			w.take()
		}
		w.push(w.parse(key))
	}
	return w.close(kind, name, first)
}

func (w *document) transform(e *element) *element {
	switch e.kind {
	case stringKind:
		return e
	case numberKind:
		return &element{kind: e.kind, name: e.name, number: e.number * 3 / 2}
	}
	first := len(w.pending)
	for _, item := range e.items {
		if e.kind == listKind || item.name[0] != '_' {
			w.push(w.transform(item))
		}
	}
	if e.kind == objectKind {
		w.push(&element{kind: numberKind, name: "size", number: uint32(len(w.pending) - first)})
	}
	return w.close(e.kind, e.name, first)
}

func (e *element) write(out []byte) []byte {
	if e.name != "" {
		out = append(quote(out, e.name), ':')
	}
	switch e.kind {
	case numberKind:
		return strconv.AppendUint(out, uint64(e.number), 10)
	case stringKind:
		return quote(out, e.text)
	}
	before := e.kind
	for _, item := range e.items {
		out = item.write(append(out, before))
		before = ','
	}
	return append(out, closer(e.kind))
}

func (w *document) steps() int { return 20_000 }

func (w *document) step(int) {
	if w.next == 0 {
		w.source, w.finished = w.parsed, w.transformed
		w.parsed = make([]*element, w.sections)
		if w.source != nil {
			w.transformed = make([]*element, w.sections)
		}
	}
	w.in, w.read = w.texts[w.randomBelow(len(w.texts))], 0
	w.parsed[w.next] = w.parse("")
	if w.source != nil {
		w.transformed[w.next] = w.transform(w.source[w.next])
	}
	if w.finished != nil {
		w.out = w.finished[w.next].write(w.out[:0])
		hash := uint32(0)
		for _, letter := range w.out {
			hash = hash*31 + uint32(letter)
		}
		w.checksum += int64(hash)
	}
	w.next = (w.next + 1) % w.sections
}
