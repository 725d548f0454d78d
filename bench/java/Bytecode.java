import java.util.Arrays;

/**
 * Barriers and polls: an interpreter that loads and stores all the time, and seldom allocates.
 * bench/programs/bytecode.h describes its instructions.
 */
final class Bytecode extends Workloads.Workload {
  static final int CONSTANT = 0, MOVE = 1, ADD = 2, MULTIPLY = 3, REMAINDER = 4, TABLE = 5, GET = 6;
  static final int SET = 7, GET_FIELD = 8, SET_FIELD = 9, IF_LESS = 10, IF_NIL = 11, CALL = 12;
  static final int RETURN = 13;
  static final int F_VECTOR = 0, F_SPAWN = 1, F_SET_UP = 2, F_FLY = 3, F_COLLIDE = 4, F_ADVANCE = 5;
  static final int K_0 = 0, K_1 = 1, K_2 = 2, K_3 = 3, K_BATCH = 4, K_STIR = 5, K_CELLS = 6;
  static final int REGISTERS = 10, PARTICLES = 24_000 * Workloads.LIVE, BATCH = 200;
  static final long[] CONSTANTS = {0, 1, 2, 3, BATCH, 40503, 65521};

  static final byte[][] PROGRAM = {
    // vector(seed) returns {x, y}.
    {CONSTANT, 1, K_2, 0}, {TABLE, 1, 1, 0},
    {CONSTANT, 2, K_STIR, 0}, {CONSTANT, 3, K_CELLS, 0},
    {MULTIPLY, 0, 0, 2}, {REMAINDER, 0, 0, 3}, {SET_FIELD, 1, 0, 0},
    {MULTIPLY, 0, 0, 0}, {REMAINDER, 0, 0, 3}, {SET_FIELD, 1, 1, 0},
    {RETURN, 1, 0, 0},
    // spawn(seed) returns a particle: {position, velocity, collisions}.
    {CONSTANT, 1, K_3, 0}, {TABLE, 1, 1, 0},
    {MOVE, 2, 0, 0}, {CALL, 2, F_VECTOR, 1}, {SET_FIELD, 1, 0, 2},
    {GET_FIELD, 2, 2, 1}, {CALL, 2, F_VECTOR, 1}, {SET_FIELD, 1, 1, 2},
    {CONSTANT, 2, K_0, 0}, {SET_FIELD, 1, 2, 2},
    {RETURN, 1, 0, 0},
    // set_up(count) returns a world: {particles, grid}.
    {TABLE, 1, 0, 0}, {CONSTANT, 2, K_CELLS, 0}, {TABLE, 2, 2, 0},
    {CONSTANT, 3, K_2, 0}, {TABLE, 3, 3, 0}, {SET_FIELD, 3, 0, 1}, {SET_FIELD, 3, 1, 2},
    {CONSTANT, 4, K_0, 0}, {CONSTANT, 5, K_1, 0},
    /* 9 */ {MOVE, 6, 4, 0}, {CALL, 6, F_SPAWN, 1}, {SET, 1, 4, 6},
    {ADD, 4, 4, 5}, {IF_LESS, 4, 0, 9},
    {RETURN, 3, 0, 0},
    // fly(particle) returns its new cell.
    {GET_FIELD, 1, 0, 0}, {GET_FIELD, 2, 0, 1}, {CONSTANT, 3, K_CELLS, 0},
    {GET_FIELD, 4, 1, 0}, {GET_FIELD, 5, 2, 0},
    {ADD, 4, 4, 5}, {REMAINDER, 4, 4, 3}, {SET_FIELD, 1, 0, 4},
    {GET_FIELD, 5, 1, 1}, {GET_FIELD, 6, 2, 1},
    {ADD, 5, 5, 6}, {REMAINDER, 5, 5, 3}, {SET_FIELD, 1, 1, 5},
    {ADD, 4, 4, 5}, {REMAINDER, 4, 4, 3},
    {RETURN, 4, 0, 0},
    // collide(particle, other) returns the first one's collisions so far.
    {GET_FIELD, 2, 0, 1}, {GET_FIELD, 3, 1, 1},
    {SET_FIELD, 0, 1, 3}, {SET_FIELD, 1, 1, 2},
    {GET_FIELD, 2, 0, 2}, {CONSTANT, 3, K_1, 0}, {ADD, 2, 2, 3}, {SET_FIELD, 0, 2, 2},
    {RETURN, 2, 0, 0},
    // advance(world, first) moves a batch, and replaces those that collide in the lowest cells.
    {GET_FIELD, 2, 0, 0}, {GET_FIELD, 3, 0, 1},
    {CONSTANT, 4, K_BATCH, 0}, {ADD, 4, 4, 1}, {CONSTANT, 5, K_0, 0},
    /* 5 */ {GET, 6, 2, 1}, {MOVE, 7, 6, 0}, {CALL, 7, F_FLY, 1}, {ADD, 5, 5, 7},
    {GET, 9, 3, 7}, {SET, 3, 7, 6}, {IF_NIL, 9, 0, 20},
    {MOVE, 8, 6, 0}, {CALL, 8, F_COLLIDE, 2}, {ADD, 5, 5, 8},
    {CONSTANT, 9, K_BATCH, 0}, {IF_LESS, 9, 7, 20},
    {MOVE, 8, 5, 0}, {CALL, 8, F_SPAWN, 1}, {SET, 2, 1, 8},
    /* 20 */ {CONSTANT, 9, K_1, 0}, {ADD, 1, 1, 9}, {IF_LESS, 1, 4, 5},
    {RETURN, 5, 0, 0},
  };

