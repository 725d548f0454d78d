// r15 holds the mutator. Arguments go in rdi and rsi, and results in rax. Temporaries take the
// other preserved registers, and then the frame.
#include "bench/embedding/compiler.hpp"

#include <asmjit/x86.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstring>
#include <functional>
#include <span>
#include <stdexcept>

namespace tessera::bench::jit {
namespace {

using namespace asmjit::x86;
using asmjit::Label;
using Op = Expression::Op;

constexpr std::array<Gpq, 5> preserved{rbx, rbp, r12, r13, r14};
constexpr std::array<Gpq, 2> arguments{rdi, rsi};

thread_local std::jmp_buf* escape = nullptr;

/// An exception could not unwind generated frames.
[[noreturn]] void out_of_memory() { std::longjmp(*escape, 1); }

void check(bool succeeded, const char* problem) {
  if (!succeeded) throw std::runtime_error(problem);
}

struct StackMap {
  tessera_stack_map head;
  std::vector<std::uint32_t> slots;
  std::vector<std::uint32_t> saved_at;
};

/// What the functions of a program share.
struct Module {
  Module(const tessera_contract& terms, const std::vector<Function>& source, std::size_t embedded)
      : contract(terms), functions(source) {
    holder.init(asmjit::Environment::host());
    holder.attach(&a);
    for (std::size_t i = 0; i < functions.size(); ++i) starts.push_back(a.newLabel());
    for (std::size_t i = 0; i < embedded; ++i) constants.push_back(a.newLabel());
  }

  const tessera_contract& contract;
  const std::vector<Function>& functions;
  asmjit::CodeHolder holder;
  Assembler a;
  std::vector<Label> starts;
  std::vector<Label> constants;
  std::vector<StackMap> maps;
};

/// Compiles one function, with room for `room` temporaries.
class Generator {
 public:
  Generator(Module& module, std::size_t room)
      : module_(module),
        a_(module.a),
        contract_(module.contract),
        saved_(std::min(room, preserved.size())),
        spilled_(room - saved_ + (room % 2 == 0 ? 1 : 0)) {}  // Calls need the stack aligned.

  /// Returns how many temporaries it took.
  std::size_t compile(std::size_t number, int inlining) {
    const Function& function = module_.functions[number];
    a_.align(asmjit::AlignMode::kCode, 16);
    a_.bind(module_.starts[number]);
    for (const Gpq& each : std::span(preserved).first(saved_)) a_.push(each);
    if (spilled_ != 0) a_.sub(rsp, 8 * spilled_);
    Scope scope{{}, inlining};
    for (const Kind kind : function.parameters)
      scope.parameters.push_back(hold(arguments.at(scope.parameters.size()), kind));
    a_.test(dword_ptr(r15, contract_.polling_page), eax);
    note_safepoint(live_);

    emit(function.body, scope);
    if (spilled_ != 0) a_.add(rsp, 8 * spilled_);
    for (std::size_t i = saved_; i-- != 0;) a_.pop(preserved[i]);
    a_.ret();
    for (const auto& path : slow_paths_) path();
    return most_;
  }

 private:
  struct Value {
    asmjit::Operand place;  ///< An immediate, a register or a word of the frame.
    Kind kind;
  };
  struct Scope {
    std::vector<Value> parameters;
    int inlining;
  };

  static Mem mask(std::int32_t offset) {
    Mem word = qword_ptr_abs(static_cast<std::uint64_t>(std::int64_t{offset}));
    word.setSegment(fs);
    return word;
  }
  template <class F>
  void call_native(F* function) {
    a_.mov(r11, reinterpret_cast<std::uintptr_t>(function));
    a_.call(r11);
  }
  void move(const asmjit::Operand& to, const asmjit::Operand& from) {
    a_.emit(Inst::kIdMov, to, from);
  }
  Gpq in_register(const Value& value, const Gpq& scratch) {
    if (value.place.isReg()) return value.place.as<Gpq>();
    move(scratch, value.place);
    return scratch;
  }

