// The instructions of `bytecode`, and the program that its ports in C and C++ run.
#pragma once

#include <stdint.h>

// NOLINTBEGIN(readability-identifier-naming): C's conventions

/// `a`, `b` and `c` name registers, unless they are in capitals.
enum vm_op {
  OP_CONSTANT,   ///< a = constants[B]
  OP_MOVE,       ///< a = b
  OP_ADD,        ///< a = b + c
  OP_MULTIPLY,   ///< a = b * c
  OP_REMAINDER,  ///< a = b % c
  OP_TABLE,      ///< a = a table of b nils
  OP_GET,        ///< a = b[c]
  OP_SET,        ///< a[b] = c
  OP_GET_FIELD,  ///< a = b[C]
  OP_SET_FIELD,  ///< a[B] = c
  OP_IF_LESS,    ///< if a < b, go to C
  OP_IF_NIL,     ///< if a is nil, go to C
  OP_CALL,       ///< a = functions[B](the C registers from a)
  OP_RETURN,     ///< return a; the last instruction of a function, and no other
};

struct vm_instruction {
  uint8_t op, a, b, c;
};

enum { VM_REGISTERS = 10, VM_PARTICLES = 24000, VM_BATCH = 200 };
enum { F_VECTOR, F_SPAWN, F_SET_UP, F_FLY, F_COLLIDE, F_ADVANCE, VM_FUNCTIONS };
enum { K_0, K_1, K_2, K_3, K_BATCH, K_STIR, K_CELLS, VM_CONSTANTS };

static const int64_t vm_constants[VM_CONSTANTS] = {0, 1, 2, 3, VM_BATCH, 40503, 65521};

/// Particles fly over a grid, and swap velocities with whichever was last in their cell.
// clang-format off
static const struct vm_instruction vm_program[] = {
    // vector(seed) returns {x, y}.
    {OP_CONSTANT, 1, K_2, 0}, {OP_TABLE, 1, 1, 0},
    {OP_CONSTANT, 2, K_STIR, 0}, {OP_CONSTANT, 3, K_CELLS, 0},
    {OP_MULTIPLY, 0, 0, 2}, {OP_REMAINDER, 0, 0, 3}, {OP_SET_FIELD, 1, 0, 0},
    {OP_MULTIPLY, 0, 0, 0}, {OP_REMAINDER, 0, 0, 3}, {OP_SET_FIELD, 1, 1, 0},
    {OP_RETURN, 1, 0, 0},
    // spawn(seed) returns a particle: {position, velocity, collisions}.
    {OP_CONSTANT, 1, K_3, 0}, {OP_TABLE, 1, 1, 0},
    {OP_MOVE, 2, 0, 0}, {OP_CALL, 2, F_VECTOR, 1}, {OP_SET_FIELD, 1, 0, 2},
    {OP_GET_FIELD, 2, 2, 1}, {OP_CALL, 2, F_VECTOR, 1}, {OP_SET_FIELD, 1, 1, 2},
    {OP_CONSTANT, 2, K_0, 0}, {OP_SET_FIELD, 1, 2, 2},
    {OP_RETURN, 1, 0, 0},
    // set_up(count) returns a world: {particles, grid}.
    {OP_TABLE, 1, 0, 0}, {OP_CONSTANT, 2, K_CELLS, 0}, {OP_TABLE, 2, 2, 0},
    {OP_CONSTANT, 3, K_2, 0}, {OP_TABLE, 3, 3, 0}, {OP_SET_FIELD, 3, 0, 1}, {OP_SET_FIELD, 3, 1, 2},
    {OP_CONSTANT, 4, K_0, 0}, {OP_CONSTANT, 5, K_1, 0},
    /* 9 */ {OP_MOVE, 6, 4, 0}, {OP_CALL, 6, F_SPAWN, 1}, {OP_SET, 1, 4, 6},
    {OP_ADD, 4, 4, 5}, {OP_IF_LESS, 4, 0, 9},
    {OP_RETURN, 3, 0, 0},
    // fly(particle) returns its new cell.
    {OP_GET_FIELD, 1, 0, 0}, {OP_GET_FIELD, 2, 0, 1}, {OP_CONSTANT, 3, K_CELLS, 0},
    {OP_GET_FIELD, 4, 1, 0}, {OP_GET_FIELD, 5, 2, 0},
    {OP_ADD, 4, 4, 5}, {OP_REMAINDER, 4, 4, 3}, {OP_SET_FIELD, 1, 0, 4},
    {OP_GET_FIELD, 5, 1, 1}, {OP_GET_FIELD, 6, 2, 1},
    {OP_ADD, 5, 5, 6}, {OP_REMAINDER, 5, 5, 3}, {OP_SET_FIELD, 1, 1, 5},
    {OP_ADD, 4, 4, 5}, {OP_REMAINDER, 4, 4, 3},
    {OP_RETURN, 4, 0, 0},
    // collide(particle, other) returns the first one's collisions so far.
    {OP_GET_FIELD, 2, 0, 1}, {OP_GET_FIELD, 3, 1, 1},
    {OP_SET_FIELD, 0, 1, 3}, {OP_SET_FIELD, 1, 1, 2},
    {OP_GET_FIELD, 2, 0, 2}, {OP_CONSTANT, 3, K_1, 0}, {OP_ADD, 2, 2, 3}, {OP_SET_FIELD, 0, 2, 2},
    {OP_RETURN, 2, 0, 0},
    // advance(world, first) moves a batch, and replaces those that collide in the lowest cells.
    {OP_GET_FIELD, 2, 0, 0}, {OP_GET_FIELD, 3, 0, 1},
    {OP_CONSTANT, 4, K_BATCH, 0}, {OP_ADD, 4, 4, 1}, {OP_CONSTANT, 5, K_0, 0},
    /* 5 */ {OP_GET, 6, 2, 1}, {OP_MOVE, 7, 6, 0}, {OP_CALL, 7, F_FLY, 1}, {OP_ADD, 5, 5, 7},
    {OP_GET, 9, 3, 7}, {OP_SET, 3, 7, 6}, {OP_IF_NIL, 9, 0, 20},
    {OP_MOVE, 8, 6, 0}, {OP_CALL, 8, F_COLLIDE, 2}, {OP_ADD, 5, 5, 8},
    {OP_CONSTANT, 9, K_BATCH, 0}, {OP_IF_LESS, 9, 7, 20},
    {OP_MOVE, 8, 5, 0}, {OP_CALL, 8, F_SPAWN, 1}, {OP_SET, 2, 1, 8},
    /* 20 */ {OP_CONSTANT, 9, K_1, 0}, {OP_ADD, 1, 1, 9}, {OP_IF_LESS, 1, 4, 5},
    {OP_RETURN, 5, 0, 0},
};
// clang-format on

/// The number of instructions in the function that begins at `first`.
static inline uint32_t vm_function_length(const struct vm_instruction* first) {
  uint32_t length = 1;
  while (first[length - 1].op != OP_RETURN) ++length;
  return length;
}

// NOLINTEND(readability-identifier-naming)
