package main

import "encoding/binary"

// A workload builds its live set when it is made, then runs in steps of some tens of microseconds.
//
// An array whose length is fixed is held by a plain pointer, which is a third the size of a slice.
type workload interface {
	steps() int
	step(index int)
	// Completes the work that steps left to other goroutines, and returns the checksum.
	finish() int64
}

type base struct {
	checksum int64
	state    uint64
	_        [64]byte // Keeps two copies' states out of one cache line.
}

func newBase() base { return base{state: 0x9E3779B97F4A7C15} }

func (b *base) finish() int64 { return b.checksum }

// 31 bits of xorshift64.
func (b *base) random() uint32 {
	state := b.state
	state ^= state << 13
	state ^= state >> 7
	state ^= state << 17
	b.state = state
	return uint32(state >> 33)
}

func (b *base) randomBelow(bound int) uint32 { return b.random() % uint32(bound) }

// Go compiles a loop over bytes to memset only when they are zero.
func fill(bytes []byte, with byte) {
	word := uint64(with) * 0x0101010101010101
	done := 0
	for ; done < 64 && done+8 <= len(bytes); done += 8 {
		binary.LittleEndian.PutUint64(bytes[done:], word)
	}
	if done == 0 {
		for i := range bytes {
			bytes[i] = with
		}
		return
	}
	for done < len(bytes) {
		done += copy(bytes[done:], bytes[:done])
	}
}