  Value hold(const Gpq& from, Kind kind) {
    const std::size_t index = live_.size();
    live_.push_back(kind);
    most_ = std::max(most_, live_.size());
    Value held{index < preserved.size()
                   ? asmjit::Operand(preserved[index])
                   : asmjit::Operand(
                         qword_ptr(rsp, static_cast<std::int32_t>(8 * (index - preserved.size())))),
               kind};
    move(held.place, from);
    return held;
  }

  /// For the poll or the call that has just been emitted.
  void note_safepoint(const std::vector<Kind>& live) {
    StackMap& map = module_.maps.emplace_back();
    map.head.offset = static_cast<std::uint32_t>(a_.offset());
    map.head.frame_bytes = static_cast<std::uint32_t>(8 * (saved_ + spilled_));
    for (std::size_t i = 0; i < live.size(); ++i) {
      if (live[i] != Kind::reference) continue;
      if (i < preserved.size())
        map.head.registers |= static_cast<std::uint16_t>(1U << preserved[i].id());
      if (i >= preserved.size())
        map.slots.push_back(static_cast<std::uint32_t>(8 * (i - preserved.size())));
    }
    for (std::size_t i = 0; i < saved_; ++i) {
      map.head.saved |= static_cast<std::uint16_t>(1U << preserved[i].id());
      map.saved_at.push_back(map.head.frame_bytes - static_cast<std::uint32_t>(8 * (i + 1)));
    }
  }

  /// Returns the start of a slow path, which is emitted after the function and goes on at `resume`.
  Label out_of_line(const Label& resume, std::function<void()> body) {
    const Label start = a_.newLabel();
    slow_paths_.emplace_back([this, start, resume, emit_body = std::move(body)] {
      a_.bind(start);
      emit_body();
      a_.jmp(resume);
    });
    return start;
  }

  /// A value that outlasts calls.
  Value evaluate(const Expression& expression, const Scope& scope) {
    if (expression.op == Op::integer) return {asmjit::Imm(expression.number), Kind::integer};
    if (expression.op == Op::null) return {asmjit::Imm(0), Kind::reference};
    if (expression.op == Op::parameter)
      return scope.parameters.at(static_cast<std::size_t>(expression.number));
    const Kind kind = emit(expression, scope);
    return hold(rax, kind);
  }

  std::vector<Value> evaluate_all(std::span<const Expression> expressions, const Scope& scope) {
    std::vector<Value> values;
    for (const Expression& each : expressions) values.push_back(evaluate(each, scope));
    return values;
  }

  /// Leaves the value in rax.
  Kind emit(const Expression& expression, const Scope& scope) {
    const std::size_t before = live_.size();
    const std::span operands(expression.operands);
    Kind kind = Kind::reference;
    switch (expression.op) {
      case Op::integer:
      case Op::null:
      case Op::parameter: {
        const Value value = evaluate(expression, scope);
        move(rax, value.place);
        kind = value.kind;
        break;
      }
      case Op::constant:
        load(qword_ptr(module_.constants.at(static_cast<std::size_t>(expression.number))));
        break;
      case Op::add: {
        const std::vector<Value> terms = evaluate_all(operands.first(operands.size() - 1), scope);
        kind = emit(operands.back(), scope);
        for (const Value& term : terms) a_.emit(Inst::kIdAdd, rax, term.place);
        break;
      }
      case Op::load:
        load(slot(evaluate_all(operands, scope)));
        break;
      case Op::store:
        store(evaluate_all(operands, scope));
        kind = Kind::integer;
        break;
      case Op::make:
        make(expression.type, evaluate_all(operands, scope));
        break;
      case Op::call:
        kind = call(static_cast<std::size_t>(expression.number), operands, scope);
        break;
      case Op::choose: {
        const Label otherwise = a_.newLabel();
        const Label done = a_.newLabel();
        emit(operands[0], scope);
        a_.test(rax, rax);
        a_.jz(otherwise);
        kind = emit(operands[1], scope);
        a_.jmp(done);
        a_.bind(otherwise);
        emit(operands[2], scope);
        a_.bind(done);
        break;
      }
    }
    live_.resize(before);
    return kind;
  }

