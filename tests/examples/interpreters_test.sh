#!/usr/bin/env bash
# Usage: interpreters_test.sh SOURCES WITH_SHARED_PTR WITH_TESSERA
set -euo pipefail
sources=$1 with_shared_ptr=$2 with_tessera=$3

die() {
  echo "$*" >&2
  exit 1
}

# Usage: expect PROGRAM OUTPUT TESSERA_OPTIONS...
expect() {
  local program=$1 expected=$2 options
  shift 2
  [[ $("$with_shared_ptr" <<<"$program" 2>&1) == "$expected" ]] || die "with shared_ptr: $program"
  for options; do
    [[ $(TESSERA_OPTIONS=$options "$with_tessera" <<<"$program" 2>&1) == "$expected" ]] ||
      die "with $options: $program"
  done
}

expect "$(<"$sources/demo.lisp")" "$(<"$sources/demo.txt")" \
  collector={regional,parallel,concurrent},heap=32M,young=2M
expect 'let map (fn f (fn list (if (pair? list) (cons (f (head list)) (map f (tail list))) nil)))
        let add (fn a (fn b (+ a b)))
        (map (fn x (print x)) (map (add 10) (cons 1 (cons 2 nil))))' $'11\n12' \
  collector={regional,parallel,concurrent},heap=8M,verify=stress
expect '(head 1)' 'expected a pair or a function' heap=8M
expect '(+ 1 nil)' 'expected a number' heap=8M
expect '(/ 1 0)' 'division by zero' heap=8M
expect '(print x)' 'unknown name x' heap=8M
expect '(print 1' 'the program ends too soon' heap=8M

(($(wc -l <"$sources/with_tessera.cpp") <= $(wc -l <"$sources/with_shared_ptr.cpp"))) ||
  die "the interpreter on Tessera is the longer one"

if sed -n '/^```c++$/,/^```$/{/^```/!p}' "$sources/../../docs/tutorial.md" |
  grep -vxFf "$sources/with_tessera.cpp"; then
  die "the tutorial quotes these lines, which the interpreter does not have"
fi
