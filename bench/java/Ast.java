import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;

/** Short-lived objects under deep stacks: a tree-walking interpreter, with a scope for each call. */
final class Ast extends Workloads.Workload {
  /** bench/programs/script.hpp describes the language. */
  static final String SOURCE =
      """
      numbers (fn n seed :
        (if n (cons (% seed 1000) (numbers (- n 1) (% (+ (* seed 75) 74) 65537))) 0))
      map (fn f list : (if list (cons (f (head list)) (map f (tail list))) 0))
      filter (fn keep list :
        (if list
          ((fn rest : (if (keep (head list)) (cons (head list) rest) rest)) (filter keep (tail list)))
          0))
      fold (fn f sum list : (if list (fold f (f sum (head list)) (tail list)) sum))
      insert (fn list x :
        (if (if list (< (head list) x) 0) (cons (head list) (insert (tail list) x)) (cons x list)))
      account (fn total history :
        (fn amount :
          (do (set total (% (+ total amount) 1000003)) (fold (fn a b : (+ a b)) total history))))
      open (fn seed : (account seed (fold insert 0 (numbers 12 seed))))
      work (fn client seed :
        (client (fold (fn sum x : (+ sum (* x x))) 0
          (filter (fn x : (% x 3)) (map (fn x : (+ x seed)) (numbers 24 seed))))))
      """;

  static final int OPEN = 6, WORK = 7;
  static final List<String> KEYWORDS = List.of("set if do cons head tail + - * % <".split(" "));
  static final int ASSIGN = 0, BRANCH = 1, SEQUENCE = 2, CONS = 3, HEAD = 4, TAIL = 5, ADD = 6;
  static final int SUBTRACT = 7, MULTIPLY = 8, REMAINDER = 9, LESS = 10, NUMBER = 11, LOCAL = 12;
  static final int GLOBAL = 13, FUNCTION = 14, CALL = 15;

  record Expr(int op, int number, int depth, Expr... operands) {}

  static final class Scope {
    final Scope outer;
    Object first, second, third;

    Scope(Scope outer) {
      this.outer = outer;
    }

    Scope out(int depth) {
      Scope scope = this;
      for (int i = 0; i < depth; i++) scope = scope.outer;
      return scope;
    }

    Object get(int index) {
      return index == 0 ? first : index == 1 ? second : third;
    }

    Object set(int index, Object value) {
      return index == 0 ? (first = value) : index == 1 ? (second = value) : (third = value);
    }
  }

  // A value is a Long, or one of these.
  record Pair(Object head, Object tail) {}

  record Closure(Expr body, Scope scope) {}

  static final class Parser {
    final ArrayDeque<String> words =
        new ArrayDeque<>(List.of(SOURCE.replaceAll("[()]", " $0 ").trim().split("\\s+")));
    final List<String> globals = new ArrayList<>();
    final ArrayDeque<List<String>> scopes = new ArrayDeque<>();

    Expr nextGlobal() {
      globals.add(words.pop());
      return expression();
    }

    Expr atom(String word) {
      if (word.charAt(0) <= '9') return new Expr(NUMBER, Integer.parseInt(word), 0);
      int depth = 0;
      for (List<String> names : scopes) {
        if (names.contains(word)) return new Expr(LOCAL, names.indexOf(word), depth);
        depth++;
      }
      return new Expr(GLOBAL, globals.indexOf(word), 0);
    }

    Expr expression() {
      String word = words.pop();
      if (!word.equals("(")) return atom(word);
      int op = CALL;
      if (words.peek().equals("fn")) {
        op = FUNCTION;
        words.pop();
        scopes.push(new ArrayList<>());
        while (!(word = words.pop()).equals(":")) scopes.peek().add(word);
      } else if (KEYWORDS.contains(words.peek())) {
        op = KEYWORDS.indexOf(words.pop());
      }
      List<Expr> operands = new ArrayList<>();
      while (!words.peek().equals(")")) operands.add(expression());
      words.pop();
      if (op == FUNCTION) scopes.pop();
      return new Expr(op, 0, 0, operands.toArray(new Expr[0]));
    }
  }

  final Object[] globals = new Object[WORK + 1];
  final Object[] clients = new Object[8192 * Workloads.LIVE];

  Ast() {
    Parser parser = new Parser();
    for (int i = 0; i < globals.length; i++) globals[i] = eval(parser.nextGlobal(), null);
    for (int i = 0; i < clients.length; i++) clients[i] = call(OPEN, seed(), null);
  }

  Object seed() {
    return (long) (random() % 65_536);
  }

  Object call(int global, Object first, Object second) {
    Closure callee = (Closure) globals[global];
    Scope scope = new Scope(callee.scope);
    scope.first = first;
    scope.second = second;
    return eval(callee.body, scope);
  }

  Object eval(Expr expr, Scope scope) {
    Expr[] operands = expr.operands;
    switch (expr.op) {
      case NUMBER:
        return (long) expr.number;
      case LOCAL:
        return scope.out(expr.depth).get(expr.number);
      case GLOBAL:
        return globals[expr.number];
      case ASSIGN:
        return scope.out(operands[0].depth).set(operands[0].number, eval(operands[1], scope));
      case BRANCH:
        return eval(operands[eval(operands[0], scope) instanceof Long n && n == 0 ? 2 : 1], scope);
      case SEQUENCE:
        eval(operands[0], scope);
        return eval(operands[1], scope);
      case FUNCTION:
        return new Closure(operands[0], scope);
      case CALL:
        Closure callee = (Closure) eval(operands[0], scope);
        Scope inner = new Scope(callee.scope);
        for (int i = 1; i < operands.length; i++) inner.set(i - 1, eval(operands[i], scope));
        return eval(callee.body, inner);
      case CONS:
        return new Pair(eval(operands[0], scope), eval(operands[1], scope));
      case HEAD:
        return ((Pair) eval(operands[0], scope)).head;
      case TAIL:
        return ((Pair) eval(operands[0], scope)).tail;
      default:
        return calculate(expr.op, (Long) eval(operands[0], scope), (Long) eval(operands[1], scope));
    }
  }

  static long calculate(int op, long left, long right) {
    return switch (op) {
      case ADD -> left + right;
      case SUBTRACT -> left - right;
      case MULTIPLY -> left * right;
      case REMAINDER -> left % right;
      default -> left < right ? 1 : 0;
    };
  }

  int steps() {
    return 80_000;
  }

  void step(int index) {
    checksum += (Long) call(WORK, clients[random() % clients.length], seed());
    Object opened = call(OPEN, seed(), null);
    clients[random() % clients.length] = opened;
  }
}
