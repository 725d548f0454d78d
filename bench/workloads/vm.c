// A register machine in the manner of Lua's. A value is nil, an integer or a table.
#include "bench/workloads/vm.h"

#include <pthread.h>
#include <string.h>

#include "bench/programs/bytecode.h"

struct Table {
  size_t length;
  tessera_slot values[];
};

struct Function {
  size_t length;
  tessera_slot constants;
  struct vm_instruction code[];
};

/// A frame is kept when its function returns, for the next call at that depth.
struct Frame {
  tessera_slot caller;
  tessera_slot callee;
  tessera_slot function;
  tessera_slot registers[VM_REGISTERS];
  size_t resume_at;
};

static const tessera_type* table_type;
static const tessera_type* function_type;
static const tessera_type* frame_type;

static void define_types(void) {
  size_t slots[offsetof(struct Frame, resume_at) / sizeof(tessera_slot)];
  const size_t count = sizeof slots / sizeof *slots;
  for (size_t i = 0; i < count; ++i) slots[i] = i * sizeof(tessera_slot);
  frame_type = tessera_define(&(tessera_layout){
      .name = "Frame", .bytes = sizeof(struct Frame), .slots = slots, .slot_count = count});
  table_type = tessera_define(&(tessera_layout){.name = "Table",
                                                .bytes = offsetof(struct Table, values),
                                                .element_bytes = sizeof(tessera_slot),
                                                .element_slots = slots,
                                                .element_slot_count = 1});
  const size_t constants = offsetof(struct Function, constants);
  function_type = tessera_define(&(tessera_layout){.name = "Function",
                                                   .bytes = offsetof(struct Function, code),
                                                   .slots = &constants,
                                                   .slot_count = 1,
                                                   .element_bytes = sizeof(struct vm_instruction)});
}

/// `tessera barriers` has one copy of this file run what another has loaded, so calls check too.
static bool have_types(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, define_types);
  return table_type && function_type && frame_type;
}

static inline struct Table* table_of(tessera_ref object) { return tessera_data(object); }

static tessera_ref fail(struct Vm* vm, const char* error) {
  vm->error = error;
  return 0;
}

bool vm_load(struct Vm* vm, tessera_mutator* m) {
  if (!have_types()) return fail(vm, "cannot define the types");

  const tessera_ref constants = tessera_new_array(m, table_type, VM_CONSTANTS);
  *vm = (struct Vm){.m = m,
                    .functions = tessera_new_array(m, table_type, VM_FUNCTIONS),
                    .first_frame = tessera_new(m, frame_type)};
  if (!constants || !vm->functions || !vm->first_frame) return fail(vm, tessera_last_message());
  for (size_t i = 0; i < VM_CONSTANTS; ++i) {
    tessera_store(&table_of(constants)->values[i], tessera_box_integer(vm_constants[i]));
  }
  const struct vm_instruction* next = vm_program;
  for (size_t i = 0; i < VM_FUNCTIONS; ++i) {
    const tessera_ref object = tessera_new_array(m, function_type, vm_function_length(next));
    if (!object) return fail(vm, tessera_last_message());
    struct Function* const function = tessera_data(object);
    tessera_store(&function->constants, constants);
    memcpy(function->code, next, function->length * sizeof *next);
    next += function->length;
    tessera_store(&table_of(vm->functions)->values[i], object);
  }
  return true;
}

/// Null unless `table` is one, and has that index.
static inline tessera_slot* element(tessera_ref table, int64_t index) {
  if (table == 0 || tessera_is_integer(table)) return NULL;
  return (size_t)index < table_of(table)->length ? &table_of(table)->values[index] : NULL;
}

static inline bool read_integer(tessera_slot* slot, int64_t* integer) {
  const tessera_ref value = tessera_load(slot);
  *integer = tessera_integer(value);
  return tessera_is_integer(value);
}

