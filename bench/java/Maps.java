import java.util.Arrays;

/** Shared structure that dies piecemeal: a persistent map, of which a few old versions are kept. */
final class Maps extends Workloads.Workload {
  static final int KEYS = 400_000 * Workloads.LIVE;

  /** A leaf has a value, and its key's hash in `bits`. A branch has a child for each set bit. */
  record Trie(int bits, byte[] value, Trie[] children) {
    int index(int bit) {
      return Integer.bitCount(bits & (bit - 1));
    }

    Trie child(int bit) {
      return (bits & bit) != 0 ? children[index(bit)] : null;
    }

    /** A copy with that child in place of any it had, or with none there for null. */
    Trie with(int bit, Trie child) {
      int newBits = child != null ? bits | bit : bits & ~bit;
      if (newBits == 0) return null;
      Trie[] to = new Trie[Integer.bitCount(newBits)];
      int next = index(bit);
      System.arraycopy(children, 0, to, 0, next);
      if (child != null) to[next++] = child;
      System.arraycopy(children, children.length - (to.length - next), to, next, to.length - next);
      return new Trie(newBits, null, to);
    }
  }

  final Trie[] versions = new Trie[8];
  Trie map;

  Maps() {
    for (int key = 0; key < KEYS; key += 2) map = put(map, 0, makeLeaf(hash(key)));
    Arrays.fill(versions, map);
  }

  /** No two keys have the same hash. */
  static int hash(int key) {
    int mixed = key * 0x9E3779B1;
    return mixed ^ mixed >>> 15;
  }

  static int bitAt(int hash, int shift) {
    return 1 << (hash >>> shift & 31);
  }

  int anyHash() {
    return hash(random() % KEYS);
  }

  Trie makeLeaf(int hash) {
    byte[] value = new byte[32 + random() % 128];
    Arrays.fill(value, (byte) hash);
    return new Trie(hash, value, null);
  }

  static Trie put(Trie node, int shift, Trie leaf) {
    if (node == null || (node.value != null && node.bits == leaf.bits)) return leaf;
    if (node.value != null) node = new Trie(bitAt(node.bits, shift), null, new Trie[] {node});
    int bit = bitAt(leaf.bits, shift);
    return node.with(bit, put(node.child(bit), shift + 5, leaf));
  }

  static Trie remove(Trie node, int shift, int hash) {
    if (node == null) return null;
    if (node.value != null) return node.bits == hash ? null : node;
    int bit = bitAt(hash, shift);
    Trie child = node.child(bit), rest = remove(child, shift + 5, hash);
    return rest == child ? node : node.with(bit, rest);
  }

  void lookUp(Trie node) {
    int hash = anyHash();
    for (int shift = 0; node != null && node.value == null; shift += 5) {
      node = node.child(bitAt(hash, shift));
    }
    if (node != null && node.bits == hash) checksum += node.value.length + (node.value[0] & 0xFF);
  }

  int steps() {
    return 50_000;
  }

  void step(int index) {
    for (int i = 0; i < 8; i++) {
      map = put(map, 0, makeLeaf(anyHash()));
      map = remove(map, 0, anyHash());
      lookUp(map);
      lookUp(versions[random() % versions.length]);
    }
    if (index % 256 == 0) versions[random() % versions.length] = map;
  }
}
