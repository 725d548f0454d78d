package main

// bench/programs/bytecode.h describes the instructions.
const (
	opConstant = iota
	opMove
	opAdd
	opMultiply
	opRemainder
	opTable
	opGet
	opSet
	opGetField
	opSetField
	opIfLess
	opIfNil
	opCall
	opReturn
)

const (
	fVector, fSpawn, fSetUp, fFly, fCollide, fAdvance = 0, 1, 2, 3, 4, 5
	k0, k1, k2, k3, kBatch, kStir, kCells             = 0, 1, 2, 3, 4, 5, 6
	particleBatch                                     = 200
)

type instruction struct{ op, a, b, c uint8 }

var program = []instruction{
	// vector(seed) returns {x, y}.
	{opConstant, 1, k2, 0}, {opTable, 1, 1, 0},
	{opConstant, 2, kStir, 0}, {opConstant, 3, kCells, 0},
	{opMultiply, 0, 0, 2}, {opRemainder, 0, 0, 3}, {opSetField, 1, 0, 0},
	{opMultiply, 0, 0, 0}, {opRemainder, 0, 0, 3}, {opSetField, 1, 1, 0},
	{opReturn, 1, 0, 0},
	// spawn(seed) returns a particle: {position, velocity, collisions}.
	{opConstant, 1, k3, 0}, {opTable, 1, 1, 0},
	{opMove, 2, 0, 0}, {opCall, 2, fVector, 1}, {opSetField, 1, 0, 2},
	{opGetField, 2, 2, 1}, {opCall, 2, fVector, 1}, {opSetField, 1, 1, 2},
	{opConstant, 2, k0, 0}, {opSetField, 1, 2, 2},
	{opReturn, 1, 0, 0},
	// set_up(count) returns a world: {particles, grid}.
	{opTable, 1, 0, 0}, {opConstant, 2, kCells, 0}, {opTable, 2, 2, 0},
	{opConstant, 3, k2, 0}, {opTable, 3, 3, 0}, {opSetField, 3, 0, 1}, {opSetField, 3, 1, 2},
	{opConstant, 4, k0, 0}, {opConstant, 5, k1, 0},
	/* 9 */ {opMove, 6, 4, 0}, {opCall, 6, fSpawn, 1}, {opSet, 1, 4, 6},
	{opAdd, 4, 4, 5}, {opIfLess, 4, 0, 9},
	{opReturn, 3, 0, 0},
	// fly(particle) returns its new cell.
	{opGetField, 1, 0, 0}, {opGetField, 2, 0, 1}, {opConstant, 3, kCells, 0},
	{opGetField, 4, 1, 0}, {opGetField, 5, 2, 0},
	{opAdd, 4, 4, 5}, {opRemainder, 4, 4, 3}, {opSetField, 1, 0, 4},
	{opGetField, 5, 1, 1}, {opGetField, 6, 2, 1},
	{opAdd, 5, 5, 6}, {opRemainder, 5, 5, 3}, {opSetField, 1, 1, 5},
	{opAdd, 4, 4, 5}, {opRemainder, 4, 4, 3},
	{opReturn, 4, 0, 0},
	// collide(particle, other) returns the first one's collisions so far.
	{opGetField, 2, 0, 1}, {opGetField, 3, 1, 1},
	{opSetField, 0, 1, 3}, {opSetField, 1, 1, 2},
	{opGetField, 2, 0, 2}, {opConstant, 3, k1, 0}, {opAdd, 2, 2, 3}, {opSetField, 0, 2, 2},
	{opReturn, 2, 0, 0},
	// advance(world, first) moves a batch, and replaces those that collide in the lowest cells.
	{opGetField, 2, 0, 0}, {opGetField, 3, 0, 1},
	{opConstant, 4, kBatch, 0}, {opAdd, 4, 4, 1}, {opConstant, 5, k0, 0},
	/* 5 */ {opGet, 6, 2, 1}, {opMove, 7, 6, 0}, {opCall, 7, fFly, 1}, {opAdd, 5, 5, 7},
	{opGet, 9, 3, 7}, {opSet, 3, 7, 6}, {opIfNil, 9, 0, 20},
	{opMove, 8, 6, 0}, {opCall, 8, fCollide, 2}, {opAdd, 5, 5, 8},
	{opConstant, 9, kBatch, 0}, {opIfLess, 9, 7, 20},
	{opMove, 8, 5, 0}, {opCall, 8, fSpawn, 1}, {opSet, 2, 1, 8},
	/* 20 */ {opConstant, 9, k1, 0}, {opAdd, 1, 1, 9}, {opIfLess, 1, 4, 5},
	{opReturn, 5, 0, 0},
}

