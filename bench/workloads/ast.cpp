#include <stdexcept>

#include "bench/programs/script.hpp"
#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

using script::Op;

/// An integer, a Pair or a Closure.
using Datum = Tagged<>;

struct Expr {
  Op op;
  std::uint32_t number;
  std::uint32_t depth;
  Field<Refs<Expr>> operands;
  static constexpr auto fields = tessera::fields<Expr>(&Expr::operands);
};

struct Scope {
  Field<Scope> outer;
  std::array<Field<Datum>, script::max_arguments> values;
  static constexpr auto fields = tessera::fields<Scope>(&Scope::outer, &Scope::values);
};

struct Pair {
  Field<Datum> head;
  Field<Datum> tail;
  static constexpr auto fields = tessera::fields<Pair>(&Pair::head, &Pair::tail);
};

struct Closure {
  Field<Expr> body;
  Field<Scope> scope;
  static constexpr auto fields = tessera::fields<Closure>(&Closure::body, &Closure::scope);
};

/// Short-lived objects under deep stacks: a tree-walking interpreter, with a scope for each call.
class Ast final : public HeapWorkload {
 public:
  explicit Ast(const Setting& setting)
      : HeapWorkload(setting.heap),
        globals_(m.make_array<Field<Datum>>(script::global_count)),
        clients_(m.make_array<Field<Datum>>(8192 * setting.live)) {
    for (std::size_t i = 0; i < script::global_count; ++i) {
      globals_[i] = eval(*build(script::globals()[i]), nullptr);
    }
    for (Field<Datum>& client : *clients_) client = call(script::open_global, seed(), nullptr);
  }

  void step(int /*index*/) override {
    const Ref<Datum> client = clients_[random_below(clients_->size())];
    add_to_checksum(integer(call(script::work_global, client, seed())));
    const Ref<Datum> opened = call(script::open_global, seed(), nullptr);
    clients_[random_below(clients_->size())] = opened;
  }

 private:
  static std::int64_t integer(Ref<Datum> value) {
    return value.is_integer() ? value.integer() : throw std::runtime_error("expected a number");
  }

  template <class T>
  static Ref<T> object(Ref<Datum> value) {
    const Ref<T> found = value.as<T>();
    return found ? found : throw std::runtime_error("expected a pair or a function");
  }

  static Field<Datum>& variable(const Expr& local, Ref<Scope> scope) {
    for (std::uint32_t i = 0; i < local.depth; ++i) scope = scope->outer;
    return scope->values[local.number];
  }

  Ref<Datum> seed() { return Datum::integer(random() % 65'536); }

  Ref<Expr> build(const script::Syntax& syntax) {
    const Ref<Refs<Expr>> operands = m.make_array<Field<Expr>>(syntax.operands.size());
    for (std::size_t i = 0; i < operands->size(); ++i) operands[i] = build(syntax.operands[i]);
    return m.make<Expr>(syntax.op, syntax.number, syntax.depth, operands);
  }

  Ref<Datum> call(std::uint32_t global, Ref<Datum> first, Ref<Datum> second) {
    const Ref<Closure> callee = object<Closure>(globals_[global]);
    const Ref<Scope> scope = m.make<Scope>(callee->scope);
    scope->values[0] = first;
    scope->values[1] = second;
    return eval(*callee->body, scope);
  }

  Ref<Datum> eval(const Expr& expr, Ref<Scope> scope) {
    const auto operand = [&](std::size_t index) { return eval(*expr.operands[index], scope); };
    switch (expr.op) {
      case Op::number:
        return Datum::integer(expr.number);
      case Op::local:
        return variable(expr, scope);
      case Op::global:
        return globals_[expr.number];
      case Op::assign: {
        const Ref<Datum> value = operand(1);
        variable(*expr.operands[0], scope) = value;
        return value;
      }
      case Op::branch:
        return operand(operand(0) == Datum::integer(0) ? 2 : 1);
      case Op::sequence:
        operand(0);
        return operand(1);
      case Op::function:
        return m.make<Closure>(expr.operands[0], scope);
      case Op::call: {
        const Ref<Closure> callee = object<Closure>(operand(0));
        const Ref<Scope> inner = m.make<Scope>(callee->scope);
        for (std::size_t i = 1; i < expr.operands->size(); ++i) inner->values[i - 1] = operand(i);
        return eval(*callee->body, inner);
      }
      case Op::cons: {
        const Ref<Datum> head = operand(0);
        return m.make<Pair>(head, operand(1));
      }
      case Op::head:
        return object<Pair>(operand(0))->head;
      case Op::tail:
        return object<Pair>(operand(0))->tail;
      default:
        const std::int64_t left = integer(operand(0));
        return Datum::integer(script::calculate(expr.op, left, integer(operand(1))));
    }
  }

  Ref<Refs<Datum>> globals_;
  Ref<Refs<Datum>> clients_;
};

}  // namespace

void run_ast(Copy& copy, const Setting& setting) { run_workload<Ast>(copy, setting); }

}  // namespace tessera::bench
