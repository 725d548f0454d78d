#pragma once

#include <stdexcept>

#include "bench/harness/workload.hpp"
#include "bench/native/sharing.hpp"
#include "bench/programs/bytecode.h"

namespace tessera::bench::native {

template <class Memory>
class Bytecode final : public Workload {
  using New = Objects<Memory>;
  using Shared = Sharing<Memory>;
  template <class T>
  using Ptr = Owner<Memory, T>;

 public:
  explicit Bytecode(std::uint32_t live)
      : particles_(VM_PARTICLES * live),
        functions_(New::template make_array<Function>(VM_FUNCTIONS)),
        first_frame_(New::template make<Frame>()) {
    const auto constants = Shared::template make_nulls<Table>(VM_CONSTANTS);
    for (std::uint32_t i = 0; i < VM_CONSTANTS; ++i) (*constants)[i] = Value(vm_constants[i]);
    const vm_instruction* next = vm_program;
    for (Ptr<Function>& function : *functions_) {
      function = New::template make_unfilled<Function>(vm_function_length(next));
      function->constants = constants;
      std::copy_n(next, function->size, function->begin());
      next += function->size;
    }
    world_ = call(F_SET_UP, Value(std::int64_t{particles_}), Value());
  }

  void step(int /*index*/) override {
    const std::int64_t first = random_below(particles_ - VM_BATCH);
    add_to_checksum(call(F_ADVANCE, world_, Value(first)).integer());
  }

 private:
  struct Table;
  using Value = typename Shared::template Value<Table>;
  struct Table : Array<Value, typename Shared::Header> {
    using Array<Value, typename Shared::Header>::Array;
  };
  struct Prototype {
    typename Shared::template Ptr<Table> constants{};
  };
  using Function = Array<vm_instruction, Prototype>;
  struct Frame {
    Frame* caller = nullptr;
    Ptr<Frame> callee{};
    Function* function = nullptr;
    Value registers[VM_REGISTERS]{};
    std::size_t resume_at = 0;
  };

  [[noreturn]] static void fail() { throw std::runtime_error("an instruction has a bad operand"); }

  static std::int64_t integer(const Value& value) {
    if (!value.is_integer()) fail();
    return value.integer();
  }

  static Value& element(const Value& value, std::int64_t index) {
    Table* table = value.object();
    if (table == nullptr || static_cast<std::uint64_t>(index) >= table->size) fail();
    return table->begin()[index];
  }

  [[gnu::flatten]] Value call(std::uint32_t function, const Value& first, const Value& second) {
    Frame* frame = &*first_frame_;
    frame->function = &*(*functions_)[function];
    frame->registers[0] = first;
    frame->registers[1] = second;
    frame->resume_at = 0;

  enter:
    const vm_instruction* const code = frame->function->begin();
    const Value* const constants = frame->function->constants->begin();
    Value* const r = frame->registers;
    for (const vm_instruction* pc = code + frame->resume_at;;) {
      const vm_instruction in = *pc++;
      switch (static_cast<vm_op>(in.op)) {
        case OP_CONSTANT:
          r[in.a] = constants[in.b];
          break;
        case OP_MOVE:
          r[in.a] = r[in.b];
          break;
        case OP_ADD:
          r[in.a] = Value(integer(r[in.b]) + integer(r[in.c]));
          break;
        case OP_MULTIPLY:
          r[in.a] = Value(integer(r[in.b]) * integer(r[in.c]));
          break;
        case OP_REMAINDER:
          if (integer(r[in.c]) == 0) fail();
          r[in.a] = Value(integer(r[in.b]) % integer(r[in.c]));
          break;
        case OP_TABLE:
          r[in.a] = Value(
              Shared::template make_nulls<Table>(static_cast<std::uint32_t>(integer(r[in.b]))));
          break;
        case OP_GET:
          r[in.a] = element(r[in.b], integer(r[in.c]));
          break;
        case OP_SET:
          element(r[in.a], integer(r[in.b])) = r[in.c];
          break;
        case OP_GET_FIELD:
          r[in.a] = element(r[in.b], in.c);
          break;
        case OP_SET_FIELD:
          element(r[in.a], in.b) = r[in.c];
          break;
        case OP_IF_LESS:
          if (integer(r[in.a]) < integer(r[in.b])) pc = code + in.c;
          break;
        case OP_IF_NIL:
          if (r[in.a].is_nil()) pc = code + in.c;
          break;
        case OP_CALL:
          if (!frame->callee) frame->callee = New::template make<Frame>(frame);
          frame->resume_at = static_cast<std::size_t>(pc - code);
          frame = &*frame->callee;
          frame->function = &*(*functions_)[in.b];
          for (int i = 0; i < in.c; ++i) frame->registers[i] = r[in.a + i];
          frame->resume_at = 0;
          goto enter;
        case OP_RETURN:
          if (frame->caller == nullptr) return r[in.a];
          frame = frame->caller;
          frame->registers[frame->function->begin()[frame->resume_at - 1].a] = r[in.a];
          goto enter;
      }
    }
  }

  std::uint32_t particles_;
  Ptr<Array<Ptr<Function>>> functions_;
  Ptr<Frame> first_frame_;
  Value world_;
};

}  // namespace tessera::bench::native
