// Runs the program on standard input. with_tessera.cpp is the same interpreter on Tessera.
#include <iostream>
#include <memory>
#include <variant>

#include "syntax.hpp"

using std::make_shared, std::shared_ptr;

struct Pair;
struct Closure;
using Value = std::variant<std::monostate, int, shared_ptr<Pair>, shared_ptr<Closure>>;

struct Pair {
  Value head, tail;
  Pair(Value first, Value rest) : head(std::move(first)), tail(std::move(rest)) {}

  // Freeing a long list by recursion would overflow the stack.
  ~Pair() {
    while (const auto* next = std::get_if<shared_ptr<Pair>>(&tail)) {
      if (next->use_count() > 1) break;
      tail = std::exchange((*next)->tail, {});
    }
  }
};

struct Binding {
  Value value;
  shared_ptr<Binding> outer;

  Value& at(int distance) { return distance == 0 ? value : outer->at(distance - 1); }
};

struct Expr {
  Form form;
  std::array<shared_ptr<Expr>, 3> operands{};

  [[nodiscard]] Value eval(const shared_ptr<Binding>& scope) const;
};

struct Closure {
  shared_ptr<Expr> body;
  shared_ptr<Binding> scope;
};

std::int64_t number(const Value& value) {
  const int* found = std::get_if<int>(&value);
  return found != nullptr ? *found : throw std::runtime_error("expected a number");
}

template <class T>
const shared_ptr<T>& object(const Value& value) {
  const auto* found = std::get_if<shared_ptr<T>>(&value);
  return found != nullptr ? *found : throw std::runtime_error("expected a pair or a function");
}

Value Expr::eval(const shared_ptr<Binding>& scope) const {
  const auto operand = [&](std::size_t index) { return operands[index]->eval(scope); };
  switch (form.op) {
    case Op::number:
      return form.number;
    case Op::nil:
      return {};
    case Op::variable:
      return scope->at(form.number);
    case Op::let: {
      const auto inner = make_shared<Binding>(Binding{{}, scope});
      inner->value = operands[0]->eval(inner);  // A closure makes a cycle, which is never freed.
      return operands[1]->eval(inner);
    }
    case Op::function:
      return make_shared<Closure>(Closure{operands[0], scope});
    case Op::call: {
      const Value function = operand(0);
      const shared_ptr<Closure>& callee = object<Closure>(function);
      return callee->body->eval(make_shared<Binding>(Binding{operand(1), callee->scope}));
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
      Value head = operand(0);
      return make_shared<Pair>(std::move(head), operand(1));
    }
    case Op::head:
      return object<Pair>(operand(0))->head;
    case Op::tail:
      return object<Pair>(operand(0))->tail;
    case Op::is_pair:
      return std::holds_alternative<shared_ptr<Pair>>(operand(0)) ? 1 : 0;
    default:
      const std::int64_t left = number(operand(0));
      return calculate(form.op, left, number(operand(1)));
  }
}

shared_ptr<Expr> parse(Reader& reader) {
  const Form form = reader.open();
  shared_ptr<Expr> expr = make_shared<Expr>(Expr{form});
  for (std::size_t i = 0; i < form.operands; ++i) expr->operands[i] = parse(reader);
  while (!reader.close(form)) expr = make_shared<Expr>(Expr{form, {expr, parse(reader)}});
  return expr;
}

int main() try {
  Reader reader(std::cin);
  static_cast<void>(parse(reader)->eval(nullptr));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
