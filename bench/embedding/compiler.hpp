// A small compiler for a language of integers and references, to show the contract in
// docs/compiled.md at work. Values stay in registers across polls, allocations and calls.
#pragma once

#include <tessera/compiled.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace tessera::bench::jit {

enum class Kind : bool { integer, reference };

struct Expression {
  enum class Op : std::uint8_t {
    integer,  ///< `number`.
    null,
    constant,   ///< The reference that the program embeds at index `number`.
    parameter,  ///< Number `number`.
    add,        ///< The sum of the operands.
    load,       ///< Of an object, and the index of a word in its struct.
    store,      ///< The same, and a reference. Gives zero.
    make,       ///< An object of `type`, whose words are all slots and get the operands.
    call,       ///< Function `number`, with the operands.
    choose,     ///< The second operand unless the first is zero or null, and then the third.
  };

  Op op;
  std::int32_t number = 0;
  std::vector<Expression> operands{};
  const tessera_type* type = nullptr;
};

struct Function {
  std::vector<Kind> parameters;  ///< At most two.
  Kind result;
  Expression body;
};

/// Machine code that is registered with a heap. It is made and destroyed by a running thread.
class Program {
 public:
  /// Each function polls when it is entered, and has calls inlined `inlining` deep.
  /// Throws std::runtime_error.
  Program(const tessera_heap* heap, tessera_mutator* m, const std::vector<Function>& functions,
          const std::vector<tessera_ref>& constants, int inlining);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// For any thread that is running in the heap. Throws std::bad_alloc.
  std::uint64_t run(tessera_mutator* m, std::size_t function, std::uint64_t argument = 0) const;

 private:
  struct Memory;
  using Entry = std::uint64_t (*)(tessera_mutator*, std::uint64_t);

  std::unique_ptr<Memory> memory_;
  std::vector<Entry> entries_;
};

}  // namespace tessera::bench::jit
