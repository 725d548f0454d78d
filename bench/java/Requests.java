import java.util.Arrays;

/** A server: documents of strings, lists and maps come and go around a long-lived session table. */
final class Requests extends Workloads.Workload {
  static final int SESSIONS = 65_536 * Workloads.LIVE;
  static final int NAMES = 16, BUCKETS = 4, RECENT = 4;

  /** A string, a list or a map, or a number when all three are null. */
  static final class Value {
    byte[] text;
    Value[] items;
    Member[] buckets;
    int number;
  }

  static final class Member {
    byte[] key;
    Value value;
    Member chain;
  }

  static final class Session {
    byte[] token;
    Value[] recent;
    int requests;
  }

  final Session[] sessions = new Session[SESSIONS];
  final byte[] stateKey = key(NAMES);

  Requests() {
    for (int i = 0; i < SESSIONS; i++) sessions[i] = logIn();
  }

  static byte[] string(int length, int letter) {
    byte[] text = new byte[length];
    Arrays.fill(text, (byte) ('a' + letter));
    return text;
  }

  static byte[] key(int name) {
    return string(4 + name % 8, name);
  }

  static int bucket(byte[] key) {
    int hash = 0;
    for (byte letter : key) hash = hash * 31 + letter;
    return (hash >>> 4) % BUCKETS;
  }

  static Member find(Value map, byte[] key) {
    Member member = map.buckets[bucket(key)];
    while (member != null && !Arrays.equals(member.key, key)) member = member.chain;
    return member;
  }

  static void put(Value map, byte[] key, Value value) {
    Member member = find(map, key);
    if (member == null) {
      int bucket = bucket(key);
      member = new Member();
      member.key = key;
      member.chain = map.buckets[bucket];
      map.buckets[bucket] = member;
    }
    member.value = value;
  }

  Value map(int members, int depth) {
    Value map = new Value();
    map.buckets = new Member[BUCKETS];
    for (int i = 0; i < members; i++) {
      byte[] key = key(random() % NAMES);
      put(map, key, parse(depth));
    }
    return map;
  }

  /** Makes what a parser would, with containers nested at most `depth` deep. */
  Value parse(int depth) {
    int kind = random() % (depth == 0 ? 2 : 4), size = random();
    if (kind == 3) return map(1 + size % 6, depth - 1);
    Value value = new Value();
    if (kind == 0) {
      value.number = size;
    } else if (kind == 1) {
      value.text = string(4 + size % 64, size % 26);
    } else {
      value.items = new Value[1 + size % 6];
      for (int i = 0; i < value.items.length; i++) value.items[i] = parse(depth - 1);
    }
    return value;
  }

  /** Copies the text to `out`, unless that is null, and returns where it ends. */
  static int append(byte[] text, byte[] out, int at) {
    if (out != null) System.arraycopy(text, 0, out, at, text.length);
    return at + text.length;
  }

  /** Serialises the value as `append` does a string. */
  static int render(Value value, byte[] out, int at) {
    if (value.text != null) return append(value.text, out, at);
    if (value.items != null) {
      for (Value item : value.items) at = render(item, out, at);
      return at;
    }
    if (value.buckets != null) {
      for (Member member : value.buckets) {
        for (; member != null; member = member.chain) {
          at = render(member.value, out, append(member.key, out, at));
        }
      }
      return at;
    }
    if (out != null) out[at] = (byte) value.number;
    return at + 1;
  }

  Session logIn() {
    Session session = new Session();
    session.token = string(32, random() % 26);
    session.recent = new Value[RECENT];
    for (int i = 0; i < RECENT; i++) session.recent[i] = parse(1);
    return session;
  }

  /** Answers with the token, a value the session kept, and the request. May keep part of that. */
  void serve() {
    int range = 1 + random() % SESSIONS, id = random() % range;
    if (random() % 64 == 0) sessions[id] = logIn();
    Value request = map(8, 2);
    put(request, key(NAMES), parse(1));

    Session session = sessions[id];
    int slot = session.requests++ % RECENT;
    Value kept = session.recent[slot];
    byte[] response = new byte[render(request, null, render(kept, null, session.token.length))];
    render(request, response, render(kept, response, append(session.token, response, 0)));
    checksum += response.length + (response[random() % response.length] & 0xFF);

    if (random() % 2 == 0) session.recent[slot] = find(request, stateKey).value;
  }

  int steps() {
    return 40_000;
  }

  void step(int index) {
    for (int i = 0; i < 8; i++) serve();
  }
}