  Kind call(std::size_t number, std::span<const Expression> operands, const Scope& scope) {
    const Function& function = module_.functions.at(number);
    if (scope.inlining > 0)
      return emit(function.body, {evaluate_all(operands, scope), scope.inlining - 1});
    const std::vector<Kind> outer = live_;
    if (!operands.empty()) {
      const std::vector<Value> first = evaluate_all(operands.first(operands.size() - 1), scope);
      emit(operands.back(), scope);
      move(arguments.at(first.size()), rax);
      for (std::size_t i = 0; i < first.size(); ++i) move(arguments[i], first[i].place);
    }
    a_.call(module_.starts[number]);
    note_safepoint(outer);
    return function.result;
  }

  Mem slot(const std::vector<Value>& operands) {
    const Gpq object = in_register(operands[0], rcx);
    if (!operands[1].place.isImm())
      return qword_ptr(object, in_register(operands[1], rdx), 3, contract_.data);
    return qword_ptr(
        object, contract_.data + 8 * operands[1].place.as<asmjit::Imm>().valueAs<std::int32_t>());
  }

  void load(const Mem& from) {
    a_.mov(rax, from);
    if (!contract_.needs_load) return;
    const Label done = a_.newLabel();
    a_.test(mask(contract_.bad), rax);
    a_.jnz(out_of_line(done, [this, from] {
      a_.lea(rdi, from);
      a_.mov(rsi, rax);
      call_native(contract_.heal);
    }));
    a_.bind(done);
  }

  void store(const std::vector<Value>& operands) {
    const Label done = a_.newLabel();
    a_.lea(rdi, slot(operands));
    move(rsi, operands[2].place);
    a_.test(mask(contract_.watched), rdi);
    a_.jz(done);
    if (contract_.needs_diverted) {
      a_.test(mask(contract_.diverted), rdi);
      a_.jnz(out_of_line(done, [this] {
        a_.push(rdi);
        a_.push(rsi);
        call_native(contract_.before_store);
        a_.pop(rsi);
        a_.pop(rdi);
      }));
    }
    if (contract_.needs_card) {
      a_.test(mask(contract_.remembered), rsi);
      a_.jz(done);
      a_.mov(rax, rdi);
      a_.shr(rax, contract_.card_shift);
      a_.add(rax, mask(contract_.cards));
      a_.mov(byte_ptr(rax), contract_.dirty_card);
    }
    a_.bind(done);
    a_.mov(qword_ptr(rdi), rsi);
    a_.xor_(eax, eax);
  }

  void make(const tessera_type* type, const std::vector<Value>& fields) {
    std::size_t bytes = 0;
    std::uint64_t header = 0;
    check(tessera_get_shape(type, &bytes, &header) &&
              bytes == static_cast<std::size_t>(contract_.data) + 8 * fields.size(),
          "make needs a value for each word of a small type");
    const Label done = a_.newLabel();
    a_.mov(rax, qword_ptr(r15, contract_.top));
    a_.lea(rcx, qword_ptr(rax, static_cast<std::int32_t>(bytes)));
    a_.cmp(rcx, qword_ptr(r15, contract_.limit));
    a_.ja(out_of_line(done, [this, type, done, live = live_] {
      a_.mov(rdi, r15);
      a_.mov(rsi, reinterpret_cast<std::uintptr_t>(type));
      a_.xor_(edx, edx);
      a_.mov(rax, reinterpret_cast<std::uintptr_t>(contract_.allocate));
      call_native(contract_.call);
      note_safepoint(live);
      a_.test(rax, rax);
      a_.jnz(done);
      call_native(out_of_memory);
    }));
    a_.mov(qword_ptr(r15, contract_.top), rcx);
    a_.mov(qword_ptr(rax), header);
    a_.bind(done);
    std::int32_t offset = contract_.data;
    for (const Value& field : fields) {
      move(qword_ptr(rax, std::exchange(offset, offset + 8)),
           field.place.isImm() ? field.place : asmjit::Operand(in_register(field, rcx)));
    }
  }

