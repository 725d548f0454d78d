#pragma once

#include <array>
#include <stdexcept>
#include <utility>

#include "bench/harness/workload.hpp"
#include "bench/native/sharing.hpp"
#include "bench/programs/script.hpp"

namespace tessera::bench::native {

template <class Memory>
class Ast final : public Workload {
  using New = Objects<Memory>;
  using Shared = Sharing<Memory>;
  using Header = typename Shared::Header;
  using Op = script::Op;
  template <class T>
  using Ptr = Owner<Memory, T>;

 public:
  explicit Ast(std::uint32_t live)
      : program_(New::template make_array<Expr>(script::global_count)),
        globals_(New::template make_nulls<Array<Value>>(script::global_count)),
        clients_(New::template make_nulls<Array<Value>>(8192 * live)) {
    for (std::uint32_t i = 0; i < script::global_count; ++i) {
      (*program_)[i] = build(script::globals()[i]);
      (*globals_)[i] = eval(*(*program_)[i], nullptr);
    }
    for (Value& client : *clients_) client = call(script::open_global, seed(), Value());
  }

  void step(int /*index*/) override {
    const Value& client = (*clients_)[random_below(clients_->size)];
    add_to_checksum(integer(call(script::work_global, client, seed())));
    Value opened = call(script::open_global, seed(), Value());
    (*clients_)[random_below(clients_->size)] = std::move(opened);
  }

 private:
  struct Expr {
    Op op;
    std::uint32_t number;
    std::uint32_t depth;
    Ptr<Array<Ptr<Expr>>> operands;
  };
  struct Pair;
  struct Closure;
  struct Cell : Header {
    bool is_pair;

    static void drop(Cell* cell) {
      cell->is_pair ? New::drop(static_cast<Pair*>(cell)) : New::drop(static_cast<Closure*>(cell));
    }
  };
  using Value = typename Shared::template Value<Cell>;
  struct Scope;
  using ScopePtr = typename Shared::template Ptr<Scope>;
  struct Scope : Header {
    ScopePtr outer;
    std::array<Value, script::max_arguments> values{};
  };
  struct Pair : Cell {
    Value head;
    Value tail;
  };
  struct Closure : Cell {
    const Expr* body;
    ScopePtr scope;
  };

  static std::int64_t integer(const Value& value) {
    return value.is_integer() ? value.integer() : throw std::runtime_error("expected a number");
  }

  template <class T>
  static T& object(const Value& value) {
    Cell* cell = value.object();
    if (cell == nullptr || cell->is_pair != std::is_same_v<T, Pair>) {
      throw std::runtime_error("expected a pair or a function");
    }
    return static_cast<T&>(*cell);
  }

  static Value& variable(const Expr& local, Scope* scope) {
    for (std::uint32_t i = 0; i < local.depth; ++i) scope = &*scope->outer;
    return scope->values[local.number];
  }

  Value seed() { return Value(std::int64_t{random() % 65'536}); }

  static Ptr<Expr> build(const script::Syntax& syntax) {
    auto operands =
        New::template make_array<Expr>(static_cast<std::uint32_t>(syntax.operands.size()));
    std::ranges::transform(syntax.operands, operands->begin(), build);
    return New::template make<Expr>(syntax.op, syntax.number, syntax.depth, std::move(operands));
  }

  Value call(std::uint32_t global, const Value& first, const Value& second) {
    const Closure& callee = object<Closure>((*globals_)[global]);
    const ScopePtr scope = Shared::template make<Scope>(Header{}, callee.scope);
    scope->values[0] = first;
    scope->values[1] = second;
    return eval(*callee.body, scope);
  }

  /// A pointer that counts is lent by reference, and a plain one by value.
  using Lent = std::conditional_t<collected<Memory>, ScopePtr, const ScopePtr&>;

  Value eval(const Expr& expr, Lent scope) {
    const auto operand = [&](std::uint32_t index) { return eval(*(*expr.operands)[index], scope); };
    switch (expr.op) {
      case Op::number:
        return Value(std::int64_t{expr.number});
      case Op::local:
        return variable(expr, &*scope);
      case Op::global:
        return (*globals_)[expr.number];
      case Op::assign:
        return variable(*(*expr.operands)[0], &*scope) = operand(1);
      case Op::branch: {
        const Value test = operand(0);
        return operand(test.is_integer() && test.integer() == 0 ? 2 : 1);
      }
      case Op::sequence:
        operand(0);
        return operand(1);
      case Op::function:
        return Value(Shared::template make<Closure>(Cell{{}, false}, &*(*expr.operands)[0], scope));
      case Op::call: {
        const Value function = operand(0);
        const Closure& callee = object<Closure>(function);
        const ScopePtr inner = Shared::template make<Scope>(Header{}, callee.scope);
        for (std::uint32_t i = 1; i < expr.operands->size; ++i) inner->values[i - 1] = operand(i);
        return eval(*callee.body, inner);
      }
      case Op::cons: {
        Value head = operand(0);
        return Value(Shared::template make<Pair>(Cell{{}, true}, std::move(head), operand(1)));
      }
      case Op::head:
        return object<Pair>(operand(0)).head;
      case Op::tail:
        return object<Pair>(operand(0)).tail;
      default:
        const std::int64_t left = integer(operand(0));
        return Value(script::calculate(expr.op, left, integer(operand(1))));
    }
  }

  Ptr<Array<Ptr<Expr>>> program_;
  Ptr<Array<Value>> globals_;
  Ptr<Array<Value>> clients_;
};

}  // namespace tessera::bench::native