// Go has no tagged words, and an interface would allocate for each integer. An integer is kept
// with its low bit set, so the zero value is nil.
type word struct {
	bits  int64
	table *[]word
}

func boxed(integer int64) word { return word{bits: integer<<1 | 1} }

func (v word) integer() int64 {
	if v.bits&1 == 0 {
		panic("expected a number")
	}
	return v.bits >> 1
}

type function struct {
	constants []word
	code      []instruction
}

type frame struct {
	caller, callee *frame
	function       *function
	registers      [10]word
	resumeAt       int
}

type bytecode struct {
	base
	particles  int
	functions  []*function
	firstFrame *frame
	world      word
}

func newBytecode(live uint32) workload {
	w := &bytecode{base: newBase(), particles: 24_000 * int(live), firstFrame: &frame{}}
	var constants []word
	for _, integer := range []int64{0, 1, 2, 3, particleBatch, 40503, 65521} {
		constants = append(constants, boxed(integer))
	}
	var code []instruction
	for _, in := range program {
		if code = append(code, in); in.op == opReturn {
			w.functions = append(w.functions, &function{constants, code})
			code = nil
		}
	}
	w.world = w.call(fSetUp, boxed(int64(w.particles)), word{})
	return w
}

func (w *bytecode) call(index int, first, second word) word {
	f := w.firstFrame
	f.function = w.functions[index]
	code, r := f.function.code, &f.registers
	r[0], r[1] = first, second
	for pc := 0; ; {
		in := code[pc]
		pc++
		switch in.op {
		case opConstant:
			r[in.a] = f.function.constants[in.b]
		case opMove:
			r[in.a] = r[in.b]
		case opAdd:
			r[in.a] = boxed(r[in.b].integer() + r[in.c].integer())
		case opMultiply:
			r[in.a] = boxed(r[in.b].integer() * r[in.c].integer())
		case opRemainder:
			r[in.a] = boxed(r[in.b].integer() % r[in.c].integer())
		case opTable:
			table := make([]word, r[in.b].integer())
			r[in.a] = word{table: &table}
		case opGet:
			r[in.a] = (*r[in.b].table)[r[in.c].integer()]
		case opSet:
			(*r[in.a].table)[r[in.b].integer()] = r[in.c]
		case opGetField:
			r[in.a] = (*r[in.b].table)[in.c]
		case opSetField:
			(*r[in.a].table)[in.b] = r[in.c]
		case opIfLess:
			if r[in.a].integer() < r[in.b].integer() {
				pc = int(in.c)
			}
		case opIfNil:
			if r[in.a] == (word{}) {
				pc = int(in.c)
			}
		case opCall:
			if f.callee == nil {
				f.callee = &frame{caller: f}
			}
			f.resumeAt = pc
			f = f.callee
			f.function = w.functions[in.b]
			for i := uint8(0); i < in.c; i++ {
				f.registers[i] = r[in.a+i]
			}
			code, r, pc = f.function.code, &f.registers, 0
		case opReturn:
			result := r[in.a]
			if f = f.caller; f == nil {
				return result
			}
			code, r, pc = f.function.code, &f.registers, f.resumeAt
			r[code[pc-1].a] = result
		}
	}
}

func (w *bytecode) steps() int { return 30_000 }

func (w *bytecode) step(int) {
	first := w.randomBelow(w.particles - particleBatch)
	w.checksum += w.call(fAdvance, w.world, boxed(int64(first))).integer()
}
