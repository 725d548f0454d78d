// Runs the program on standard input. with_shared_ptr.cpp is the same interpreter without Tessera.
#include <iostream>
#include <tessera/tessera.hpp>

#include "syntax.hpp"

using tessera::Field, tessera::Mutator, tessera::Ref, tessera::Tagged;

using Value = Ref<Tagged<>>;  // Nil, a number, a Pair or a Closure.

struct Pair {
  Field<Tagged<>> head, tail;
  static constexpr auto fields = tessera::fields<Pair>(&Pair::head, &Pair::tail);
};

struct Binding {
  Field<Tagged<>> value;
  Field<Binding> outer;
  static constexpr auto fields = tessera::fields<Binding>(&Binding::value, &Binding::outer);

  Field<Tagged<>>& at(int distance) { return distance == 0 ? value : outer->at(distance - 1); }
};

struct Expr {
  Form form;
  std::array<Field<Expr>, 3> operands;
  static constexpr auto fields = tessera::fields<Expr>(&Expr::operands);

  Value eval(Mutator& m, Ref<Binding> scope) const;
};

struct Closure {
  Field<Expr> body;
  Field<Binding> scope;
  static constexpr auto fields = tessera::fields<Closure>(&Closure::body, &Closure::scope);
};

std::int64_t number(Value value) {
  return value.is_integer() ? value.integer() : throw std::runtime_error("expected a number");
}

template <class T>
Ref<T> object(Value value) {
  const Ref<T> found = value.as<T>();
  return found ? found : throw std::runtime_error("expected a pair or a function");
}

Value Expr::eval(Mutator& m, Ref<Binding> scope) const {
  const auto operand = [&](std::size_t index) { return operands[index]->eval(m, scope); };
  switch (form.op) {
    case Op::number:
      return Tagged<>::integer(form.number);
    case Op::nil:
      return {};
    case Op::variable:
      return scope->at(form.number);
    case Op::let:
      scope = m.make<Binding>(nullptr, scope);
      scope->value = operand(0);
      return operand(1);
    case Op::function:
      return m.make<Closure>(operands[0], scope);
    case Op::call: {
      const Ref<Closure> callee = object<Closure>(operand(0));
      return callee->body->eval(m, m.make<Binding>(operand(1), callee->scope));
    }
    case Op::set:
      return scope->at(form.number) = operand(0);
    case Op::branch:
      return operand(number(operand(0)) != 0 ? 1 : 2);
    case Op::loop:
      while (number(operand(0)) != 0) operand(1);
      return {};
    case Op::sequence:
      operand(0);
      return operand(1);
    case Op::print:
      std::cout << number(operand(0)) << '\n';
      return {};
    case Op::cons: {
      const Value head = operand(0);
      return m.make<Pair>(head, operand(1));
    }
    case Op::head:
      return object<Pair>(operand(0))->head;
    case Op::tail:
      return object<Pair>(operand(0))->tail;
    case Op::is_pair:
      return Tagged<>::integer(operand(0).as<Pair>() ? 1 : 0);
    default:
      const std::int64_t left = number(operand(0));
      return Tagged<>::integer(calculate(form.op, left, number(operand(1))));
  }
}

Ref<Expr> parse(Mutator& m, Reader& reader) {
  const Form form = reader.open();
  Ref<Expr> expr = m.make<Expr>(form);
  for (std::size_t i = 0; i < form.operands; ++i) expr->operands[i] = parse(m, reader);
  while (!reader.close(form)) expr = m.make<Expr>(form, expr, parse(m, reader));
  return expr;
}

int main() try {
  tessera::Heap heap;
  Mutator m(heap);
  Reader reader(std::cin);
  parse(m, reader)->eval(m, nullptr);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
