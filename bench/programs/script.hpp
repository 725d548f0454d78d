// The program that the C++ ports of `ast` run.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace tessera::script {

inline constexpr std::uint32_t open_global = 6;
inline constexpr std::uint32_t work_global = 7;
inline constexpr std::uint32_t global_count = 8;
inline constexpr std::size_t max_arguments = 3;

// clang-format off
enum class Op : std::uint8_t {
  assign, branch, sequence, cons, head, tail, add, subtract, multiply, remainder, less,
  number, local, global, function, call
};
// clang-format on

struct Syntax {
  Op op;
  std::uint32_t number = 0;  ///< Or a variable's index.
  std::uint32_t depth = 0;   ///< How many scopes out a local is.
  std::vector<Syntax> operands{};
};

/// The expression that gives each its value.
const std::array<Syntax, global_count>& globals();

inline std::int64_t calculate(Op op, std::int64_t left, std::int64_t right) {
  switch (op) {
    case Op::add:
      return left + right;
    case Op::subtract:
      return left - right;
    case Op::multiply:
      return left * right;
    case Op::remainder:
      return left % right;
    default:
      return left < right ? 1 : 0;
  }
}

}  // namespace tessera::script