  /** In `numbers`, for a value that is nil or a table. */
  static final long NO_NUMBER = Long.MIN_VALUE;

  /** Java has no tagged words, and boxing would allocate, so a value is in one of two arrays. */
  static class Table {
    final long[] numbers;
    final Table[] tables;

    Table(int length) {
      numbers = new long[length];
      tables = new Table[length];
      Arrays.fill(numbers, NO_NUMBER);
    }

    final long number(int index) {
      if (numbers[index] == NO_NUMBER) throw new IllegalStateException("expected a number");
      return numbers[index];
    }

    final void set(int index, long number) {
      numbers[index] = number;
      tables[index] = null;
    }

    final void set(int index, Table table) {
      numbers[index] = NO_NUMBER;
      tables[index] = table;
    }

    final void copy(int index, Table from, int fromIndex) {
      numbers[index] = from.numbers[fromIndex];
      tables[index] = from.tables[fromIndex];
    }
  }

  record Function(Table constants, byte[] code) {}

  /** Its values are the registers. It is kept for the next call at its depth. */
  static final class Frame extends Table {
    final Frame caller;
    Frame callee;
    Function function;
    int resumeAt;

    Frame(Frame caller) {
      super(REGISTERS);
      this.caller = caller;
    }
  }

  final Function[] functions = new Function[F_ADVANCE + 1];
  final Frame firstFrame = new Frame(null);
  final Table world;

  Bytecode() {
    Table constants = new Table(CONSTANTS.length);
    for (int i = 0; i < CONSTANTS.length; i++) constants.set(i, CONSTANTS[i]);
    for (int i = 0, first = 0; i < functions.length; i++) {
      int length = 1;
      while (PROGRAM[first + length - 1][0] != RETURN) length++;
      byte[] code = new byte[4 * length];
      for (int at = 0; at < code.length; at += 4) System.arraycopy(PROGRAM[first++], 0, code, at, 4);
      functions[i] = new Function(constants, code);
    }
    firstFrame.set(0, PARTICLES);
    world = firstFrame.tables[call(F_SET_UP)];
  }

  /** Takes the arguments from the first frame, and returns its register that holds the result. */
  int call(int function) {
    Frame r = firstFrame;
    r.function = functions[function];
    byte[] code = r.function.code;
    for (int pc = 0; ; ) {
      int op = code[pc], a = code[pc + 1], b = code[pc + 2], c = code[pc + 3];
      pc += 4;
      switch (op) {
        case CONSTANT -> r.copy(a, r.function.constants, b);
        case MOVE -> r.copy(a, r, b);
        case ADD -> r.set(a, r.number(b) + r.number(c));
        case MULTIPLY -> r.set(a, r.number(b) * r.number(c));
        case REMAINDER -> r.set(a, r.number(b) % r.number(c));
        case TABLE -> r.set(a, new Table((int) r.number(b)));
        case GET -> r.copy(a, r.tables[b], (int) r.number(c));
        case SET -> r.tables[a].copy((int) r.number(b), r, c);
        case GET_FIELD -> r.copy(a, r.tables[b], c);
        case SET_FIELD -> r.tables[a].copy(b, r, c);
        case IF_LESS -> {
          if (r.number(a) < r.number(b)) pc = 4 * c;
        }
        case IF_NIL -> {
          if (r.tables[a] == null && r.numbers[a] == NO_NUMBER) pc = 4 * c;
        }
        case CALL -> {
          if (r.callee == null) r.callee = new Frame(r);
          for (int i = 0; i < c; i++) r.callee.copy(i, r, a + i);
          r.resumeAt = pc;
          r = r.callee;
          r.function = functions[b];
          code = r.function.code;
          pc = 0;
        }
        default -> {
          if (r.caller == null) return a;
          code = r.caller.function.code;
          pc = r.caller.resumeAt;
          r.caller.copy(code[pc - 3], r, a);
          r = r.caller;
        }
      }
    }
  }

  int steps() {
    return 30_000;
  }

  void step(int index) {
    firstFrame.set(0, world);
    firstFrame.set(1, random() % (PARTICLES - BATCH));
    checksum += firstFrame.number(call(F_ADVANCE));
  }
}