  Module& module_;
  Assembler& a_;
  const tessera_contract& contract_;
  const std::size_t saved_;
  const std::size_t spilled_;
  std::vector<Kind> live_;  ///< By temporary.
  std::size_t most_ = 0;
  std::vector<std::function<void()>> slow_paths_;
};

/// Emits a C function that calls one of the program's, and returns its offset.
std::size_t emit_entry(Module& module, std::size_t function) {
  Assembler& a = module.a;
  const std::size_t start = a.offset();
  a.push(r15);
  a.mov(r15, rdi);
  a.mov(rdi, rsi);
  a.call(module.starts[function]);
  module.maps.push_back(
      {{static_cast<std::uint32_t>(a.offset()), 8, 0, 1U << 15, 0, nullptr, nullptr}, {}, {0}});
  a.pop(r15);
  a.ret();
  return start;
}

}  // namespace

struct Program::Memory {
  asmjit::JitAllocator allocator;
  void* executable = nullptr;
  void* writable = nullptr;
};

Program::Program(const tessera_heap* heap, tessera_mutator* m,
                 const std::vector<Function>& functions, const std::vector<tessera_ref>& constants,
                 int inlining)
    : memory_(std::make_unique<Memory>()) {
  tessera_contract contract{};
  if (tessera_get_contract(heap, TESSERA_CONTRACT_VERSION, &contract) != TESSERA_OK)
    throw std::runtime_error(tessera_last_message());
  Module module(contract, functions, constants.size());
  Module trial(contract, functions, constants.size());  // Only to learn each frame's size.
  std::vector<std::size_t> entries;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    Generator(module, Generator(trial, 0).compile(i, inlining)).compile(i, inlining);
    entries.push_back(emit_entry(module, i));
  }
  module.a.align(asmjit::AlignMode::kData, 64);
  const std::size_t pool = module.a.offset();
  for (std::size_t i = 0; i < constants.size(); ++i) {
    module.a.bind(module.constants[i]);
    module.a.embedUInt64(constants[i]);
  }

  // The code is position-independent, and in one section.
  const std::size_t bytes = module.a.offset();
  check(
      memory_->allocator.alloc(&memory_->executable, &memory_->writable, bytes) == asmjit::kErrorOk,
      "no memory for generated code");
  // The load barrier heals a constant through the address that it was read from.
  check(memory_->executable == memory_->writable,
        "this compiler needs memory that is both writable and executable");
  auto* const start = static_cast<std::byte*>(memory_->writable);
  std::memcpy(start, module.a.bufferData(), bytes);
  for (const std::size_t offset : entries)
    entries_.push_back(reinterpret_cast<Entry>(start + offset));

  std::vector<tessera_stack_map> maps;
  for (const StackMap& map : module.maps) {
    tessera_stack_map& head = maps.emplace_back(map.head);
    head.slot_count = static_cast<std::uint32_t>(map.slots.size());
    head.slots = map.slots.data();
    head.saved_at = map.saved_at.data();
  }
  std::vector<tessera_slot*> references;
  for (std::size_t i = 0; i < constants.size(); ++i)
    references.push_back(reinterpret_cast<tessera_slot*>(start + pool) + i);
  const tessera_code code{
      start, bytes, maps.data(), maps.size(), references.data(), references.size()};
  if (tessera_add_code(m, &code) != TESSERA_OK) throw std::runtime_error(tessera_last_message());
}

Program::~Program() { tessera_remove_code(tessera_current(), memory_->executable); }

std::uint64_t Program::run(tessera_mutator* m, std::size_t function, std::uint64_t argument) const {
  const tessera_checkpoint checkpoint = tessera_save(m);
  std::jmp_buf here;
  escape = &here;
  if (setjmp(here) != 0) {
    tessera_unwind(m, checkpoint);
    throw std::bad_alloc();
  }
  return entries_.at(function)(m, argument);
}

}  // namespace tessera::bench::jit
