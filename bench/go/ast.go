package main

import (
	"slices"
	"strconv"
	"strings"
)

// bench/programs/script.hpp describes the language.
const source = `
  numbers (fn n seed :
    (if n (cons (% seed 1000) (numbers (- n 1) (% (+ (* seed 75) 74) 65537))) 0))
  map (fn f list : (if list (cons (f (head list)) (map f (tail list))) 0))
  filter (fn keep list :
    (if list
      ((fn rest : (if (keep (head list)) (cons (head list) rest) rest)) (filter keep (tail list)))
      0))
  fold (fn f sum list : (if list (fold f (f sum (head list)) (tail list)) sum))
  insert (fn list x :
    (if (if list (< (head list) x) 0) (cons (head list) (insert (tail list) x)) (cons x list)))
  account (fn total history :
    (fn amount :
      (do (set total (% (+ total amount) 1000003)) (fold (fn a b : (+ a b)) total history))))
  open (fn seed : (account seed (fold insert 0 (numbers 12 seed))))
  work (fn client seed :
    (client (fold (fn sum x : (+ sum (* x x))) 0
      (filter (fn x : (% x 3)) (map (fn x : (+ x seed)) (numbers 24 seed))))))
`

const openGlobal, workGlobal = 6, 7

var keywords = strings.Fields("set if do cons head tail + - * % <")

const (
	formAssign = iota
	formBranch
	formSequence
	formCons
	formHead
	formTail
	formAdd
	formSubtract
	formMultiply
	formRemainder
	formLess
	formNumber
	formLocal
	formGlobal
	formFunction
	formCall
)

type expr struct {
	op, number, depth int
	operands          []*expr
}

// An int64, a *pair or a *closure.
type datum = any

type scope struct {
	outer  *scope
	values [3]datum
}

func (s *scope) variable(local *expr) *datum {
	for i := 0; i < local.depth; i++ {
		s = s.outer
	}
	return &s.values[local.number]
}

type pair struct{ head, tail datum }

type closure struct {
	body  *expr
	scope *scope
}

type parser struct {
	words, globals []string
	scopes         [][]string
}

func (p *parser) take() string {
	word := p.words[0]
	p.words = p.words[1:]
	return word
}

func (p *parser) atom(word string) *expr {
	if number, err := strconv.Atoi(word); err == nil {
		return &expr{op: formNumber, number: number}
	}
	for depth := range p.scopes {
		if index := slices.Index(p.scopes[len(p.scopes)-1-depth], word); index >= 0 {
			return &expr{op: formLocal, number: index, depth: depth}
		}
	}
	return &expr{op: formGlobal, number: slices.Index(p.globals, word)}
}

func (p *parser) expression() *expr {
	if word := p.take(); word != "(" {
		return p.atom(word)
	}
	form, outer := &expr{op: formCall}, p.scopes
	if p.words[0] == "fn" {
		form.op = formFunction
		end := slices.Index(p.words, ":")
		p.scopes, p.words = append(p.scopes, p.words[1:end]), p.words[end+1:]
	} else if slices.Contains(keywords, p.words[0]) {
		form.op = slices.Index(keywords, p.take())
	}
	for p.words[0] != ")" {
		form.operands = append(form.operands, p.expression())
	}
	p.take()
	p.scopes = outer
	return form
}

type ast struct {
	base
	globals, clients []datum
}

func newAst(live uint32) workload {
	w := &ast{base: newBase(), clients: make([]datum, 8192*live)}
	p := parser{words: strings.Fields(strings.NewReplacer("(", " ( ", ")", " ) ").Replace(source))}
	for len(p.words) > 0 {
		p.globals = append(p.globals, p.take())
		w.globals = append(w.globals, w.eval(p.expression(), nil))
	}
	for i := range w.clients {
		w.clients[i] = w.call(openGlobal, w.seed(), nil)
	}
	return w
}

func (w *ast) seed() datum { return int64(w.random() % 65_536) }

func (w *ast) call(global int, first, second datum) datum {
	callee := w.globals[global].(*closure)
	return w.eval(callee.body, &scope{callee.scope, [3]datum{first, second}})
}

func (w *ast) eval(e *expr, s *scope) datum {
	switch e.op {
	case formNumber:
		return int64(e.number)
	case formLocal:
		return *s.variable(e)
	case formGlobal:
		return w.globals[e.number]
	case formAssign:
		value := w.eval(e.operands[1], s)
		*s.variable(e.operands[0]) = value
		return value
	case formBranch:
		if test, isNumber := w.eval(e.operands[0], s).(int64); isNumber && test == 0 {
			return w.eval(e.operands[2], s)
		}
		return w.eval(e.operands[1], s)
	case formSequence:
		w.eval(e.operands[0], s)
		return w.eval(e.operands[1], s)
	case formFunction:
		return &closure{e.operands[0], s}
	case formCall:
		callee := w.eval(e.operands[0], s).(*closure)
		inner := &scope{outer: callee.scope}
		for i, operand := range e.operands[1:] {
			inner.values[i] = w.eval(operand, s)
		}
		return w.eval(callee.body, inner)
	case formCons:
		return &pair{w.eval(e.operands[0], s), w.eval(e.operands[1], s)}
	case formHead:
		return w.eval(e.operands[0], s).(*pair).head
	case formTail:
		return w.eval(e.operands[0], s).(*pair).tail
	}
	return calculate(e.op, w.eval(e.operands[0], s).(int64), w.eval(e.operands[1], s).(int64))
}

func calculate(op int, left, right int64) int64 {
	switch {
	case op == formAdd:
		return left + right
	case op == formSubtract:
		return left - right
	case op == formMultiply:
		return left * right
	case op == formRemainder:
		return left % right
	case left < right:
		return 1
	}
	return 0
}

func (w *ast) steps() int { return 80_000 }

func (w *ast) step(int) {
	client := w.clients[w.randomBelow(len(w.clients))]
	w.checksum += w.call(workGlobal, client, w.seed()).(int64)
	opened := w.call(openGlobal, w.seed(), nil)
	w.clients[w.randomBelow(len(w.clients))] = opened
}