tessera_ref vm_call(struct Vm* vm, size_t function, tessera_ref first, tessera_ref second) {
  if (!have_types()) return fail(vm, "cannot define the types");
  tessera_mutator* const m = vm->m;
  struct Frame* frame = tessera_data(vm->first_frame);
  tessera_store(&frame->function, tessera_load(&table_of(vm->functions)->values[function]));
  tessera_store(&frame->registers[0], first);
  tessera_store(&frame->registers[1], second);
  frame->resume_at = 0;

enter:;
  struct Function* const running = tessera_data(tessera_load(&frame->function));
  tessera_slot* const constants = table_of(tessera_load(&running->constants))->values;
  tessera_slot* const r = frame->registers;
  for (const struct vm_instruction* pc = running->code + frame->resume_at;;) {
    const struct vm_instruction in = *pc++;
    int64_t x, y;
    tessera_slot* slot;
    switch ((enum vm_op)in.op) {
      case OP_CONSTANT:
        tessera_store(&r[in.a], tessera_load(&constants[in.b]));
        break;
      case OP_MOVE:
        tessera_store(&r[in.a], tessera_load(&r[in.b]));
        break;
      case OP_ADD:
        if (!read_integer(&r[in.b], &x) || !read_integer(&r[in.c], &y)) goto bad_operand;
        tessera_store(&r[in.a], tessera_box_integer(x + y));
        break;
      case OP_MULTIPLY:
        if (!read_integer(&r[in.b], &x) || !read_integer(&r[in.c], &y)) goto bad_operand;
        tessera_store(&r[in.a], tessera_box_integer(x * y));
        break;
      case OP_REMAINDER:
        if (!read_integer(&r[in.b], &x) || !read_integer(&r[in.c], &y) || y == 0) goto bad_operand;
        tessera_store(&r[in.a], tessera_box_integer(x % y));
        break;
      case OP_TABLE: {
        if (!read_integer(&r[in.b], &x)) goto bad_operand;
        const tessera_ref table = tessera_new_array(m, table_type, (size_t)x);
        if (!table) return fail(vm, tessera_last_message());
        tessera_store(&r[in.a], table);
        break;
      }
      case OP_GET:
        if (!read_integer(&r[in.c], &x)) goto bad_operand;
        if (!(slot = element(tessera_load(&r[in.b]), x))) goto bad_operand;
        tessera_store(&r[in.a], tessera_load(slot));
        break;
      case OP_SET:
        if (!read_integer(&r[in.b], &x)) goto bad_operand;
        if (!(slot = element(tessera_load(&r[in.a]), x))) goto bad_operand;
        tessera_store(slot, tessera_load(&r[in.c]));
        break;
      case OP_GET_FIELD:
        if (!(slot = element(tessera_load(&r[in.b]), in.c))) goto bad_operand;
        tessera_store(&r[in.a], tessera_load(slot));
        break;
      case OP_SET_FIELD:
        if (!(slot = element(tessera_load(&r[in.a]), in.b))) goto bad_operand;
        tessera_store(slot, tessera_load(&r[in.c]));
        break;
      case OP_IF_LESS:
        if (!read_integer(&r[in.a], &x) || !read_integer(&r[in.b], &y)) goto bad_operand;
        if (x >= y) break;
        if (running->code + in.c < pc) tessera_poll(m);
        pc = running->code + in.c;
        break;
      case OP_IF_NIL:
        if (tessera_load(&r[in.a]) != 0) break;
        if (running->code + in.c < pc) tessera_poll(m);
        pc = running->code + in.c;
        break;
      case OP_CALL: {
        tessera_poll(m);
        tessera_ref callee = tessera_load(&frame->callee);
        if (!callee) {
          if (!(callee = tessera_new(m, frame_type))) return fail(vm, tessera_last_message());
          tessera_store(&((struct Frame*)tessera_data(callee))->caller, tessera_ref_of(frame));
          tessera_store(&frame->callee, callee);
        }
        frame->resume_at = (size_t)(pc - running->code);
        frame = tessera_data(callee);
        tessera_store(&frame->function, tessera_load(&table_of(vm->functions)->values[in.b]));
        for (int i = 0; i < in.c; ++i) {
          tessera_store(&frame->registers[i], tessera_load(&r[in.a + i]));
        }
        frame->resume_at = 0;
        goto enter;
      }
      case OP_RETURN: {
        const tessera_ref result = tessera_load(&r[in.a]);
        const tessera_ref caller = tessera_load(&frame->caller);
        if (!caller) return result;
        frame = tessera_data(caller);
        const struct Function* const resumed = tessera_data(tessera_load(&frame->function));
        tessera_store(&frame->registers[resumed->code[frame->resume_at - 1].a], result);
        goto enter;
      }
    }
  }
bad_operand:
  return fail(vm, "an instruction has a bad operand");
}
