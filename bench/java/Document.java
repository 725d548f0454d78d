import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/**
 * A live set that swells and collapses: large trees are built over many steps, and die whole. Each
 * step parses a section of one document, transforms one of the last, and writes one of the last but
 * one.
 */
final class Document extends Workloads.Workload {
  static final int SECTIONS = 1024 * Workloads.LIVE;
  static final char NUMBER = '0', STRING = '"', LIST = '[', OBJECT = '{';
  static final String[] NAMES = "id title author _revision price tags comments location".split(" ");

  /** A JSON value, with its name if it is a member of an object. */
  record Element(char kind, int number, byte[] name, byte[] text, Element[] items) {}

  final byte[][] texts = new byte[256][];
  final byte[] sizeName = "size".getBytes(StandardCharsets.US_ASCII);
  /** The items of the containers that are open. */
  final Element[] pending = new Element[128];

  Element[] parsed, source, transformed, finished;
  byte[] in, out = new byte[256];
  int next, pendingCount, read, written;

  Document() {
    for (int i = 0; i < texts.length; i++) {
      StringBuilder text = new StringBuilder();
      generate(text, OBJECT, 40, 3);
      texts[i] = text.toString().getBytes(StandardCharsets.US_ASCII);
    }
    for (int i = 0; i < 2 * SECTIONS; i++) step(i);
  }

  static char closer(char kind) {
    return kind == LIST ? ']' : '}';
  }

  void generate(StringBuilder text, char kind, int count, int depth) {
    text.append(kind);
    for (int i = 0; i < count; i++) {
      if (i != 0) text.append(',');
      if (kind == OBJECT) text.append('"').append(NAMES[random() % 8]).append("\":");
      int choice = random() % (depth == 0 ? 6 : 8), size = random();
      if (choice < 3) {
        text.append(size % 100_000);
      } else if (choice < 6) {
        text.append('"').append(Character.toString('a' + size % 26).repeat(4 + size % 24));
        text.append('"');
      } else {
        generate(text, choice == 6 ? LIST : OBJECT, 1 + size % 8, depth - 1);
      }
    }
    text.append(closer(kind));
  }

  boolean atDigit() {
    return in[read] >= '0' && in[read] <= '9';
  }

  byte[] readString() {
    int first = ++read;
    while (in[read] != '"') read++;
    return Arrays.copyOfRange(in, first, read++);
  }

  void push(Element element) {
    pending[pendingCount++] = element;
  }

  /** Makes a container of the pending elements from `first` on. */
  Element close(char kind, byte[] name, int first) {
    Element[] items = Arrays.copyOfRange(pending, first, pendingCount);
    pendingCount = first;
    return new Element(kind, 0, name, null, items);
  }

  Element parse(byte[] name) {
    if (atDigit()) {
      int number = 0;
      while (atDigit()) number = number * 10 + in[read++] - '0';
      return new Element(NUMBER, number, name, null, null);
    }
    char kind = (char) in[read];
    if (kind == STRING) return new Element(kind, 0, name, readString(), null);
    int first = pendingCount;
    while (in[read++] != closer(kind)) {
      byte[] key = null;
      if (kind == OBJECT) {
        key = readString();
        read++;
      }
      push(parse(key));
    }
    return close(kind, name, first);
  }

  /** Converts numbers, leaves out private members, and gives each object its size. */
  Element transform(Element element) {
    char kind = element.kind;
    if (kind == STRING) return element;
    if (kind == NUMBER) return new Element(kind, element.number * 3 / 2, element.name, null, null);
    int first = pendingCount;
    for (Element item : element.items) {
      if (kind == LIST || item.name[0] != '_') push(transform(item));
    }
    if (kind == OBJECT) push(new Element(NUMBER, pendingCount - first, sizeName, null, null));
    return close(kind, element.name, first);
  }

  void put(int letter) {
    if (written == out.length) out = Arrays.copyOf(out, 2 * written);
    out[written++] = (byte) letter;
  }

  void writeNumber(int number) {
    if (number >= 10) writeNumber(number / 10);
    put('0' + number % 10);
  }

  void writeString(byte[] text) {
    put('"');
    if (written + text.length > out.length) out = Arrays.copyOf(out, 2 * out.length + text.length);
    System.arraycopy(text, 0, out, written, text.length);
    written += text.length;
    put('"');
  }

  void write(Element element) {
    if (element.name != null) {
      writeString(element.name);
      put(':');
    }
    if (element.kind == NUMBER) {
      writeNumber(element.number);
    } else if (element.kind == STRING) {
      writeString(element.text);
    } else {
      char before = element.kind;
      for (Element item : element.items) {
        put(before);
        write(item);
        before = ',';
      }
      put(closer(element.kind));
    }
  }

  int steps() {
    return 20_000;
  }

  void step(int index) {
    if (next == 0) {
      source = parsed;
      finished = transformed;
      parsed = new Element[SECTIONS];
      transformed = source != null ? new Element[SECTIONS] : null;
    }
    in = texts[random() % texts.length];
    read = written = 0;
    parsed[next] = parse(null);
    if (source != null) transformed[next] = transform(source[next]);
    if (finished != null) {
      write(finished[next]);
      int hash = 0;
      for (int i = 0; i < written; i++) hash = hash * 31 + out[i];
      checksum += Integer.toUnsignedLong(hash);
    }
    next = (next + 1) % SECTIONS;
  }
}
